/* examples/keras-recurrent in small: a Keras classifier with an LSTM and a GRU. */
#include "tests/calib/calibration.h"
#include "tests/cli/script.h"
#include "tests/support/fixtures.h"

#define JOB FIXTURE("recurrent_job")

static void it_computes_what_keras_does(const struct test *test) {
    check_fixtures(test, JOB);
}

static void all_its_matmuls_run_in_int8_and_keep_the_score(const struct test *test) {
    const json_t *summary = json_of(test, "qrt compile " JOB "/model.keras -o plan "
                                          "--data $F/calibration.npz --eval $F/test.npz");
    assert_true(number(summary, "int8_mac_share") == 1);
    assert_int_equal(json_array_size(json_object_get(summary, "warnings")), 0);
    assert_above(number(summary, "fp32_score"), 0.7);
    assert_above(number(summary, "score"), 0.99 * number(summary, "fp32_score"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(it_computes_what_keras_does),
        TEST(all_its_matmuls_run_in_int8_and_keep_the_score),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

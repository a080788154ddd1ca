/* examples/efficientdet-ir in small: an IR with branches, top-k and suppression. */
#include "tests/calib/calibration.h"
#include "tests/cli/script.h"
#include "tests/support/fixtures.h"

#define JOB FIXTURE("detector_job")
#define COMPILE "qrt compile " JOB "/model.xml --data " JOB "/pictures -o plan "
#define SHAPE "--shape image=1x96x96x3"

static void fp32_detects_what_openvino_does(const struct test *test) {
    check_fixtures(test, JOB);
}

/* Were the outputs compared row by row, their new order would send layers back to float. */
static void it_quantizes_with_no_options(const struct test *test) {
    const json_t *summary = json_of(test, COMPILE SHAPE);
    assert_true(number(summary, "int8_mac_share") == 1);
    assert_above(number(summary, "sqnr_db"), 25);
    assert_true(json_is_null(json_object_get(summary, "agreement")));
    assert_int_equal(json_array_size(json_object_get(summary, "warnings")), 0);
    const json_t *untaken = json_object_get(summary, "untaken_branches");
    assert_int_equal(json_array_size(untaken), 1);
    assert_mentions(json_string_value(json_array_get(untaken, 0)), "/else");

    const json_t *scores = json_of(test, "qrt eval plan --data " JOB "/pictures --baseline " JOB
                                         "/model.xml --boxes boxes --scores scores --classes "
                                         "classes --min-score 0.3 --iou 0.8");
    assert_above(number(scores, "score"), 0.85);

    scores = json_of(test, "qrt eval plan --data " JOB "/pictures --baseline " JOB "/model.xml");
    assert_true(json_is_null(json_object_get(scores, "agreement")));
    assert_true(json_is_null(json_object_get(scores, "sqnr_db")));
    assert_mentions(json_string_value(json_array_get(json_object_get(scores, "warnings"), 0)),
                    "'boxes' is picked", "--boxes");
}

static void wrong_outputs_for_the_metric_are_named(const struct test *test) {
    struct outcome outcome =
        script(test, COMPILE SHAPE
               " --split 50% --max-loss 5% --boxes boxes --scores scores --classes boxes");
    assert_int_equal(outcome.status, 1);
    assert_mentions(outcome.errors, "a class for each of 10 boxes", "1x10x4");
}

static void the_open_input_asks_for_a_shape(const struct test *test) {
    struct outcome outcome = script(test, COMPILE);
    assert_int_equal(outcome.status, 1);
    assert_mentions(outcome.errors, "image", "--shape");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(fp32_detects_what_openvino_does),
        TEST(it_quantizes_with_no_options),
        TEST(wrong_outputs_for_the_metric_are_named),
        TEST(the_open_input_asks_for_a_shape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* ONNX's recurrent ops, against ONNX Runtime. */
#include "tests/support/fixtures.h"

static void each_attribute_matches(const struct test *test) {
    check_fixtures(test, FIXTURE("recurrent"));
}

static void damage_is_refused(const struct test *test) {
    const char *model = FIXTURE("recurrent/lstm_all.onnx");
    assert_true(check_damage(test, model, model, 200) > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(each_attribute_matches), TEST(damage_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

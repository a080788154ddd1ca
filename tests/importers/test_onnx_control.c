/* If, Loop and Scan, against ONNX Runtime's results. */
#include "tests/support/fixtures.h"

static void matches_the_fixtures(const struct test *test) {
    check_fixtures(test, FIXTURE("onnx_control"));
}

static void survives_damage(const struct test *test) {
    check_damage(test, FIXTURE("onnx_control/loop_in_loop.onnx"),
                 FIXTURE("onnx_control/loop_in_loop.onnx"), 300);
    check_damage(test, FIXTURE("onnx_control/scan.onnx"), FIXTURE("onnx_control/scan.onnx"), 300);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(matches_the_fixtures), TEST(survives_damage)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Real models, from the folder that QRT_CORPUS names, against TensorFlow's results. */
#include "tests/support/fixtures.h"

#include <stdlib.h>

static void results_are_those_of_tensorflow(const struct test *test) {
    check_fixtures(test, FIXTURE("tensorflow_corpus"));
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(results_are_those_of_tensorflow)};
    const char *corpus = getenv("QRT_CORPUS");
    return corpus && *corpus ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_SKIPPED;
}

#include "calib/tune/score.h"
#include "tests/support/graph.h"

#include <math.h>

static void classes_lie_along_one_axis_after_the_batch(const struct test *test) {
    (void)test;
    assert_int_equal(qrt_class_count(&DIMS(10)), 10);
    assert_int_equal(qrt_class_count(&DIMS(8, 1000, 1, 1)), 1000);
    assert_int_equal(qrt_class_count(&DIMS(8, 1)), 0);
    assert_int_equal(qrt_class_count(&DIMS(1, 21, 64, 64)), 0);
}

static void the_first_of_equals_wins_and_nan_loses(const struct test *test) {
    (void)test;
    struct array scores = {QRT_F32, DIMS(7), (float[]){9, NAN, 1, 3, -2, 3, 2}};
    int64_t best[TOP_COUNT];
    qrt_best_classes(&scores, 1, 6, best, TOP_COUNT);
    assert_memory_equal(best, ((int64_t[]){2, 4, 5, 1, 3}), sizeof best);
    qrt_best_classes(&(struct array){QRT_S8, DIMS(3), (int8_t[]){-1, 5, 5}}, 0, 3, best, 1);
    assert_int_equal(best[0], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(classes_lie_along_one_axis_after_the_batch),
        TEST(the_first_of_equals_wins_and_nan_loses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What the importers' shared builders do with operands that no exporter's fixture has. */
#include "calib/ops/boxes.h"
#include "calib/ops/layers.h"
#include "tests/support/graph.h"

static struct value *integers(struct graph *graph, qrt_type type, struct integers list) {
    struct array array = {QRT_I64, {1, {list.count}}, (void *)list.items};
    array.data = qrt_duplicate(graph->region, list.items, (size_t)list.count * sizeof *list.items);
    return qrt_build_cast(graph, "list", qrt_graph_constant(graph, "numbers", array), type);
}

#define LIST(...)                                                                                  \
    (struct integers) {                                                                            \
        (int64_t) COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]) {                              \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static struct value *zeros(struct graph *graph, qrt_shape shape) {
    return qrt_build_filled(graph, "zeros", QRT_F32, 0, qrt_constant_shape(graph, &shape));
}

static void check_integers(const struct test *test, struct graph *graph, const struct value *value,
                           struct integers expected) {
    struct integers found;
    assert_ok(test, value);
    assert_true(qrt_value_integers(graph, value, "result", &found));
    assert_int_equal(found.count, expected.count);
    assert_memory_equal(found.items, expected.items, (size_t)found.count * sizeof *found.items);
}

static void limits_beyond_a_type_do_not_wrap(const struct test *test) {
    struct graph *graph = start_graph(test).graph;
    struct value *bytes = integers(graph, QRT_U8, LIST(0, 100, 255));
    check_integers(test, graph, qrt_build_clamp(graph, "y", bytes, (struct clamp){-1, 300}),
                   LIST(0, 100, 255));
    check_integers(test, graph, qrt_build_clamp(graph, "y", bytes, (struct clamp){0.5F, 200.5F}),
                   LIST(1, 100, 200));
    struct value *wide = integers(graph, QRT_I64, LIST(-5, INT64_C(1) << 40));
    check_integers(test, graph, qrt_build_clamp(graph, "y", wide, (struct clamp){0, 0x1p32F}),
                   LIST(0, INT64_C(1) << 32));
    assert_refused(test, qrt_build_clamp(graph, "y", bytes, (struct clamp){256, 300}), "256..300");
}

static void a_roll_has_one_shift_or_one_for_each_axis(const struct test *test) {
    struct graph *graph = start_graph(test).graph;
    struct value *x = integers(graph, QRT_I32, LIST(1, 2, 3, 4));
    struct value *one = integers(graph, QRT_I64, LIST(1)),
                 *two = integers(graph, QRT_I64, LIST(0, 0));
    check_integers(test, graph, qrt_build_roll(graph, "y", x, one, two), LIST(3, 4, 1, 2));
    assert_refused(test, qrt_build_roll(graph, "y", x, two, integers(graph, QRT_I64, LIST(0))),
                   "one for each axis");
}

static void a_permutation_names_every_axis(const struct test *test) {
    struct graph *graph = start_graph(test).graph;
    struct value *x = zeros(graph, DIMS(2, 3, 4));
    assert_refused(test, qrt_build_permute(graph, "y", x, LIST(1, 0)), "2 axes", "2x3x4");
}

static void a_box_has_four_numbers(const struct test *test) {
    struct graph *graph = start_graph(test).graph;
    assert_refused(test, qrt_build_corners(graph, "y", zeros(graph, DIMS(1, 5, 3))), "1x5x3");
    assert_null(qrt_build_corners(graph, "y", NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(limits_beyond_a_type_do_not_wrap),
        TEST(a_roll_has_one_shift_or_one_for_each_axis),
        TEST(a_permutation_names_every_axis),
        TEST(a_box_has_four_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

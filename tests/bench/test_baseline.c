/* The baseline's time means something only if it computes the model. */
#include "bench/baseline/baseline.h"
#include "calib/observe/engine.h"
#include "calib/ops/arithmetic.h"
#include "calib/ops/indexing.h"
#include "calib/simplify/simplify.h"
#include "tests/support/networks.h"
#include "tests/support/random_graph.h"

static void check_graph(const struct test *test, struct graph *graph, qrt_shape shape,
                        const char *name) {
    qrt_use_threads(test->region, 1);
    shape.dims[0] = 2;
    struct array input = random_array(test, shape, -1, 1);
    const struct array *expected = qrt_graph_evaluate(test->region, graph, &input, test->error);
    assert_ok(test, expected && qrt_simplify(graph, &(struct settings){0}, test->error));
    struct baseline *baseline = qrt_baseline_create(test->region, graph, &input, test->error);
    assert_ok(test, baseline && qrt_baseline_run(baseline, test->error));
    const struct array *found =
        qrt_baseline_run(baseline, test->error); /* Buffers are now dirty. */
    assert_ok(test, found);
    for (int i = 0; i < graph->output_count; i++) {
        double sqnr = sqnr_db(expected[i].data, found[i].data, qrt_array_elements(&expected[i]));
        if (!(sqnr > 90))
            fail_msg("%s: output %d has %.1f dB", name, i, sqnr);
    }
}

static void computes_each_family(const struct test *test) {
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        check_graph(test, build_network(test, family), NETWORK_SAMPLE, family_names[family]);
}

static void computes_random_graphs(const struct test *test) {
    for (int index = 0; index < 100; index++) {
        qrt_shape shape;
        struct graph *graph = random_graph(test, &shape);
        check_graph(test, graph, shape, qrt_format(test->region, "graph %d", index));
    }
}

static void computes_sizes_that_the_data_decides(const struct test *test) {
    struct graph *graph = qrt_graph_create(test->region, test->error);
    struct value *x = qrt_graph_input(graph, "x", QRT_F32, qrt_constant_shape(graph, &DIMS(2, 9)));
    struct value *places = qrt_build_find(
        graph, "places", qrt_build_with_number(graph, "positive", COMPUTE_GREATER, x, 0));
    qrt_graph_output(graph, "y", qrt_build_cast(graph, "y", places, QRT_F32));
    check_graph(test, graph, DIMS(2, 9), "positive places");
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(computes_each_family), TEST(computes_random_graphs),
                                       TEST(computes_sizes_that_the_data_decides)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

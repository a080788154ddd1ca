/* Random graphs, compiled with every pass, with none, and without each in turn. */
#include "tests/support/plan.h"
#include "tests/support/random_graph.h"

/* Rounding differs with the passes, so int8 is held to a floor that any wrong rewrite falls below.
 */
enum { FP32_DB = 90, INT8_DB = 20 };

static const char *const choice_names[] = {
#define X(pass, name) "without " name,
    PASSES(X)
#undef X
        "with every pass",
    "with no pass",
};

static void check_graph(const struct test *test, int seed, bool fp32) {
    qrt_shape shape;
    const struct graph *graph = random_graph(test, &shape);
    const struct samples *samples = random_samples(test, shape, 24);
    shape.dims[0] = 2;
    struct array input = random_array(test, shape, -1, 1);
    const struct array *expected = qrt_graph_evaluate(test->region, graph, &input, test->error);
    assert_ok(test, expected);

    const int choices[] = {PASS_COUNT, PASS_COUNT + 1, seed % PASS_COUNT};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        struct settings settings = {.fp32 = fp32};
        for (int pass = 0; pass < PASS_COUNT; pass++)
            settings.disabled[pass] = choices[i] == pass || choices[i] == PASS_COUNT + 1;
        struct plan_bytes plan = compile_clone(test, graph, fp32 ? NULL : samples, settings).plan;
        const struct array *found = run_plan(test, open_plan_bytes(test, plan), input, 1);
        for (int output = 0; output < graph->output_count; output++) {
            const qrt_shape *dims = &expected[output].shape;
            assert_int_equal(found[output].type, QRT_F32);
            assert_memory_equal(found[output].shape.dims, dims->dims, dims->rank * sizeof(int64_t));
            double sqnr = sqnr_db(expected[output].data, found[output].data,
                                  qrt_array_elements(&expected[output]));
            if (!(sqnr > (fp32 ? FP32_DB : INT8_DB)))
                fail_msg("graph %d %s: output %d has %.1f dB", seed, choice_names[choices[i]],
                         output, sqnr);
        }
    }
}

static void check_graphs(const struct test *test, int count, bool fp32) {
    struct test own = *test;
    own.region = qrt_region_child(test->region);
    for (int seed = 0; seed < count; seed++) {
        own.random = &(struct random){(uint64_t)seed};
        check_graph(&own, seed, fp32);
        qrt_region_clear(own.region);
    }
}

static void passes_keep_fp32_results(const struct test *test) {
    check_graphs(test, 10 * PASS_COUNT, true);
}

static void passes_keep_int8_results(const struct test *test) {
    check_graphs(test, 3 * PASS_COUNT, false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(passes_keep_fp32_results),
        TEST(passes_keep_int8_results),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

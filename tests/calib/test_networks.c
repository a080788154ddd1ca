/* A small network of each family, from graph to outputs. */
#include "runtime/context.h"
#include "tests/support/networks.h"
#include "tests/support/plan.h"

static qrt_plan *compile_network(const struct test *test, const struct graph *graph, bool fp32) {
    const struct samples *samples = fp32 ? NULL : random_samples(test, NETWORK_SAMPLE, 32);
    return open_plan_bytes(
        test, compile_clone(test, graph, samples, (struct settings){.fp32 = fp32}).plan);
}

static void plans_follow_the_plain_loops(const struct test *test) {
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        const struct graph *graph = build_network(test, family);
        struct array input = random_array(test, DIMS(3, 3, 24, 24), -1, 1);
        const struct array *expected = qrt_graph_evaluate(test->region, graph, &input, test->error);
        assert_ok(test, expected);
        for (int fp32 = 0; fp32 <= 1; fp32++) {
            const struct array *found =
                run_plan(test, compile_network(test, graph, fp32), input, 1);
            double sqnr = sqnr_db(expected->data, found->data, qrt_array_elements(expected));
            if (!(sqnr > (fp32 ? 110 : 27)))
                fail_msg("%s in %s: %.1f dB", family_names[family], fp32 ? "fp32" : "int8", sqnr);
        }
    }
}

static void bytes_do_not_depend_on_threads_or_batch_mates(const struct test *test) {
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        const qrt_plan *plan = compile_network(test, build_network(test, family), false);
        struct array batch = random_array(test, DIMS(3, 3, 24, 24), -1, 1);
        const struct array *expected = run_plan(test, plan, batch, 1);
        size_t bytes = qrt_tensor_bytes(QRT_F32, &expected->shape);
        for (size_t threads = 2; threads <= 3; threads++)
            assert_memory_equal(run_plan(test, plan, batch, threads)->data, expected->data, bytes);
        struct array second = {QRT_F32, NETWORK_SAMPLE, (float *)batch.data + 3 * 24 * 24};
        assert_memory_equal(run_plan(test, plan, second, 2)->data,
                            (char *)expected->data + bytes / 3, bytes / 3);
    }
}

/* Adds, clamps and tables are in epilogues, concats are in place, and only the input is converted.
 */
static void only_the_needed_steps_remain(const struct test *test) {
    static const int expected[FAMILY_COUNT][STEP_CODE_COUNT] = {
        [RESNET] = {[STEP_CONV] = 8, [STEP_AFFINE] = 1, [STEP_POOL] = 1, [STEP_REDUCE] = 1},
        [MOBILENET] = {[STEP_CONV] = 6, [STEP_DEPTHWISE] = 2, [STEP_AFFINE] = 1, [STEP_REDUCE] = 1},
        [DENSENET] = {[STEP_CONV] = 9, [STEP_AFFINE] = 5, [STEP_POOL] = 1, [STEP_REDUCE] = 1},
        [INCEPTION] = {[STEP_CONV] = 10, [STEP_AFFINE] = 1, [STEP_POOL] = 1, [STEP_REDUCE] = 1},
        [EFFICIENTNET] = {[STEP_CONV] = 6,
                          [STEP_DEPTHWISE] = 1,
                          [STEP_AFFINE] = 2, /* The second scales the gate. */
                          [STEP_REDUCE] = 2,
                          [STEP_BINARY] = 1,
                          [STEP_SOFTMAX] = 1},
        [DECODER] = {[STEP_CONV] = 4, [STEP_AFFINE] = 1, [STEP_RESIZE] = 2, [STEP_COPY] = 1},
    };
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        const qrt_plan *plan = compile_network(test, build_network(test, family), false);
        for (enum step_code code = 0; code < STEP_CODE_COUNT; code++)
            if (code != STEP_BORDER && count_steps(plan, code) != expected[family][code])
                fail_msg("%s has %d %s steps, not %d", family_names[family],
                         count_steps(plan, code), qrt_step_kind(code)->name,
                         expected[family][code]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(plans_follow_the_plain_loops),
        TEST(bytes_do_not_depend_on_threads_or_batch_mates),
        TEST(only_the_needed_steps_remain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

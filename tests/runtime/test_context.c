/* Shapes, threads, and what a run leaves alone. */
#include "kernels/kernels.h"
#include "runtime/cpu.h"
#include "tests/runtime/draft.h"

#include <fenv.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* sum = a + b, all [rows 0..8][3]. */
static qrt_context *adder(const struct test *test) {
    struct draft draft = draft_begin(test);
    struct shape shape = {2, {draft_symbol(draft, "rows", 0, 8), qrt_dim(draft.dims, 3)}};
    struct view a = qrt_writer_input(draft.writer, "a", QRT_F32, shape, NULL);
    struct view b = qrt_writer_input(draft.writer, "b", QRT_F32, shape, NULL);
    struct view sum = qrt_writer_output(draft.writer, "sum", QRT_F32, shape);
    draft_binary(draft, BINARY_ADD, a, b, sum);
    return must_create(test, must_open(test, draft_finish(draft)), 1);
}

static bool bind_two(const struct test *test, qrt_context *context, qrt_shape a, qrt_shape b) {
    return qrt_context_bind(context, (qrt_shape[]){a, b}, test->error);
}

static void binds_shapes_and_names_the_axis_at_fault(const struct test *test) {
    qrt_context *context = adder(test);
    assert_ok(test, qrt_run(context, NULL, NULL, test->error)); /* No rows, so no buffers. */
    const qrt_shape two = {2, {2, 3}};
    assert_ok(test, bind_two(test, context, two, two));
    assert_refused(test, bind_two(test, context, (qrt_shape){1, {6}}, two), "'a'", "rank 2");
    assert_refused(test, bind_two(test, context, two, (qrt_shape){2, {2, 4}}), "'b' of shape 2x4",
                   "axis 1 should be 3");
    assert_refused(test, bind_two(test, context, (qrt_shape){2, {9, 3}}, two), "'a' of shape 9x3",
                   "axis 0 (rows)", "0..8");
    for (int64_t rows = 2; rows <= 3; rows++)
        assert_refused(test,
                       bind_two(test, context, (qrt_shape){2, {rows, 3}}, (qrt_shape){2, {5, 3}}),
                       "'b' of shape 5x3", "axis 0 (rows)", "agree");

    assert_int_equal(qrt_context_output_shape(context, 0).dims[0], 2);
    assert_int_equal(qrt_context_output_bytes(context, 99), 0);
    assert_int_equal(qrt_tensor_bytes(QRT_F32, &(qrt_shape){2, {3, 5}}), 60);
    assert_int_equal(qrt_tensor_bytes(QRT_F32, &(qrt_shape){2, {3, INT64_MAX}}), 0);
    assert_int_equal(qrt_tensor_bytes(QRT_F32, &(qrt_shape){2, {-3, -5}}), 0);
    assert_int_equal(qrt_tensor_bytes(QRT_F32, &(qrt_shape){.rank = QRT_MAX_RANK + 1}), 0);
    const float a[] = {1, 2, 3, 4, 5, 6};
    float sum[6];
    assert_ok(test, qrt_run(context, (const void *[]){a, a}, (void *[]){sum}, test->error));
    assert_memory_equal(sum, ((float[]){2, 4, 6, 8, 10, 12}), sizeof sum);
    assert_refused(test, qrt_run(context, (const void *[]){a, NULL}, (void *[]){sum}, test->error),
                   "'b' is NULL");
    assert_refused(
        test, qrt_run(context, (const void *[]){a, a}, (void *[]){(char *)sum + 1}, test->error),
        "'sum' is not aligned");
}

static struct network_run portable_run(const struct test *test, const qrt_plan *plan, int64_t batch,
                                       int64_t side) {
    struct network_run run = network_buffers(test, batch, side);
    qrt_context *context = qrt_context_create_for(plan, 1, 0, test->error);
    assert_ok(test, context && network_run(context, &run, test->error));
    assert_string_equal(qrt_context_isa(context), "scalar");
    assert_true(run.output[0] != run.output[NETWORK_CHANNELS]);
    qrt_context_destroy(context);
    return run;
}

static bool repeats(qrt_context *context, struct network_run expected, float *output) {
    struct network_run run = expected;
    run.output = memset(output, 0, run.bytes);
    return network_run(context, &run, NULL) && memcmp(output, expected.output, run.bytes) == 0;
}

static void gives_the_same_bytes_however_it_runs(const struct test *test) {
    qrt_plan *plan = must_open(test, draft_network(test));
    const struct network_run runs[] = {portable_run(test, plan, 2, 9),
                                       portable_run(test, plan, 1, 32),
                                       portable_run(test, plan, 4, 17)};
    float *output = network_buffers(test, 4, 32).output;
    for (int round = 0; round < 2; round++) {
        for (size_t threads = 0; threads <= 3; threads++) {
            qrt_context *context = must_create(test, plan, threads);
            for (size_t i = 0; i < 4 * COUNT_OF(runs); i++) {
                if (i == 2 * COUNT_OF(runs))
                    assert_ok(test, qrt_context_reserve(context, test->error));
                assert_true(repeats(context, runs[i % COUNT_OF(runs)], output));
            }
            assert_true(threads < 2 || context->binding.task_count > 1);
        }
        plan = must_open(test, draft_network(test));
        assert_ok(test, qrt_plan_prepare(plan, SIZE_MAX, test->error));
    }
}

static void forget_isa(void *unused) {
    (void)unused;
    unsetenv("QRT_ISA");
}

static void prepares_within_its_budget(const struct test *test) {
    if (!(qrt_cpu_features() & CPU_AVX2))
        skip_test(test); /* On other paths, derived weights gain so small a network nothing. */
    setenv("QRT_ISA", "avx2", true);
    qrt_region_defer(test->region, forget_isa, NULL);
    qrt_plan *plan = must_open(test, draft_network(test));
    assert_ok(test, qrt_plan_prepare(plan, SIZE_MAX, test->error));
    size_t wanted = plan->prepared_bytes;
    assert_true(wanted > 0);
    assert_refused(test, qrt_plan_prepare(plan, SIZE_MAX, test->error), "already");
    for (size_t budget = wanted - 1; budget <= wanted; budget++) {
        plan = must_open(test, draft_network(test));
        assert_ok(test, qrt_plan_prepare(plan, budget, test->error));
        assert_int_equal(plan->prepared_bytes, budget == wanted ? wanted : 0);
    }
}

static void ignores_and_restores_the_callers_rounding(const struct test *test) {
    qrt_plan *plan = must_open(test, draft_network(test));
    struct network_run expected = portable_run(test, plan, 2, 16);
    float *output = network_buffers(test, 2, 16).output;
    qrt_context *context = must_create(test, plan, 4); /* New threads inherit the mode. */
    assert_int_equal(fesetround(FE_UPWARD), 0);
    bool same = repeats(context, expected, output);
    int after = fegetround();
    assert_int_equal(fesetround(FE_TONEAREST), 0);
    assert_true(same);
    assert_int_equal(after, FE_UPWARD);
}

/* Sets the bits that flush denormals to zero, and returns those that were set. */
static unsigned long exchange_flushing(unsigned long flush) {
    unsigned long mode = 0;
#if defined(__x86_64__)
    const unsigned long bits = 0x8040;
    mode = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr((unsigned)((mode & ~bits) | (flush & bits)));
#elif defined(__aarch64__)
    const unsigned long bits = 1 << 24;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    __asm__ volatile("msr fpcr, %0" : : "r"((mode & ~bits) | (flush & bits)));
#else
    const unsigned long bits = flush;
    skip();
#endif
    return mode & bits;
}

static void keeps_denormals_that_the_caller_flushes(const struct test *test) {
    qrt_context *context = adder(test);
    const qrt_shape row = {2, {1, 3}};
    const float tiny[3] = {FLT_TRUE_MIN};
    float sum[3];
    assert_ok(test, bind_two(test, context, row, row));
    exchange_flushing(~0UL);
    bool ran = qrt_run(context, (const void *[]){tiny, tiny}, (void *[]){sum}, test->error);
    assert_true(exchange_flushing(0) != 0);
    assert_ok(test, ran);
    assert_true(sum[0] == 2 * FLT_TRUE_MIN);
}

static void runs_in_a_child_forked_after_threads(const struct test *test) {
    qrt_plan *plan = must_open(test, draft_network(test));
    struct network_run expected = portable_run(test, plan, 2, 16);
    float *output = network_buffers(test, 2, 16).output;
    qrt_context *context = must_create(test, plan, 2);
    assert_true(repeats(context, expected, output));
    pid_t child = fork();
    if (child == 0) {
        alarm(60); /* Turns a hang into a failure. */
        qrt_context *fresh = qrt_context_create(plan, 2, NULL);
        _exit(!repeats(context, expected, output) || !fresh || !repeats(fresh, expected, output));
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void count_step(void *user, size_t step, int64_t nanoseconds) {
    assert_int_equal(step, (*(size_t *)user)++);
    assert_true(nanoseconds >= 0);
}

static void shows_each_step_to_an_observer(const struct test *test) {
    qrt_plan *plan = must_open(test, draft_network(test));
    qrt_context *context = must_create(test, plan, 1);
    size_t seen = 0;
    context->observer = (struct step_observer){count_step, &seen};
    struct network_run run = network_buffers(test, 1, 8);
    assert_ok(test, network_run(context, &run, test->error));
    assert_int_equal(seen, plan->step_count);
    assert_int_equal(context->binding.steps[seen - 1].step.macs,
                     8 * 8 * NETWORK_CHANNELS * NETWORK_CHANNELS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(binds_shapes_and_names_the_axis_at_fault),
        TEST(gives_the_same_bytes_however_it_runs),
        TEST(prepares_within_its_budget),
        TEST(ignores_and_restores_the_callers_rounding),
        TEST(keeps_denormals_that_the_caller_flushes),
        TEST(runs_in_a_child_forked_after_threads),
        TEST(shows_each_step_to_an_observer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

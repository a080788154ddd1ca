/* A batch that is taken through the first steps in turns. */
#include "tests/runtime/draft.h"

#include <string.h>

/* Its cache holds one sample of the network at a side of 32, and two at 23. */
static qrt_context *small_cached(const struct test *test, const qrt_plan *plan, size_t threads) {
    qrt_context *context = must_create(test, plan, threads);
    context->binding.machine.l2_bytes = (int64_t)((600 << 10) / threads);
    return context;
}

static void expect_same_as_singly(const struct test *test, qrt_context *context, int64_t batch,
                                  int64_t side, int64_t turns) {
    struct network_run run = network_buffers(test, batch, side);
    assert_ok(test, network_run(context, &run, test->error));
    assert_int_equal(context->turns.steps > 0 ? context->turns.count : 1, turns);
    qrt_context *single = must_create(test, context->binding.plan, 1);
    struct network_run one = network_buffers(test, 1, side);
    for (int64_t sample = 0; sample < batch; sample++) {
        size_t first = (size_t)sample * one.bytes / sizeof(float);
        one.input = run.input + first;
        assert_ok(test, network_run(single, &one, test->error));
        assert_memory_equal(one.output, run.output + first, one.bytes);
    }
}

static void turns_give_each_sample_its_own_bytes(const struct test *test) {
    qrt_plan *plan = must_open(test, draft_network(test));
    for (size_t threads = 1; threads <= 2; threads++) {
        qrt_context *context = small_cached(test, plan, threads);
        expect_same_as_singly(test, context, 4, 23, 2);
        expect_same_as_singly(test, context, 3, 32, 3);
        expect_same_as_singly(test, context, 4, 8, 1);
        assert_ok(test, qrt_context_reserve(context, test->error));
        size_t reserved = qrt_context_arena_bytes(context);
        expect_same_as_singly(test, context, 4, 32, 4);
        expect_same_as_singly(test, context, 4, 23, 4); /* Two samples have no room. */
        assert_int_equal(qrt_context_arena_bytes(context), reserved);
    }
}

enum { SIDE = 4, WIDTH = 1 << 16, COUNT = SIDE * WIDTH };

/* doubled = x + x, and then y = doubled + a view of it, in [batch][WIDTH]. */
static void expect_sums(const struct test *test, bool first_sample, size_t steps_in_turns) {
    struct draft draft = draft_begin(test);
    struct shape shape = {2, {draft_symbol(draft, "batch", 1, SIDE), qrt_dim(draft.dims, WIDTH)}};
    struct view x = qrt_writer_input(draft.writer, "x", QRT_F32, shape, NULL);
    struct view doubled = qrt_writer_temporary(draft.writer, QRT_F32, shape), other = doubled;
    if (first_sample)
        other.strides[0] = DIM_ZERO;
    draft_binary(draft, BINARY_ADD, x, x, doubled);
    draft_binary(draft, BINARY_ADD, doubled, other,
                 qrt_writer_output(draft.writer, "y", QRT_F32, shape));
    qrt_context *context = small_cached(test, must_open(test, draft_finish(draft)), 1);

    float *input = NEW(test->region, float, COUNT), *output = NEW(test->region, float, COUNT);
    for (int i = 0; i < COUNT; i++)
        input[i] = (float)i;
    assert_ok(test, qrt_context_bind(context, &(qrt_shape){2, {SIDE, WIDTH}}, test->error) &&
                        qrt_run(context, (const void *[]){input}, (void *[]){output}, test->error));
    assert_int_equal(context->turns.steps, steps_in_turns);
    for (int i = 0; i < COUNT; i++)
        assert_true(output[i] == (float)(2 * i + 2 * (first_sample ? i % WIDTH : i)));
}

static void turns_end_where_samples_meet(const struct test *test) {
    expect_sums(test, false, 2);
    expect_sums(test, true, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(turns_give_each_sample_its_own_bytes),
        TEST(turns_end_where_samples_meet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

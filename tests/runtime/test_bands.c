/* A convolution and a pooling, or a function, that run band by band. */
#include "runtime/bands.h"
#include "tests/runtime/draft.h"

enum { BATCH = 2, WIDTH = 12, CONV_STEP = 1, CASES = 40 };

static struct shape image(struct draft draft, int64_t height, int64_t width) {
    return (struct shape){4,
                          {qrt_dim(draft.dims, BATCH), qrt_dim(draft.dims, height),
                           qrt_dim(draft.dims, width), qrt_dim(draft.dims, NETWORK_CHANNELS)}};
}

/* A copy, a 3x3 convolution, a random pooling and a copy, so that all between are in the arena. */
static qrt_plan *pooled_plan(const struct test *test, struct random *random, int64_t height) {
    struct draft draft = draft_begin(test);
    struct pool_params pool = {.function = random_one_in(random, 2) ? POOL_MAX : POOL_AVERAGE,
                               .count_padding = random_one_in(random, 2),
                               .input = {1, 3},
                               .output = {1, 7}};
    int64_t sizes[] = {height, WIDTH};
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = pool.window.size[axis] = (uint32_t)random_between(random, 1, 3);
        int64_t stride = pool.window.stride[axis] = (uint32_t)random_between(random, 1, 3);
        int64_t dilation = pool.window.dilation[axis] = (uint32_t)random_between(random, 1, 2);
        int64_t before = random_between(random, 0, size - 1);
        int64_t after = random_between(random, 0, size - 1);
        pool.before[axis] = qrt_dim(draft.dims, before);
        pool.after[axis] = qrt_dim(draft.dims, after);
        sizes[axis] = (sizes[axis] + before + after - (size - 1) * dilation - 1) / stride + 1;
    }
    struct shape first = image(draft, height + 2, WIDTH + 2);
    struct shape last = image(draft, sizes[0], sizes[1]);
    struct step_draft conv = network_conv(draft, 3, (struct clamp){0, UINT8_MAX});
    conv.inputs[CONV_INPUT] = qrt_writer_temporary(draft.writer, QRT_U8, first);
    conv.outputs[0] = qrt_writer_temporary(draft.writer, QRT_U8, image(draft, height, WIDTH));
    struct view pooled = qrt_writer_temporary(draft.writer, QRT_U8, last);
    draft_copy(draft, qrt_writer_input(draft.writer, "x", QRT_U8, first, NULL),
               conv.inputs[CONV_INPUT]);
    qrt_writer_step(draft.writer, &conv);
    qrt_writer_step(draft.writer,
                    &(struct step_draft){STEP_POOL, "pool", &pool, {conv.outputs[0]}, {pooled}});
    draft_copy(draft, pooled, qrt_writer_output(draft.writer, "y", QRT_U8, last));
    return must_open(test, draft_finish(draft));
}

/* The same, but the convolution writes f32, and swish rounds that. */
static qrt_plan *activated_plan(const struct test *test, int64_t height) {
    struct draft draft = draft_begin(test);
    struct shape first = image(draft, height + 2, WIDTH + 2), last = image(draft, height, WIDTH);
    struct step_draft conv = network_conv(draft, 3, (struct clamp){-INFINITY, INFINITY});
    conv.inputs[CONV_INPUT] = qrt_writer_temporary(draft.writer, QRT_U8, first);
    conv.outputs[0] = qrt_writer_temporary(draft.writer, QRT_F32, last);
    struct view rounded = qrt_writer_temporary(draft.writer, QRT_U8, last);
    struct view half = draft_repeated(draft, 0.5F, draft_row(draft, 1));
    draft_copy(draft, qrt_writer_input(draft.writer, "x", QRT_U8, first, NULL),
               conv.inputs[CONV_INPUT]);
    qrt_writer_step(draft.writer, &conv);
    struct unary_params swish = {.function = UNARY_SWISH};
    qrt_writer_step(draft.writer,
                    &(struct step_draft){
                        STEP_UNARY, "swish", &swish, {conv.outputs[0], half, half}, {rounded}});
    draft_copy(draft, rounded, qrt_writer_output(draft.writer, "y", QRT_U8, last));
    return must_open(test, draft_finish(draft));
}

static void bands_give_the_bytes_of_the_steps_apart(const struct test *test) {
    struct random random = {1};
    for (int i = 0; i < CASES; i++) {
        int64_t height = random_between(&random, 70, 90);
        qrt_plan *plan = i % 5 ? pooled_plan(test, &random, height) : activated_plan(test, height);
        size_t bytes = (size_t)(BATCH * (height + 2) * (WIDTH + 2) * NETWORK_CHANNELS);
        uint8_t *input = NEW(test->region, uint8_t, bytes);
        uint8_t *outputs[] = {NEW(test->region, uint8_t, bytes), NEW(test->region, uint8_t, bytes)};
        for (size_t at = 0; at < bytes; at++)
            input[at] = (uint8_t)random_between(&random, 0, UINT8_MAX);
        for (int banded = 0; banded < 2; banded++) {
            qrt_context *context = must_create(test, plan, 1 + (size_t)(i % 2));
            if (banded) {
                context->binding.machine.l2_bytes = random_between(&random, 4, 24) << 10;
                context->bound = false; /* Or the same shape would not be bound again. */
                assert_ok(test,
                          qrt_context_bind(context, &qrt_plan_input(plan, 0)->min, test->error));
            }
            struct bands bands;
            assert_int_equal(qrt_cut_bands(&context->binding, CONV_STEP, &bands), banded);
            assert_true(!banded || bands.step.scratch_bytes < context->scratch_stride);
            assert_ok(test, qrt_run(context, (const void *[]){input}, (void *[]){outputs[banded]},
                                    test->error));
        }
        assert_memory_equal(outputs[0], outputs[1], bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(bands_give_the_bytes_of_the_steps_apart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Small plans that ask for much, or whose numbers make no sense. */
#include "kernels/attention/attention.h"
#include "runtime/steps/transformer.h"
#include "tests/runtime/draft.h"

static struct view zeros(struct draft draft, qrt_type type, int64_t length) {
    return qrt_writer_constant(
        draft.writer, qrt_array_create(draft.test->region, type, (qrt_shape){1, {length}}));
}

static struct view pixel(struct draft draft, int64_t channels) {
    struct shape shape = {4, {DIM_ONE, DIM_ONE, DIM_ONE, qrt_dim(draft.dims, channels)}};
    return qrt_writer_temporary(draft.writer, QRT_U8, shape);
}

static qrt_plan *share_weights(const struct test *test, int steps) {
    const int64_t width = 512;
    struct draft draft = draft_begin(test);
    struct conv_params params = {{{1, 1}, {1, 1}, {1, 1}}, 1, 2, {0, UINT8_MAX}};
    struct step_draft step = {STEP_CONV, "again", &params, .outputs = {pixel(draft, width)}};
    step.inputs[CONV_INPUT] = pixel(draft, width);
    step.inputs[CONV_WEIGHTS] = zeros(draft, QRT_S8, width * width);
    step.inputs[CONV_CONSTANTS] =
        zeros(draft, QRT_U8, width / CHANNEL_BLOCK * (int64_t)sizeof(struct channel_block));
    for (int i = 0; i < steps; i++)
        qrt_writer_step(draft.writer, &step);
    return try_plan(test, draft_finish(draft));
}

static void opening_reads_shared_weights_only_so_often(const struct test *test) {
    assert_ok(test, share_weights(test, PLAN_MAX_SHARING));
    assert_refused(test, share_weights(test, 2 * PLAN_MAX_SHARING), "64 times the plan's size");
}

static void refuses_an_arena_above_the_limit(const struct test *test) {
    struct draft draft = draft_begin(test);
    struct shape half = {2, {qrt_dim(draft.dims, 1 << 20), qrt_dim(draft.dims, 3 << 16)}};
    draft_copy(draft, qrt_writer_temporary(draft.writer, QRT_U8, half),
               qrt_writer_temporary(draft.writer, QRT_U8, half));
    assert_refused(test, qrt_context_create(must_open(test, draft_finish(draft)), 1, test->error),
                   "384 GiB of working memory", "256");
}

static bool count_down(void *left) {
    return (*(int *)left)-- == 0;
}

static void a_loop_with_no_steps_can_be_cancelled(const struct test *test) {
    struct draft draft = draft_begin(test);
    struct view counter = qrt_writer_temporary(draft.writer, QRT_I64, (struct shape){0});
    qrt_writer_step(draft.writer, &(struct step_draft){STEP_LOOP, "idle", &(struct loop_params){99},
                                                       .outputs = {counter}});
    qrt_writer_end(draft.writer);
    qrt_context *context = must_create(test, must_open(test, draft_finish(draft)), 1);
    qrt_context_cancel_when(context, count_down, &(int){5});
    assert_refused(test, qrt_run(context, NULL, NULL, test->error), "cancelled");
}

static qrt_plan *norm_with(const struct test *test, float epsilon) {
    struct draft draft = draft_begin(test);
    struct view rows =
        qrt_writer_temporary(draft.writer, QRT_F32, (struct shape){2, {DIM_ONE, DIM_ONE}});
    struct norm_params params = {true, epsilon};
    qrt_writer_step(draft.writer, &(struct step_draft){STEP_NORM, "norm", &params, {rows}, {rows}});
    return try_plan(test, draft_finish(draft));
}

static void checks_the_epsilon_of_a_norm(const struct test *test) {
    assert_ok(test, norm_with(test, 0));
    const float wrong[] = {-1e-5F, INFINITY, NAN};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_refused(test, norm_with(test, wrong[i]), "'norm'", "epsilon");
}

static qrt_plan *attention_with(const struct test *test, uint16_t last_gain, float scale) {
    struct draft draft = draft_begin(test);
    struct view head = pixel(draft, 4);
    struct step_draft step = {STEP_ATTENTION, "attend", &(struct attention_params){.scale = scale},
                              .inputs = {head, head, head}, .outputs = {pixel(draft, 4)}};
    _Alignas(int32_t) uint16_t gains[] = {0, 0, 0, last_gain};
    step.inputs[ATTENTION_SCALES] = zeros(draft, QRT_F32, 1);
    step.inputs[ATTENTION_CONSTANTS] = zeros(draft, QRT_I32, sizeof(struct channel_block) / 4);
    step.inputs[ATTENTION_GAINS] =
        qrt_writer_constant(draft.writer, (struct array){QRT_I32, {1, {2}}, gains});
    qrt_writer_step(draft.writer, &step);
    return try_plan(test, draft_finish(draft));
}

static void checks_the_gains_and_scale_of_attention(const struct test *test) {
    assert_ok(test, attention_with(test, UNIT_GAIN, 1));
    assert_refused(test, attention_with(test, UNIT_GAIN + 1, 1), "'attend'", "gain", "16385");
    assert_refused(test, attention_with(test, 0, NAN), "'attend'", "scale");
}

static qrt_plan *causal_attention_with(const struct test *test, float scale) {
    struct draft draft = draft_begin(test);
    struct shape shape = {4, {DIM_ONE, DIM_ONE, qrt_dim(draft.dims, 2), DIM_ONE}};
    struct view head = qrt_writer_temporary(draft.writer, QRT_F32, shape);
    struct attention_params params = {.scale = scale, .causal = true, .past = DIM_ZERO};
    struct step_draft step = {STEP_ATTENTION, "attend", &params, .inputs = {head, head, head},
                              .outputs = {qrt_writer_temporary(draft.writer, QRT_F32, shape)}};
    qrt_writer_step(draft.writer, &step);
    return try_plan(test, draft_finish(draft));
}

static void causal_attention_needs_a_positive_scale(const struct test *test) {
    assert_ok(test, causal_attention_with(test, 0.5F));
    assert_refused(test, causal_attention_with(test, 0), "'attend'", "positive");
    assert_refused(test, causal_attention_with(test, -1), "'attend'", "positive");
}

/* As a float convolution of one channel cuts the rows of the largest output. */
static void cuts_the_largest_tensor_into_small_blocks(const struct test *test) {
    (void)test;
    const int64_t rows = PLAN_MAX_BYTES / (int64_t)sizeof(float), blocks = rows / 64;
    struct range last = range_part(rows, blocks, blocks - 1);
    assert_int_equal(last.begin, rows - 64);
    assert_int_equal(last.end, rows);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(opening_reads_shared_weights_only_so_often),
        TEST(refuses_an_arena_above_the_limit),
        TEST(a_loop_with_no_steps_can_be_cancelled),
        TEST(checks_the_epsilon_of_a_norm),
        TEST(checks_the_gains_and_scale_of_attention),
        TEST(causal_attention_needs_a_positive_scale),
        TEST(cuts_the_largest_tensor_into_small_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

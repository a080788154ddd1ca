#include "tests/runtime/draft.h"

#include "kernels/gemm/weights.h"

struct draft draft_begin(const struct test *test) {
    struct dim_table *dims = qrt_dim_table_create(test->region);
    return (struct draft){test, dims, qrt_writer_create(test->region, dims)};
}

dim_id draft_symbol(struct draft draft, const char *name, int64_t min, int64_t max) {
    return qrt_dim_symbol(draft.dims, (struct symbol){name, min, max});
}

struct shape draft_row(struct draft draft, int64_t length) {
    return (struct shape){1, {qrt_dim(draft.dims, length)}};
}

static struct view add_vector(struct draft draft, qrt_type type, int64_t length, void *data) {
    return qrt_writer_constant(draft.writer, (struct array){type, {1, {length}}, data});
}

struct view draft_repeated(struct draft draft, float value, struct shape shape) {
    struct view view =
        add_vector(draft, QRT_F32, 1, qrt_duplicate(draft.test->region, &value, sizeof value));
    view.shape = shape;
    view.strides[0] = DIM_ZERO;
    return view;
}

void draft_copy(struct draft draft, struct view input, struct view output) {
    qrt_writer_step(draft.writer, &(struct step_draft){STEP_COPY, "move", NULL, {input}, {output}});
}

void draft_binary(struct draft draft, enum binary_function function, struct view left,
                  struct view right, struct view output) {
    struct binary_params params = {function, {1, 0}, {1, 0}, {1, 0}, {-INFINITY, INFINITY}};
    qrt_writer_step(draft.writer,
                    &(struct step_draft){STEP_BINARY, "combine", &params, {left, right}, {output}});
}

struct plan_bytes draft_finish(struct draft draft) {
    struct plan_bytes bytes = {0};
    assert_ok(draft.test, qrt_writer_finish(draft.writer, &bytes, draft.test->error));
    return bytes;
}

static void close_plan(void *plan) {
    qrt_plan_close(plan);
}

static void destroy_context(void *context) {
    qrt_context_destroy(context);
}

qrt_plan *try_plan(const struct test *test, struct plan_bytes bytes) {
    qrt_plan *plan = qrt_plan_from_memory(bytes.data, bytes.size, test->error);
    qrt_region_defer(test->region, close_plan, plan);
    return plan;
}

qrt_plan *must_open(const struct test *test, struct plan_bytes bytes) {
    qrt_plan *plan = try_plan(test, bytes);
    assert_ok(test, plan);
    return plan;
}

qrt_context *must_create(const struct test *test, const qrt_plan *plan, size_t threads) {
    qrt_context *context = qrt_context_create(plan, threads, test->error);
    assert_ok(test, context);
    qrt_region_defer(test->region, destroy_context, context);
    return context;
}

struct step_draft network_conv(struct draft draft, uint32_t size, struct clamp clamp) {
    struct region *region = draft.test->region;
    struct random random = {size};
    struct gemm_shape shape = {NETWORK_CHANNELS, size * size, NETWORK_CHANNELS};
    int8_t *weights = NEW(region, int8_t, gemm_packed_bytes(shape));
    for (int64_t i = 0; i < gemm_packed_bytes(shape); i++)
        weights[i] = (int8_t)random_between(&random, -60, 60);
    const int block_count = NETWORK_CHANNELS / CHANNEL_BLOCK;
    struct channel_block *blocks = NEW(region, struct channel_block, block_count);
    for (int channel = 0; channel < NETWORK_CHANNELS; channel++) {
        struct channel_block *block = &blocks[channel / CHANNEL_BLOCK];
        block->scale[channel % CHANNEL_BLOCK] = random_float(&random, 2e-4F, 4e-4F);
        block->offset[channel % CHANNEL_BLOCK] = 128;
        block->residual_scale[channel % CHANNEL_BLOCK] = 0.3F;
    }
    struct conv_params params = {{{size, size}, {1, 1}, {1, 1}}, 1, 2, clamp};
    struct step_draft step = {.code = STEP_CONV,
                              .name = "layer",
                              .params = qrt_duplicate(region, &params, sizeof params)};
    step.inputs[CONV_WEIGHTS] = add_vector(draft, QRT_S8, gemm_packed_bytes(shape), weights);
    step.inputs[CONV_CONSTANTS] = add_vector(draft, QRT_U8, block_count * sizeof *blocks, blocks);
    return step;
}

struct plan_bytes draft_network(const struct test *test) {
    struct draft draft = draft_begin(test);
    struct writer *writer = draft.writer;
    dim_id side = draft_symbol(draft, "side", 8, 32);
    struct shape shape = {
        4, {draft_symbol(draft, "batch", 1, 4), side, side, qrt_dim(draft.dims, NETWORK_CHANNELS)}};
    struct shape padded = shape;
    padded.dims[1] = padded.dims[2] = qrt_dim_add(draft.dims, side, qrt_dim(draft.dims, 2));

    struct view image = qrt_writer_input(writer, "image", QRT_F32, shape, NULL);
    struct view bordered = qrt_writer_temporary(writer, QRT_U8, padded);
    struct view inside = bordered;
    inside.shape = shape;
    inside.offset = qrt_dim_add(draft.dims, bordered.strides[1], bordered.strides[2]);
    struct view factor = draft_repeated(draft, 100, draft_row(draft, 1));
    factor.strides[0] = DIM_ONE;
    struct affine_params affine = {{0, UINT8_MAX}};
    qrt_writer_step(
        writer,
        &(struct step_draft){STEP_AFFINE, "quantize", &affine, {image, factor, factor}, {inside}});
    struct border_params border = {
        {DIM_ZERO, DIM_ONE, DIM_ONE}, {DIM_ZERO, DIM_ONE, DIM_ONE}, .value = 100};
    qrt_writer_step(writer,
                    &(struct step_draft){STEP_BORDER, "pad", &border, .outputs = {bordered}});

    struct step_draft first = network_conv(draft, 3, affine.clamp);
    first.inputs[CONV_INPUT] = bordered;
    first.outputs[0] = qrt_writer_temporary(writer, QRT_U8, shape);
    qrt_writer_step(writer, &first);
    struct step_draft second = network_conv(draft, 1, (struct clamp){-INFINITY, INFINITY});
    second.inputs[CONV_INPUT] = first.outputs[0];
    second.inputs[CONV_RESIDUAL] = inside;
    second.outputs[0] = qrt_writer_output(writer, "features", QRT_F32, shape);
    qrt_writer_step(writer, &second);
    return draft_finish(draft);
}

struct network_run network_buffers(const struct test *test, int64_t batch, int64_t side) {
    int64_t count = batch * side * side * NETWORK_CHANNELS;
    struct network_run run = {{4, {batch, side, side, NETWORK_CHANNELS}},
                              NEW(test->region, float, count),
                              NEW(test->region, float, count),
                              (size_t)count * sizeof(float)};
    struct random random = {1};
    for (int64_t i = 0; i < count; i++)
        run.input[i] = random_float(&random, -1, 1);
    return run;
}

bool network_run(qrt_context *context, const struct network_run *run, qrt_error *error) {
    return qrt_context_bind(context, &run->shape, error) &&
           qrt_run(context, (const void *[]){run->input}, (void *[]){run->output}, error);
}

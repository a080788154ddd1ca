/* STEP_FLOAT_CONV. Rows are output pixels, flattened over the batch; a unit of work is a block of
 * rows by FLOAT_GEMM_COLUMNS columns of one group. */
#include "kernels/float_gemm/float_gemm.h"
#include "runtime/steps/step.h"

#include <inttypes.h>

enum {
    MACS_PER_CYCLE = 16,
    FEW_ROWS = 8 * FLOAT_GEMM_ROWS,
    MANY_ROWS = 64 * FLOAT_GEMM_ROWS,
};

struct float_conv_state {
    struct gemm_shape shape; /* Of one group. */
    int64_t rows, row_blocks, column_blocks;
};

static bool expect_groups(const struct step *step, struct gemm_shape *shape, qrt_error *error) {
    const struct conv_params *params = step->params;
    int64_t groups = params->groups;
    int64_t inputs = step->inputs[CONV_INPUT]->shape[3];
    int64_t outputs = step->outputs[0]->shape[3];
    if (groups == 0 || inputs % groups != 0 || outputs % groups != 0)
        return qrt_fail(error,
                        "%" PRId64 " groups do not divide %" PRId64 " input and %" PRId64
                        " output channels",
                        groups, inputs, outputs);
    int64_t taps = (int64_t)params->window.size[0] * params->window.size[1];
    *shape = (struct gemm_shape){outputs / groups, taps, inputs / groups};
    int64_t padded = groups * round_up(shape->columns, CHANNEL_BLOCK);
    if ((double)padded * (double)taps * (double)shape->depth > 0x1p60)
        return qrt_fail(
            error, "%" PRId64 " taps from %" PRId64 " to %" PRId64 " channels are too many weights",
            taps, inputs, outputs);
    return qrt_expect_vector(step->inputs[CONV_WEIGHTS], "weights", QRT_F32,
                             groups * qrt_float_gemm_packed_count(*shape), error) &&
           qrt_expect_vector(step->inputs[CONV_CONSTANTS], "biases", QRT_F32, padded, error);
}

/* While all the weights stay in L2, few rows at a time keep the input in L1 and write whole pixels.
 * Otherwise each block of rows fetches the weights again, so it is as large as L2 allows. */
static int64_t rows_per_block(const struct step *step, struct gemm_shape shape) {
    int64_t room = step->machine->l2_bytes / 2 / (int64_t)sizeof(float);
    if (qrt_float_gemm_packed_count(shape) <= room)
        return FEW_ROWS;
    return min_i64(max_i64(room / shape.depth, FEW_ROWS), MANY_ROWS);
}

static bool bind_float_conv(struct step *step, qrt_error *error) {
    const struct conv_params *params = step->params;
    const struct tensor *input = step->inputs[CONV_INPUT];
    const struct tensor *residual = step->inputs[CONV_RESIDUAL];
    const struct tensor *output = step->outputs[0];
    struct float_conv_state *state = step->state;
    if (!qrt_expect_image(input, "input", QRT_F32, error) ||
        !qrt_expect_image(output, "output", QRT_F32, error) ||
        !qrt_expect_windows_inside(&params->window, input, output, error) ||
        !qrt_expect_clamp(params->clamp, QRT_F32, error) ||
        !expect_groups(step, &state->shape, error))
        return false;
    if (residual && (!qrt_expect_image(residual, "residual", QRT_F32, error) ||
                     !qrt_expect_same_shape(residual, "residual", output, error)))
        return false;
    if (step->inputs[CONV_TABLE] || step->inputs[CONV_WEIGHT_ZEROS])
        return qrt_fail(error, "a float convolution takes no table and no weight zero points");

    struct gemm_shape shape = state->shape;
    int64_t elements = qrt_tensor_elements(output);
    if (__builtin_mul_overflow(elements, shape.taps * shape.depth, &step->macs))
        step->macs = INT64_MAX;
    state->rows = elements / output->shape[3];
    state->column_blocks = divide_up(shape.columns, FLOAT_GEMM_COLUMNS);
    int64_t across = params->groups * state->column_blocks;
    int64_t most_blocks = divide_up(state->rows, FLOAT_GEMM_ROWS);
    step->task_count = qrt_step_task_count(step, across * most_blocks, step->macs / MACS_PER_CYCLE);
    int64_t wanted_blocks = min_i64(divide_up(step->task_count, across), most_blocks);
    state->row_blocks = max_i64(divide_up(state->rows, rows_per_block(step, shape)), wanted_blocks);
    step->scratch_bytes =
        shape.taps * (int64_t)sizeof(int64_t) +
        divide_up(state->rows, state->row_blocks) * (int64_t)sizeof(struct float_row);
    return true;
}

/* Lists the taps in `taps`. Those that lie end to end in a row of the window count as one. */
static void list_taps(const struct step *step, struct float_gemm_block *block, int64_t *taps) {
    const struct window *window = &((const struct conv_params *)step->params)->window;
    const int64_t *strides = step->inputs[CONV_INPUT]->strides;
    int64_t across = window->size[1];
    if (across > 1 && window->dilation[1] * strides[2] == block->depth) {
        block->depth *= across;
        across = 1;
    }
    block->taps = taps;
    for (int64_t y = 0; y < window->size[0]; y++)
        for (int64_t x = 0; x < across; x++)
            taps[block->tap_count++] =
                y * window->dilation[0] * strides[1] + x * window->dilation[1] * strides[2];
}

static float *pixel_of(const struct tensor *image, int64_t batch, int64_t y, int64_t x) {
    return (float *)image->data + batch * image->strides[0] + y * image->strides[1] +
           x * image->strides[2];
}

static void list_rows(const struct step *step, int64_t group, struct range range,
                      struct float_row *rows) {
    const uint32_t *stride = ((const struct conv_params *)step->params)->window.stride;
    const struct gemm_shape shape = ((const struct float_conv_state *)step->state)->shape;
    const struct tensor *input = step->inputs[CONV_INPUT];
    const struct tensor *residual = step->inputs[CONV_RESIDUAL];
    const struct tensor *output = step->outputs[0];
    for (int64_t row = range.begin; row < range.end; row++) {
        int64_t x = row % output->shape[2];
        int64_t y = row / output->shape[2] % output->shape[1];
        int64_t batch = row / output->shape[2] / output->shape[1];
        *rows++ = (struct float_row){
            .input = pixel_of(input, batch, y * stride[0], x * stride[1]) + group * shape.depth,
            .residual = residual ? pixel_of(residual, batch, y, x) + group * shape.columns : NULL,
            .output = pixel_of(output, batch, y, x) + group * shape.columns,
        };
    }
}

static void run_float_conv(const struct step *step, int64_t task, void *scratch) {
    const struct conv_params *params = step->params;
    const struct float_conv_state *state = step->state;
    const struct gemm_shape shape = state->shape;
    struct float_row *rows = (struct float_row *)((int64_t *)scratch + shape.taps);
    struct float_gemm_block block = {.rows = rows, .depth = shape.depth, .clamp = params->clamp};
    list_taps(step, &block, scratch);

    int64_t unit_count = params->groups * state->row_blocks * state->column_blocks;
    struct range units = range_part(unit_count, step->task_count, task);
    for (int64_t unit = units.begin; unit < units.end;) {
        int64_t first = unit % state->column_blocks;
        int64_t count = min_i64(state->column_blocks - first, units.end - unit);
        int64_t row_block = unit / state->column_blocks % state->row_blocks;
        int64_t group = unit / state->column_blocks / state->row_blocks;
        struct range range = range_part(state->rows, state->row_blocks, row_block);
        list_rows(step, group, range, rows);
        block.row_count = range.end - range.begin;
        block.first_column = first * FLOAT_GEMM_COLUMNS;
        block.end_column = min_i64((first + count) * FLOAT_GEMM_COLUMNS, shape.columns);
        block.weights = (const float *)step->inputs[CONV_WEIGHTS]->data +
                        group * qrt_float_gemm_packed_count(shape);
        block.bias = (const float *)step->inputs[CONV_CONSTANTS]->data +
                     group * round_up(shape.columns, CHANNEL_BLOCK);
        step->machine->kernels.float_gemm->run(&block);
        unit += count;
    }
}

const struct step_kind qrt_step_float_conv = {
    .name = "float_conv",
    .params_bytes = sizeof(struct conv_params),
    .state_bytes = sizeof(struct float_conv_state),
    .required_inputs = CONV_RESIDUAL,
    .max_inputs = CONV_ROW_SCALES,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_float_conv,
    .run = run_float_conv,
};

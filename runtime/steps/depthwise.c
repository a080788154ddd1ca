/* STEP_DEPTHWISE and STEP_FLOAT_DEPTHWISE. A task is some output rows of some channels. */
#include "kernels/depthwise/depthwise.h"
#include "kernels/depthwise/weights.h"
#include "kernels/lookup/lookup.h"
#include "runtime/steps/conv.h"
#include "runtime/steps/image.h"

#include <inttypes.h>

enum {
    TASK_CHANNELS = CACHE_LINE, /* So that two tasks seldom write to one line. */
    MIN_ROWS = 6,               /* Each band of rows pays again for its weights and its halo. */
    MACS_PER_CYCLE = 16,
};

struct depthwise_state {
    int64_t row_parts, channel_parts;
    int64_t band_rows; /* Whose input and output fit in L2 together. */
};

static bool check_weights(const struct step *step, qrt_type type, qrt_error *error) {
    const struct conv_params *params = step->params;
    struct depthwise_shape shape = {step->outputs[0]->shape[3], params->window.size[0],
                                    params->window.size[1]};
    const struct tensor *weights = step->inputs[CONV_WEIGHTS];
    const struct tensor *constants = step->inputs[CONV_CONSTANTS];
    if (type == QRT_F32)
        return qrt_expect_vector(weights, "weights", QRT_F32,
                                 shape.channels * shape.height * shape.width, error) &&
               qrt_expect_vector(constants, "biases", QRT_F32, shape.channels, error);
    return qrt_expect_vector(weights, "weights", QRT_S8, qrt_depthwise_packed_bytes(shape),
                             error) &&
           qrt_expect_channel_blocks(constants, divide_up(shape.channels, CHANNEL_BLOCK), error);
}

static bool check_operands(const struct step *step, qrt_type type, qrt_error *error) {
    const struct conv_params *params = step->params;
    const struct tensor *input = step->inputs[CONV_INPUT], *output = step->outputs[0];
    const struct tensor *table = step->inputs[CONV_TABLE];
    if (!qrt_expect_image(input, "input", type, error) ||
        !qrt_expect_image(output, "output", type, error) ||
        !qrt_expect_windows_inside(&params->window, input, output, error) ||
        !qrt_expect_clamp(params->clamp, type, error))
        return false;
    if (params->groups != input->shape[3] || output->shape[3] % input->shape[3] != 0 ||
        output->shape[3] > INT32_MAX)
        return qrt_fail(error,
                        "a depthwise convolution of %" PRIu32 " groups cannot take %" PRId64
                        " channels to %" PRId64,
                        params->groups, input->shape[3], output->shape[3]);
    if (step->inputs[CONV_RESIDUAL] || step->inputs[CONV_WEIGHT_ZEROS])
        return qrt_fail(error, "a depthwise convolution takes no residual or weight zero points");
    if (table && type != QRT_U8)
        return qrt_fail(error, "a table needs a u8 output, but this one is %s",
                        qrt_type_name(type));
    return (!table || qrt_expect_vector(table, "table's entries", QRT_U8, LOOKUP_ENTRIES, error)) &&
           check_weights(step, type, error);
}

static struct depthwise_window plain_window(const struct window *window) {
    return (struct depthwise_window){{window->size[0], window->size[1]},
                                     {window->stride[0], window->stride[1]}};
}

static bool bind(struct step *step, qrt_type type, qrt_error *error) {
    if (!check_operands(step, type, error))
        return false;
    const struct window *window = &((const struct conv_params *)step->params)->window;
    const struct tensor *input = step->inputs[CONV_INPUT], *output = step->outputs[0];
    struct depthwise_state *state = step->state;
    if (__builtin_mul_overflow(qrt_tensor_elements(output),
                               (int64_t)window->size[0] * window->size[1], &step->macs))
        return qrt_fail(error, "a %s output takes too many multiply-adds to count",
                        qrt_shape_text(4, output->shape).text);

    /* Rows come first: the steps before and after cut that way, so a core keeps its own data. */
    int64_t row_units = max_i64(output->shape[0] * output->shape[1] / MIN_ROWS, 1);
    int64_t channel_units = divide_up(output->shape[3], TASK_CHANNELS);
    int64_t tasks =
        qrt_step_task_count(step, row_units * channel_units, step->macs / MACS_PER_CYCLE);
    state->row_parts = min_i64(tasks, row_units);
    while (tasks % state->row_parts != 0)
        state->row_parts--;
    state->channel_parts = min_i64(tasks / state->row_parts, channel_units);
    step->task_count = state->row_parts * state->channel_parts;

    int64_t row_bytes =
        input->shape[2] * input->shape[3] * min_i64(window->stride[0], window->size[0]) +
        output->shape[2] * output->shape[3];
    state->band_rows =
        max_i64(step->machine->l2_bytes / 2 * state->channel_parts / row_bytes, MIN_ROWS) *
        window->dilation[0];
    struct depthwise_window plain = plain_window(window);
    step->scratch_bytes =
        type == QRT_U8 ? step->machine->kernels.depthwise->scratch_bytes(&plain) : 0;
    return true;
}

static bool bind_bytes(struct step *step, qrt_error *error) {
    return bind(step, QRT_U8, error);
}

static bool bind_floats(struct step *step, qrt_error *error) {
    return bind(step, QRT_F32, error);
}

static bool check_constants(const struct step *step, qrt_error *error) {
    const struct channel_block *blocks = step->inputs[CONV_CONSTANTS]->data;
    for (int64_t channel = 0; channel < step->outputs[0]->shape[3]; channel++) {
        const struct channel_block *block = &blocks[channel / CHANNEL_BLOCK];
        float scale = block->scale[channel % CHANNEL_BLOCK];
        float offset = block->offset[channel % CHANNEL_BLOCK];
        if (!isfinite(scale) || !isfinite(offset))
            return qrt_fail(
                error, "channel %" PRId64 "'s scale and offset should be finite, but are %g and %g",
                channel, scale, offset);
    }
    return true;
}

static void apply_table(const struct step *step, const struct depthwise_piece *piece) {
    struct lookup_block block = {
        .table = step->inputs[CONV_TABLE]->data,
        .rows = piece->width,
        .width = piece->end_channel - piece->first_channel,
        .input_stride = piece->output_strides[1],
        .output_stride = piece->output_strides[1],
    };
    if (block.width == block.output_stride) {
        block.width *= block.rows;
        block.rows = 1;
    }
    for (int64_t y = 0; y < piece->height; y++) {
        block.output =
            (uint8_t *)piece->output + y * piece->output_strides[0] + piece->first_channel;
        block.input = block.output;
        step->machine->kernels.lookup->run(&block);
    }
}

/* Outputs that lie a dilation apart form a plain convolution of inputs that lie as far apart. */
static void run_band(const struct step *step, struct depthwise_piece *piece, int64_t image,
                     struct range rows) {
    const struct window *window = &((const struct conv_params *)step->params)->window;
    const struct tensor *input = step->inputs[CONV_INPUT], *output = step->outputs[0];
    const struct depthwise_kernels *kernels = step->machine->kernels.depthwise;
    for (int64_t y = rows.begin; y < min_i64(rows.begin + window->dilation[0], rows.end); y++) {
        for (int64_t x = 0; x < min_i64(window->dilation[1], output->shape[2]); x++) {
            piece->input = image_pixel(input, image, y * window->stride[0], x * window->stride[1]);
            piece->output = image_pixel(output, image, y, x);
            piece->height = divide_up(rows.end - y, window->dilation[0]);
            piece->width = divide_up(output->shape[2] - x, window->dilation[1]);
            (output->type == QRT_U8 ? kernels->bytes : kernels->floats)(piece);
            if (step->inputs[CONV_TABLE])
                apply_table(step, piece);
        }
    }
}

static void run(const struct step *step, int64_t task, void *scratch) {
    const struct conv_params *params = step->params;
    const struct depthwise_state *state = step->state;
    const struct tensor *input = step->inputs[CONV_INPUT], *output = step->outputs[0];
    int64_t height = output->shape[1], channels = output->shape[3];
    struct range units = range_part(divide_up(channels, TASK_CHANNELS), state->channel_parts,
                                    task % state->channel_parts);
    struct depthwise_piece piece = {
        .weights = step->inputs[CONV_WEIGHTS]->data,
        .constants = step->inputs[CONV_CONSTANTS]->data,
        .window = plain_window(&params->window),
        .channels = channels,
        .multiplier = channels / input->shape[3],
        .first_channel = units.begin * TASK_CHANNELS,
        .end_channel = min_i64(units.end * TASK_CHANNELS, channels),
        .clamp = params->clamp,
        .scratch = scratch,
    };
    for (int axis = 0; axis < 2; axis++) {
        piece.input_strides[axis] = image_stride(input, 1 + axis) * params->window.dilation[axis];
        piece.output_strides[axis] = image_stride(output, 1 + axis) * params->window.dilation[axis];
    }

    struct range rows =
        range_part(output->shape[0] * height, state->row_parts, task / state->channel_parts);
    for (int64_t row = rows.begin; row < rows.end;) {
        int64_t y = row % height, left = min_i64(rows.end - row, height - y);
        int64_t count = divide_up(left, divide_up(left, state->band_rows));
        run_band(step, &piece, row / height, (struct range){y, y + count});
        row += count;
    }
}

const struct step_kind qrt_step_depthwise = {
    .name = "depthwise",
    .params_bytes = sizeof(struct conv_params),
    .state_bytes = sizeof(struct depthwise_state),
    .required_inputs = CONV_CONSTANTS + 1,
    .max_inputs = CONV_ROW_SCALES,
    .output_count = 1,
    .bind = bind_bytes,
    .check_constants = check_constants,
    .run = run,
};

const struct step_kind qrt_step_float_depthwise = {
    .name = "float_depthwise",
    .params_bytes = sizeof(struct conv_params),
    .state_bytes = sizeof(struct depthwise_state),
    .required_inputs = CONV_CONSTANTS + 1,
    .max_inputs = CONV_ROW_SCALES,
    .output_count = 1,
    .bind = bind_floats,
    .run = run,
};

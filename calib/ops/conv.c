/* 2-D convolution: plain, grouped and depthwise. */
#include "calib/ops/common.h"
#include "calib/pack/weighted.h"

#include <inttypes.h>

enum { THIN_CHANNELS = 16 };

static bool infer(struct graph *graph, struct node *node, qrt_error *error) {
    const struct conv_attributes *conv = node->attributes;
    if (!qrt_infer_inputs(graph, node, WEIGHTED_OPERAND_COUNT, 4, error) ||
        !qrt_infer_weights(graph, node, 4, error))
        return false;
    const struct value *input = node->inputs[WEIGHTED_INPUT];
    const struct array weights = qrt_value_array(graph, node->inputs[WEIGHTED_WEIGHTS]);
    const int64_t *dims = weights.shape.dims;
    if (conv->groups < 1 || dims[0] % conv->groups != 0)
        return qrt_fail(error, "%" PRId64 " groups do not divide %" PRId64 " output channels",
                        conv->groups, dims[0]);
    if (qrt_value_dim(graph, input, 3) != dims[3] * conv->groups)
        return qrt_fail(error, "the weights take %" PRId64 " channels, but the input has %s%s",
                        dims[3] * conv->groups, qrt_dim_text(graph->dims, input->shape.dims[3]),
                        qrt_value_dim(graph, input, 3) < 0 ? "; fix that size with --shape" : "");
    if (dims[1] != conv->window.size[0] || dims[2] != conv->window.size[1])
        return qrt_fail(error, "the window is %" PRIu32 "x%" PRIu32 ", but the weights' is %s",
                        conv->window.size[0], conv->window.size[1],
                        qrt_shape_text(2, dims + 1).text);
    struct shape shape = input->shape;
    shape.dims[3] = qrt_dim(graph->dims, dims[0]);
    return qrt_infer_windows(graph, &conv->window, &conv->padding, false, &shape, error) &&
           qrt_infer_output(node, &shape);
}

static void evaluate_pixel(const struct evaluation *evaluation, int64_t batch,
                           const int64_t position[2], float *pixel) {
    const struct conv_attributes *conv = evaluation->node->attributes;
    const struct array *input = &evaluation->inputs[WEIGHTED_INPUT];
    const struct array *weights = &evaluation->inputs[WEIGHTED_WEIGHTS];
    const float *bias = evaluation->inputs[WEIGHTED_BIAS].data;
    const int64_t *dims = weights->shape.dims;
    int64_t top = evaluation->dims[conv->padding.before[0]];
    int64_t left = evaluation->dims[conv->padding.before[1]];
    for (int64_t output = 0; output < dims[0]; output++) {
        int64_t first_channel = output / (dims[0] / conv->groups) * dims[3];
        double sum = bias[output];
        for (int64_t tap = 0; tap < dims[1] * dims[2]; tap++) {
            int64_t y = tap_position(&conv->window, 0, top, position[0], tap / dims[2]);
            int64_t x = tap_position(&conv->window, 1, left, position[1], tap % dims[2]);
            if (y < 0 || y >= input->shape.dims[1] || x < 0 || x >= input->shape.dims[2])
                continue;
            const float *values = array_pixel(input, batch, y, x) + first_channel;
            const float *factors = array_pixel(weights, output, 0, tap);
            for (int64_t c = 0; c < dims[3]; c++)
                sum += (double)values[c] * factors[c];
        }
        pixel[output] = (float)sum;
    }
}

static void evaluate(const struct evaluation *evaluation) {
    qrt_evaluate_pixels(evaluation, evaluate_pixel);
}

/* A thin input would leave most of a tap's depth empty, so a whole row of the window is one tap. */
static struct weight_layout weight_layout(const struct graph *graph, const struct node *node) {
    const struct conv_attributes *conv = node->attributes;
    const struct array weights = qrt_value_array(graph, node->inputs[WEIGHTED_WEIGHTS]);
    const int64_t *dims = weights.shape.dims;
    bool merged = conv->groups == 1 && dims[3] < THIN_CHANNELS && conv->window.dilation[1] == 1;
    return (struct weight_layout){
        .outputs = dims[0],
        .groups = conv->groups,
        .channels = dims[3],
        .taps = merged ? dims[1] : dims[1] * dims[2],
        .depth = merged ? dims[2] * dims[3] : dims[3],
        .depthwise = conv->groups > 1 && dims[3] == 1,
    };
}

static unsigned epilogue_parts(const struct graph *graph, const struct node *node) {
    bool quantized = node->inputs[WEIGHTED_INPUT]->quantization != NULL;
    unsigned parts = TAKES_CLAMP | (quantized ? TAKES_TABLE : 0);
    if (weight_layout(graph, node).depthwise)
        return parts;
    return parts | TAKES_RESIDUAL | (quantized ? WRITES_EITHER : 0);
}

static void place(struct lowering *lowering, const struct node *node) {
    const struct conv_attributes *conv = node->attributes;
    qrt_wish_border(lowering, node->inputs[WEIGHTED_INPUT], &conv->padding);
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    const struct conv_attributes *conv = node->attributes;
    const struct shape *output = &node->outputs[0]->shape;
    struct weight_layout layout = weight_layout(lowering->graph, node);
    bool merged = layout.depth != layout.channels;
    struct window window = conv->window;
    struct view input =
        qrt_read_padded(lowering, node->inputs[WEIGHTED_INPUT], &conv->padding, merged);
    if (merged) {
        input.shape.dims[2] = output->dims[2];
        input.shape.dims[3] = qrt_dim(lowering->dims, layout.depth);
        input.strides[2] = qrt_dim(lowering->dims, window.stride[1] * layout.channels);
        input.strides[3] = DIM_ONE;
        window.size[1] = window.stride[1] = 1;
    }
    return qrt_emit_weighted(lowering, input, window, output, error);
}

const struct op qrt_op_conv = {
    .name = "conv",
    .attributes_bytes = sizeof(struct conv_attributes),
    .rule = RULE_WEIGHTED,
    .infer = infer,
    .evaluate = evaluate,
    .lower = lower,
    .takes_channel_scales = qrt_always,
    .epilogue_parts = epilogue_parts,
    .weight_layout = weight_layout,
    .place = place,
};

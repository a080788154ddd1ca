/* Padding with a constant: the input is written in place, and a border step fills the rest. */
#include "calib/graph/quantization.h"
#include "calib/ops/common.h"
#include "calib/pack/lowering.h"

#include <string.h>

static bool infer(struct graph *graph, struct node *node, qrt_error *error) {
    const struct pad_attributes *pad = node->attributes;
    struct dim_table *dims = graph->dims;
    if (!qrt_infer_inputs(graph, node, 1, -1, error))
        return false;
    struct shape shape = node->inputs[0]->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (qrt_dim_bounds(dims, pad->before[axis]).max < 0 ||
            qrt_dim_bounds(dims, pad->after[axis]).max < 0)
            return qrt_fail(error, "the padding of axis %d should not be negative", axis);
        dim_id both = qrt_dim_add(dims, pad->before[axis], pad->after[axis]);
        shape.dims[axis] = qrt_dim_add(dims, shape.dims[axis], both);
    }
    return qrt_infer_output(node, &shape);
}

static void evaluate(const struct evaluation *evaluation) {
    const struct pad_attributes *pad = evaluation->node->attributes;
    const struct tensor input = qrt_array_tensor(evaluation->inputs);
    struct tensor inside = qrt_array_tensor(evaluation->outputs);
    for (int64_t i = 0, count = qrt_tensor_elements(&inside); i < count; i++)
        ((float *)inside.data)[i] = pad->value;
    for (int axis = 0; axis < input.rank; axis++) {
        inside.data =
            (float *)inside.data + evaluation->dims[pad->before[axis]] * inside.strides[axis];
        inside.shape[axis] = input.shape[axis];
    }
    qrt_tensor_copy(&inside, &input);
}

static void permute(void *attributes, const struct permutation *order, int rank) {
    struct pad_attributes *pad = attributes;
    qrt_permute_items(pad->before, sizeof *pad->before, order, rank);
    qrt_permute_items(pad->after, sizeof *pad->after, order, rank);
}

static bool blends(const struct node *node) {
    return ((const struct pad_attributes *)node->attributes)->value != 0;
}

/* Only zero is stored alike in every channel. */
static bool takes_channel_scales(const struct graph *graph, const struct node *node) {
    int64_t channels = qrt_value_dim(graph, node->inputs[0], -1);
    return ((const struct pad_attributes *)node->attributes)->value == 0 && channels > 0 &&
           channels == qrt_value_dim(graph, node->outputs[0], -1);
}

static void place(struct lowering *lowering, const struct node *node) {
    const struct pad_attributes *pad = node->attributes;
    qrt_wish_inside(lowering, node->inputs[0], node->outputs[0], pad->before);
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct pad_attributes *pad = node->attributes;
    const struct value *input = node->inputs[0];
    struct view whole = qrt_write(lowering, node->outputs[0]);
    struct view inside = qrt_view_window(lowering->dims, whole, pad->before, &input->shape);
    if (!qrt_lies_at(lowering, input, &inside))
        EMIT(lowering, STEP_COPY, NULL, inside, qrt_read(lowering, input));
    struct border_params params = {.value = pad->value};
    memcpy(params.before, pad->before, sizeof params.before);
    memcpy(params.after, pad->after, sizeof params.after);
    if (input->quantization)
        params.value = qrt_quantize_value(qrt_channel_grid(input->quantization, 0), pad->value);
    EMIT(lowering, STEP_BORDER, &params, whole, {0});
    return true;
}

const struct op qrt_op_pad = {
    .name = "pad",
    .attributes_bytes = sizeof(struct pad_attributes),
    .rule = RULE_KEEPS,
    .infer = infer,
    .evaluate = evaluate,
    .lower = lower,
    .permute = permute,
    .blends = blends,
    .takes_channel_scales = takes_channel_scales,
    .place = place,
};

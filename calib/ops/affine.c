/* The ops that are one affine step: a scale and shift, a clamp, and a change of storage. */
#include "calib/ops/common.h"
#include "calib/pack/transfer.h"

#include <inttypes.h>

static bool transfer(struct lowering *lowering, const struct affine_attributes *map,
                     struct clamp clamp) {
    struct operand input = read_operand(lowering, lowering->node->inputs[0]);
    qrt_emit_transfer(lowering, input, map, clamp,
                      write_operand(lowering, lowering->node->outputs[0]));
    return true;
}

static bool infer_affine(struct graph *graph, struct node *node, qrt_error *error) {
    const struct affine_attributes *affine = node->attributes;
    if (!qrt_infer_elementwise(graph, node, error))
        return false;
    const struct value *input = node->inputs[0];
    if (affine->count == 1)
        return true;
    if (!qrt_infer_axis(input, affine->axis, error))
        return false;
    if (qrt_value_dim(graph, input, affine->axis) != affine->count)
        return qrt_fail(error, "there are %" PRId64 " scales for axis %d of %s", affine->count,
                        affine->axis, qrt_shape_name(graph, &input->shape));
    return true;
}

static void evaluate_affine(const struct evaluation *evaluation) {
    const struct affine_attributes *affine = evaluation->node->attributes;
    struct axis_split split =
        qrt_split_at(&evaluation->inputs->shape, affine->count > 1 ? affine->axis : -1);
    const float *input = evaluation->inputs->data;
    float *output = evaluation->outputs->data;
    for (int64_t outer = 0, i = 0; outer < split.outer; outer++)
        for (int64_t c = 0; c < split.size; c++)
            for (int64_t inner = 0; inner < split.inner; inner++, i++)
                output[i] = input[i] * affine->scales[c] + affine->shifts[c];
}

static void permute_affine(void *attributes, const struct permutation *order, int rank) {
    (void)rank;
    struct affine_attributes *affine = attributes;
    if (affine->count > 1)
        affine->axis = order->axes[affine->axis];
}

static bool is_along_channels(const struct graph *graph, const struct node *node) {
    (void)graph;
    const struct affine_attributes *affine = node->attributes;
    return affine->count == 1 || affine->axis == node->inputs[0]->shape.rank - 1;
}

static unsigned affine_parts(const struct graph *graph, const struct node *node) {
    return TAKES_CLAMP | (is_along_channels(graph, node) ? READS_EITHER | WRITES_EITHER : 0);
}

static bool lower_affine(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    return transfer(lowering, node->attributes, node->epilogue.clamp);
}

const struct op qrt_op_affine = {
    .name = "affine",
    .attributes_bytes = sizeof(struct affine_attributes),
    .rule = RULE_RESCALES,
    .infer = infer_affine,
    .evaluate = evaluate_affine,
    .lower = lower_affine,
    .permute = permute_affine,
    .takes_channel_scales = is_along_channels,
    .epilogue_parts = affine_parts,
};

static bool infer_clamp(struct graph *graph, struct node *node, qrt_error *error) {
    return qrt_expect_clamp(*(const struct clamp *)node->attributes, QRT_F32, error) &&
           qrt_infer_elementwise(graph, node, error);
}

static float clamp_scalar(const struct node *node, float x) {
    return clamp_float(x, *(const struct clamp *)node->attributes);
}

static void evaluate_clamp(const struct evaluation *evaluation) {
    struct clamp clamp = *(const struct clamp *)evaluation->node->attributes;
    const float *input = evaluation->inputs->data;
    float *output = evaluation->outputs->data;
    for (int64_t i = 0, count = qrt_array_elements(evaluation->inputs); i < count; i++)
        output[i] = clamp_float(input[i], clamp);
}

static unsigned either_storage(const struct graph *graph, const struct node *node) {
    (void)graph, (void)node;
    return READS_EITHER | WRITES_EITHER;
}

static bool lower_clamp(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    return transfer(lowering, NULL, *(const struct clamp *)node->attributes);
}

const struct op qrt_op_clamp = {
    .name = "clamp",
    .attributes_bytes = sizeof(struct clamp),
    .rule = RULE_RESCALES,
    .infer = infer_clamp,
    .evaluate = evaluate_clamp,
    .lower = lower_clamp,
    .scalar = clamp_scalar,
    .permute = qrt_permute_nothing,
    .takes_channel_scales = qrt_always,
    .epilogue_parts = either_storage,
};

/* The output is f32 until the quantizer says otherwise. */
static bool infer_convert(struct graph *graph, struct node *node, qrt_error *error) {
    bool plain_bytes = node->input_count == 1 && node->inputs[0]->type == QRT_U8;
    if (!plain_bytes && !qrt_infer_inputs(graph, node, 1, -1, error))
        return false;
    node->outputs[0]->type = QRT_F32;
    node->outputs[0]->shape = node->inputs[0]->shape;
    return true;
}

static void evaluate_convert(const struct evaluation *evaluation) {
    const struct array *input = evaluation->inputs;
    float *output = evaluation->outputs->data;
    for (int64_t i = 0, count = qrt_array_elements(input); i < count; i++)
        output[i] = input->type == QRT_U8 ? (float)((const uint8_t *)input->data)[i]
                                          : ((const float *)input->data)[i];
}

static bool lower_convert(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)node, (void)error;
    return transfer(lowering, NULL, NO_CLAMP);
}

const struct op qrt_op_convert = {
    .name = "convert",
    .rule = RULE_CONVERTS,
    .infer = infer_convert,
    .evaluate = evaluate_convert,
    .lower = lower_convert,
    .permute = qrt_permute_nothing,
    .takes_channel_scales = qrt_always,
    .epilogue_parts = either_storage,
};

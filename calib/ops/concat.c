/* Concatenation. An input that shares the output's grid is written in place, and costs no step. */
#include "calib/ops/common.h"
#include "calib/pack/transfer.h"

static bool infer(struct graph *graph, struct node *node, qrt_error *error) {
    int along = ((const struct axis_attributes *)node->attributes)->axis;
    if (node->input_count < 1)
        return qrt_fail(error, "concat has no inputs");
    const struct value *first = node->inputs[0];
    if (!qrt_infer_axis(first, along, error))
        return false;
    struct shape shape = first->shape;
    for (int i = 1; i < node->input_count; i++) {
        const struct value *part = node->inputs[i];
        bool fits = part->type == first->type && part->shape.rank == shape.rank;
        for (int axis = 0; fits && axis < shape.rank; axis++)
            fits = axis == along ||
                   qrt_dims_may_match(graph->dims, part->shape.dims[axis], shape.dims[axis]);
        if (!fits)
            return qrt_fail(error, "cannot join %s %s and %s %s along axis %d",
                            qrt_type_name(first->type), qrt_shape_name(graph, &first->shape),
                            qrt_type_name(part->type), qrt_shape_name(graph, &part->shape), along);
        shape.dims[along] = qrt_dim_add(graph->dims, shape.dims[along], part->shape.dims[along]);
    }
    return qrt_infer_output(node, &shape);
}

static bool accepts(const struct node *node, const int64_t *dims) {
    int along = ((const struct axis_attributes *)node->attributes)->axis;
    const struct shape *whole = &node->outputs[0]->shape;
    for (int i = 0; i < node->input_count; i++)
        for (int axis = 0; axis < whole->rank; axis++)
            if (axis != along && dims[node->inputs[i]->shape.dims[axis]] != dims[whole->dims[axis]])
                return false;
    return true;
}

static void evaluate(const struct evaluation *evaluation) {
    int along = ((const struct axis_attributes *)evaluation->node->attributes)->axis;
    const struct tensor whole = qrt_array_tensor(evaluation->outputs);
    struct tensor target = whole;
    for (int i = 0; i < evaluation->node->input_count; i++) {
        const struct tensor part = qrt_array_tensor(&evaluation->inputs[i]);
        target.shape[along] = part.shape[along];
        qrt_tensor_copy(&target, &part);
        target.data = (char *)target.data +
                      part.shape[along] * whole.strides[along] * qrt_type_bytes(whole.type);
    }
}

/* Where an input goes in the output, and the output's grids there. */
struct slot {
    dim_id origin[QRT_MAX_RANK];
    struct shape shape;
    const struct quantization *quantization;
};

/* Moves `slot`, which starts out zeroed, on to input number `index`. */
static void next_slot(struct lowering *lowering, const struct node *node, int index,
                      struct slot *slot) {
    int along = ((const struct axis_attributes *)node->attributes)->axis;
    const struct value *whole = node->outputs[0];
    slot->origin[along] = qrt_dim_add(lowering->dims, slot->origin[along], slot->shape.dims[along]);
    slot->shape = whole->shape;
    slot->shape.dims[along] = node->inputs[index]->shape.dims[along];
    int last = whole->shape.rank - 1;
    slot->quantization =
        qrt_quantization_part(lowering->graph->region, whole->quantization,
                              qrt_dim_value(lowering->dims, slot->origin[last]),
                              qrt_dim_value(lowering->dims, slot->shape.dims[last]));
}

static void place(struct lowering *lowering, const struct node *node) {
    struct slot slot = {0};
    for (int i = 0; i < node->input_count; i++) {
        const struct value *part = node->inputs[i];
        next_slot(lowering, node, i, &slot);
        if (qrt_shapes_equal(&part->shape, &slot.shape) &&
            qrt_quantizations_equal(part->quantization, slot.quantization))
            qrt_wish_inside(lowering, part, node->outputs[0], slot.origin);
    }
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    struct view whole = qrt_write(lowering, node->outputs[0]);
    struct slot slot = {0};
    for (int i = 0; i < node->input_count; i++) {
        next_slot(lowering, node, i, &slot);
        struct view target = qrt_view_window(lowering->dims, whole, slot.origin, &slot.shape);
        if (!qrt_lies_at(lowering, node->inputs[i], &target))
            qrt_emit_transfer(lowering, read_operand(lowering, node->inputs[i]), NULL, NO_CLAMP,
                              (struct operand){target, slot.quantization});
    }
    return true;
}

static bool has_fixed_channels(const struct graph *graph, const struct node *node) {
    return qrt_value_dim(graph, node->outputs[0], -1) > 0;
}

const struct op qrt_op_concat = {
    .name = "concat",
    .attributes_bytes = sizeof(struct axis_attributes),
    .rule = RULE_JOINS,
    .infer = infer,
    .evaluate = evaluate,
    .lower = lower,
    .accepts = accepts,
    .permute = qrt_permute_axis,
    .takes_channel_scales = has_fixed_channels,
    .place = place,
};

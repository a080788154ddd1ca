/* The ops whose output is another view of their input: reshape, transpose, slice and expand. */
#include "calib/ops/common.h"
#include "calib/pack/lowering.h"

#include <inttypes.h>
#include <string.h>

static dim_id element_count(struct dim_table *dims, const struct shape *shape) {
    return qrt_dim_product(dims, shape->dims, shape->rank);
}

/* Counts that vary may be equal for some inputs only. Binding checks those. */
static bool infer_reshape(struct graph *graph, struct node *node, qrt_error *error) {
    const struct shape *shape = node->attributes;
    const struct shape *input = &node->inputs[0]->shape;
    struct dim_range before = qrt_dim_bounds(graph->dims, element_count(graph->dims, input));
    struct dim_range after = qrt_dim_bounds(graph->dims, element_count(graph->dims, shape));
    if (before.max < after.min || after.max < before.min)
        return qrt_fail(error, "cannot reshape %s to %s", qrt_shape_name(graph, input),
                        qrt_shape_name(graph, shape));
    return qrt_infer_output(node, shape);
}

static bool accepts_reshape(const struct node *node, const int64_t *dims) {
    qrt_shape input = qrt_shape_evaluate(&node->inputs[0]->shape, dims);
    qrt_shape output = qrt_shape_evaluate(&node->outputs[0]->shape, dims);
    return qrt_tensor_bytes(QRT_U8, &input) == qrt_tensor_bytes(QRT_U8, &output);
}

static void evaluate_reshape(const struct evaluation *evaluation) {
    const struct array *input = evaluation->inputs;
    memmove(evaluation->outputs->data, input->data, qrt_tensor_bytes(input->type, &input->shape));
}

static bool keeps_channel_count(const struct graph *graph, const struct node *node) {
    int64_t channels = qrt_value_dim(graph, node->inputs[0], -1);
    return channels > 0 && channels == qrt_value_dim(graph, node->outputs[0], -1);
}

/* So a detector's heads write straight into the concat that joins them. */
static void place_reshape(struct lowering *lowering, const struct node *node) {
    const struct value *input = node->inputs[0], *output = node->outputs[0];
    if (input->use_count == 1 && input->producer && input->producer->op->rule == RULE_WEIGHTED &&
        element_count(lowering->dims, &input->shape) ==
            element_count(lowering->dims, &output->shape))
        qrt_wish_reshaped(lowering, input, output);
}

static bool lower_reshape(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    if (qrt_lies_reshaped(lowering, node->inputs[0]))
        return true;
    struct view input = qrt_read(lowering, node->inputs[0]);
    struct shape before = {1, {element_count(lowering->dims, &input.shape)}};
    struct shape after = {1, {element_count(lowering->dims, node->attributes)}};
    if (!qrt_shapes_equal(&before, &after)) {
        /* A view would take a wrong count silently, and a copy refuses it. */
        struct view checked = qrt_writer_temporary(lowering->writer, input.type, after);
        EMIT(lowering, STEP_COPY, NULL, checked, qrt_as_shape(lowering, input, &before));
        input = checked;
    }
    qrt_alias(lowering, node->outputs[0], qrt_as_shape(lowering, input, node->attributes));
    return true;
}

const struct op qrt_op_reshape = {
    .name = "reshape",
    .attributes_bytes = sizeof(struct shape),
    .rule = RULE_KEEPS,
    .infer = infer_reshape,
    .evaluate = evaluate_reshape,
    .lower = lower_reshape,
    .accepts = accepts_reshape,
    .takes_channel_scales = keeps_channel_count,
    .place = place_reshape,
};

static bool infer_transpose(struct graph *graph, struct node *node, qrt_error *error) {
    const struct permutation *order = node->attributes;
    const struct shape *input = &node->inputs[0]->shape;
    struct shape shape = {.rank = input->rank};
    bool seen[QRT_MAX_RANK] = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        int source = order->axes[axis];
        if (source < 0 || source >= shape.rank || seen[source])
            return qrt_fail(error, "axis %d is repeated or out of range in a transpose of %s",
                            source, qrt_shape_name(graph, input));
        seen[source] = true;
        shape.dims[axis] = input->dims[source];
    }
    return qrt_infer_output(node, &shape);
}

static void evaluate_transpose(const struct evaluation *evaluation) {
    const struct permutation *order = evaluation->node->attributes;
    const struct tensor input = qrt_array_tensor(evaluation->inputs);
    const struct tensor output = qrt_array_tensor(evaluation->outputs);
    struct tensor source = input;
    for (int axis = 0; axis < input.rank; axis++)
        source.strides[axis] = input.strides[order->axes[axis]];
    qrt_tensor_copy(&output, &source);
}

static bool transpose_keeps_channels(const struct graph *graph, const struct node *node) {
    (void)graph;
    int last = node->inputs[0]->shape.rank - 1;
    return last >= 0 && ((const struct permutation *)node->attributes)->axes[last] == last;
}

static bool lower_transpose(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    struct view input = qrt_read(lowering, node->inputs[0]);
    qrt_alias(lowering, node->outputs[0], qrt_view_transpose(input, node->attributes));
    return true;
}

const struct op qrt_op_transpose = {
    .name = "transpose",
    .attributes_bytes = sizeof(struct permutation),
    .rule = RULE_KEEPS,
    .infer = infer_transpose,
    .evaluate = evaluate_transpose,
    .lower = lower_transpose,
    .takes_channel_scales = transpose_keeps_channels,
};

static bool infer_slice(struct graph *graph, struct node *node, qrt_error *error) {
    const struct slice_attributes *slice = node->attributes;
    struct dim_table *dims = graph->dims;
    struct shape shape = node->inputs[0]->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        dim_id steps = qrt_dim_subtract(dims, slice->size[axis], DIM_ONE);
        dim_id last = qrt_dim_add(dims, slice->start[axis],
                                  qrt_dim_multiply(dims, steps, qrt_dim(dims, slice->step[axis])));
        bool outside = qrt_dim_bounds(dims, slice->start[axis]).max < 0 ||
                       qrt_dim_bounds(dims, qrt_dim_subtract(dims, shape.dims[axis], last)).max < 1;
        if (slice->step[axis] < 1 || (outside && slice->size[axis] != DIM_ZERO))
            return qrt_fail(
                error, "%s elements from %s, %" PRId64 " apart, do not fit axis %d of %s",
                qrt_dim_text(dims, slice->size[axis]), qrt_dim_text(dims, slice->start[axis]),
                slice->step[axis], axis, qrt_shape_name(graph, &node->inputs[0]->shape));
        shape.dims[axis] = slice->size[axis];
    }
    return qrt_infer_output(node, &shape);
}

static bool accepts_slice(const struct node *node, const int64_t *dims) {
    const struct slice_attributes *slice = node->attributes;
    const struct shape *input = &node->inputs[0]->shape;
    for (int axis = 0; axis < input->rank; axis++) {
        int64_t start = dims[slice->start[axis]], size = dims[slice->size[axis]];
        if (size > 0 &&
            (start < 0 || start + (size - 1) * slice->step[axis] >= dims[input->dims[axis]]))
            return false;
    }
    return true;
}

static void evaluate_slice(const struct evaluation *evaluation) {
    const struct slice_attributes *slice = evaluation->node->attributes;
    const struct tensor output = qrt_array_tensor(evaluation->outputs);
    struct tensor source = qrt_array_tensor(evaluation->inputs);
    if (qrt_tensor_elements(&output) == 0)
        return;
    for (int axis = 0; axis < source.rank; axis++) {
        int64_t skipped = evaluation->dims[slice->start[axis]] * source.strides[axis];
        source.data = (char *)source.data + skipped * qrt_type_bytes(source.type);
        source.strides[axis] *= output.shape[axis] > 1 ? slice->step[axis] : 1;
    }
    qrt_tensor_copy(&output, &source);
}

static void permute_slice(void *attributes, const struct permutation *order, int rank) {
    struct slice_attributes *slice = attributes;
    qrt_permute_items(slice->start, sizeof *slice->start, order, rank);
    qrt_permute_items(slice->size, sizeof *slice->size, order, rank);
    qrt_permute_items(slice->step, sizeof *slice->step, order, rank);
}

static bool lower_slice(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct slice_attributes *slice = node->attributes;
    struct dim_table *dims = lowering->dims;
    struct view view = qrt_view_window(dims, qrt_read(lowering, node->inputs[0]), slice->start,
                                       &node->outputs[0]->shape);
    for (int axis = 0; axis < view.shape.rank; axis++)
        if (view.shape.dims[axis] != DIM_ONE)
            view.strides[axis] =
                qrt_dim_multiply(dims, view.strides[axis], qrt_dim(dims, slice->step[axis]));
    qrt_alias(lowering, node->outputs[0], view);
    return true;
}

const struct op qrt_op_slice = {
    .name = "slice",
    .attributes_bytes = sizeof(struct slice_attributes),
    .rule = RULE_KEEPS,
    .infer = infer_slice,
    .evaluate = evaluate_slice,
    .lower = lower_slice,
    .accepts = accepts_slice,
    .permute = permute_slice,
    .takes_channel_scales = keeps_channel_count,
};

static bool infer_expand(struct graph *graph, struct node *node, qrt_error *error) {
    (void)graph, (void)error;
    return qrt_infer_output(node, node->attributes);
}

static void evaluate_expand(const struct evaluation *evaluation) {
    const struct tensor output = qrt_array_tensor(evaluation->outputs);
    struct tensor source = qrt_array_tensor(evaluation->inputs);
    for (int axis = 0; axis < source.rank; axis++)
        source.strides[axis] *= source.shape[axis] != 1;
    qrt_tensor_copy(&output, &source);
}

static bool lower_expand(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    struct dim_table *dims = lowering->dims;
    const struct shape *shape = node->attributes;
    struct view view = qrt_read(lowering, node->inputs[0]);
    for (int axis = 0; axis < shape->rank; axis++) {
        dim_id size = view.shape.dims[axis];
        if (size != shape->dims[axis]) /* The stride is 0 whenever the size is 1. */
            view.strides[axis] = qrt_dim_multiply(
                dims, view.strides[axis],
                qrt_dim_clamp(dims, qrt_dim_subtract(dims, size, DIM_ONE), DIM_ZERO, DIM_ONE));
    }
    view.shape = *shape;
    qrt_alias(lowering, node->outputs[0], view);
    return true;
}

const struct op qrt_op_expand = {
    .name = "expand",
    .attributes_bytes = sizeof(struct shape),
    .rule = RULE_KEEPS,
    .infer = infer_expand,
    .evaluate = evaluate_expand,
    .lower = lower_expand,
    .takes_channel_scales = keeps_channel_count,
};

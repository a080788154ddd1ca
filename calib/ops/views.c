/* The ops whose output is another view of their input: reshape, transpose and slice. */
#include "calib/ops/common.h"
#include "calib/pack/lowering.h"

#include <inttypes.h>
#include <string.h>

static bool infer_reshape(struct graph *graph, struct node *node, qrt_error *error) {
    const struct shape *shape = node->attributes;
    const struct shape *input = &node->inputs[0]->shape;
    struct dim_table *dims = graph->dims;
    /* Equal products of symbols need not be one expression, but they have the same bounds. */
    struct dim_range before = qrt_dim_bounds(dims, qrt_dim_product(dims, input->dims, input->rank));
    struct dim_range after = qrt_dim_bounds(dims, qrt_dim_product(dims, shape->dims, shape->rank));
    if (before.min < after.min || before.max > after.max)
        return qrt_fail(error, "cannot reshape %s to %s", qrt_shape_name(graph, input),
                        qrt_shape_name(graph, shape));
    return qrt_infer_output(node, shape);
}

static void evaluate_reshape(const struct evaluation *evaluation) {
    int64_t count =
        min_i64(qrt_array_elements(evaluation->inputs), qrt_array_elements(evaluation->outputs));
    memmove(evaluation->outputs->data, evaluation->inputs->data,
            (size_t)(count * qrt_type_bytes(evaluation->inputs->type)));
}

static bool keeps_channel_count(const struct graph *graph, const struct node *node) {
    int64_t channels = qrt_value_dim(graph, node->inputs[0], -1);
    return channels > 0 && channels == qrt_value_dim(graph, node->outputs[0], -1);
}

static bool lower_reshape(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    struct view input = qrt_read(lowering, node->inputs[0]);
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
    .takes_channel_scales = keeps_channel_count,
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
    .permute = permute_slice,
    .takes_channel_scales = keeps_channel_count,
};

#include "calib/ops/common.h"

#include "calib/ops/build.h"
#include "runtime/steps/step.h"

#include <inttypes.h>
#include <string.h>

bool qrt_infer_real(const struct value *value, qrt_error *error) {
    if (value->type != QRT_F32 && !value->quantization)
        return qrt_fail(error, "'%s' should be f32, but is %s", value->name,
                        qrt_type_name(value->type));
    return true;
}

bool qrt_infer_inputs(const struct graph *graph, const struct node *node, int count, int rank,
                      qrt_error *error) {
    if (node->input_count != count)
        return qrt_fail(error, "%s takes %d inputs, but has %d", node->op->name, count,
                        node->input_count);
    const struct value *input = node->inputs[0];
    if (rank >= 0 && input->shape.rank != rank)
        return qrt_fail(error, "'%s' should have rank %d, but is %s", input->name, rank,
                        qrt_shape_name(graph, &input->shape));
    return qrt_infer_real(input, error);
}

bool qrt_infer_weights(const struct graph *graph, const struct node *node, int rank,
                       qrt_error *error) {
    const struct value *weights = node->inputs[WEIGHTED_WEIGHTS];
    const struct value *bias = node->inputs[WEIGHTED_BIAS];
    if (!weights->data || !bias->data)
        return qrt_fail(error, "'%s' should be a constant, but is computed while running",
                        weights->data ? bias->name : weights->name);
    struct array array = qrt_value_array(graph, weights);
    if (weights->shape.rank != rank || qrt_array_elements(&array) == 0)
        return qrt_fail(error, "the weights should have rank %d and not be empty, but are %s", rank,
                        qrt_shape_name(graph, &weights->shape));
    if (bias->shape.rank != 1 || bias->shape.dims[0] != weights->shape.dims[0])
        return qrt_fail(error, "the bias should have %" PRId64 " elements, but is %s",
                        array.shape.dims[0], qrt_shape_name(graph, &bias->shape));
    return qrt_infer_real(weights, error) && qrt_infer_real(bias, error);
}

bool qrt_infer_axis(const struct value *value, int axis, qrt_error *error) {
    if (axis < 0 || axis >= value->shape.rank)
        return qrt_fail(error, "'%s' has rank %d, and no axis %d", value->name, value->shape.rank,
                        axis);
    return true;
}

bool qrt_infer_broadcast(const struct graph *graph, struct shape *shape, const struct shape *other,
                         qrt_error *error) {
    const struct shape first = *shape;
    bool fits = first.rank == other->rank;
    for (int axis = 0; fits && axis < first.rank; axis++) {
        dim_id a = first.dims[axis], b = other->dims[axis];
        fits = a == DIM_ONE || b == DIM_ONE || qrt_dims_may_match(graph->dims, a, b);
        shape->dims[axis] = a == DIM_ONE ? b : a;
    }
    return fits || qrt_fail(error, "%s and %s do not broadcast together",
                            qrt_shape_name(graph, &first), qrt_shape_name(graph, other));
}

bool qrt_infer_output(struct node *node, const struct shape *shape) {
    node->outputs[0]->type = node->inputs[0]->type;
    node->outputs[0]->shape = *shape;
    return true;
}

bool qrt_infer_elementwise(struct graph *graph, struct node *node, qrt_error *error) {
    return qrt_infer_inputs(graph, node, 1, -1, error) &&
           qrt_infer_output(node, &node->inputs[0]->shape);
}

/* Where that depends on an open size, its formulas hide that it gives ceil(size / stride). */
static bool is_same_padding(struct graph *graph, const struct value *image,
                            const struct window *window, const struct padding *padding, int axis) {
    dim_id before = padding->before[axis], after = padding->after[axis];
    if (qrt_dim_is_constant(graph->dims, before) && qrt_dim_is_constant(graph->dims, after))
        return false;
    struct padding same = qrt_same_padding(graph, image, window, false);
    return (before == same.before[axis] && after == same.after[axis]) ||
           (before == same.after[axis] && after == same.before[axis]);
}

bool qrt_infer_windows(struct graph *graph, const struct window *window,
                       const struct padding *padding, bool ceil_mode, struct shape *image,
                       qrt_error *error) {
    struct dim_table *dims = graph->dims;
    const struct value input = {.shape = *image};
    if (!qrt_expect_window(window, error))
        return false;
    for (int axis = 0; axis < 2; axis++) {
        if (qrt_dim_bounds(dims, padding->before[axis]).max < 0 ||
            qrt_dim_bounds(dims, padding->after[axis]).max < 0)
            return qrt_fail(error, "the padding should not be negative");
        int64_t extent = qrt_window_reach(window, axis);
        int64_t stride = window->stride[axis];
        dim_id end = qrt_dim_add(dims, image->dims[1 + axis], padding->before[axis]);
        dim_id padded = qrt_dim_add(dims, end, padding->after[axis]);
        dim_id reach = qrt_dim(dims, stride - extent + (ceil_mode ? stride - 1 : 0));
        dim_id count =
            qrt_dim_divide(dims, qrt_dim_add(dims, padded, reach), qrt_dim(dims, stride));
        if (ceil_mode) {
            dim_id starts = qrt_dim_add(dims, end, qrt_dim(dims, stride - 1));
            count = qrt_dim_min(dims, count, qrt_dim_divide(dims, starts, qrt_dim(dims, stride)));
        }
        if (!ceil_mode && is_same_padding(graph, &input, window, padding, axis))
            count = qrt_dim_divide(
                dims, qrt_dim_add(dims, input.shape.dims[1 + axis], qrt_dim(dims, stride - 1)),
                qrt_dim(dims, stride));
        if (qrt_dim_bounds(dims, count).max < 1)
            return qrt_fail(error, "a window of %" PRId64 " does not fit in a padded %s of %s",
                            extent, axis ? "width" : "height", qrt_dim_text(dims, padded));
        image->dims[1 + axis] = count;
    }
    return true;
}

struct tensor qrt_array_tensor(const struct array *array) {
    struct tensor tensor = {
        .data = array->data, .type = array->type, .rank = (int)array->shape.rank};
    int64_t stride = 1;
    for (int axis = tensor.rank - 1; axis >= 0; axis--) {
        tensor.shape[axis] = array->shape.dims[axis];
        tensor.strides[axis] = stride;
        stride *= tensor.shape[axis];
    }
    return tensor;
}

static void copy_from_axis(const struct tensor *to, const struct tensor *from, int axis,
                           char *target, const char *source) {
    int64_t size = qrt_type_bytes(to->type);
    int64_t count = axis < to->rank ? to->shape[axis] : 1;
    bool last = axis >= to->rank - 1;
    if (last && (count == 1 || (to->strides[axis] == 1 && from->strides[axis] == 1))) {
        memcpy(target, source, (size_t)(count * size));
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        char *next_target = target + i * to->strides[axis] * size;
        const char *next_source = source + i * from->strides[axis] * size;
        if (last && size == sizeof(float))
            memcpy(next_target, next_source, sizeof(float));
        else
            copy_from_axis(to, from, axis + 1, next_target, next_source);
    }
}

void qrt_tensor_copy(const struct tensor *to, const struct tensor *from) {
    if (qrt_tensor_elements(to) > 0)
        copy_from_axis(to, from, 0, to->data, from->data);
}

void qrt_evaluate_pixels(const struct evaluation *evaluation,
                         void (*compute)(const struct evaluation *evaluation, int64_t batch,
                                         const int64_t position[2], float *pixel)) {
    const struct array *output = evaluation->outputs;
    for (int64_t batch = 0; batch < output->shape.dims[0]; batch++)
        for (int64_t y = 0; y < output->shape.dims[1]; y++)
            for (int64_t x = 0; x < output->shape.dims[2]; x++)
                compute(evaluation, batch, (int64_t[]){y, x}, array_pixel(output, batch, y, x));
}

struct axis_split qrt_split_at(const qrt_shape *shape, int axis) {
    struct axis_split split = {1, 1, 1};
    for (int i = 0; i < (int)shape->rank; i++)
        *(i < axis ? &split.outer : i == axis ? &split.size : &split.inner) *= shape->dims[i];
    return split;
}

bool qrt_always(const struct graph *graph, const struct node *node) {
    (void)graph, (void)node;
    return true;
}

void qrt_permute_nothing(void *attributes, const struct permutation *order, int rank) {
    (void)attributes, (void)order, (void)rank;
}

void qrt_permute_axis(void *attributes, const struct permutation *order, int rank) {
    (void)rank;
    struct axis_attributes *along = attributes;
    along->axis = order->axes[along->axis];
}

void qrt_permute_items(void *items, size_t size, const struct permutation *order, int rank) {
    int64_t old[QRT_MAX_RANK];
    memcpy(old, items, (size_t)rank * size);
    for (int axis = 0; axis < rank; axis++)
        memcpy((char *)items + (size_t)order->axes[axis] * size, (char *)old + (size_t)axis * size,
               size);
}

bool qrt_evaluate_node(const struct evaluation *evaluation, struct region *scratch,
                       qrt_error *error) {
    const struct node *node = evaluation->node;
    if (node->op->attempt)
        return node->op->attempt(evaluation, scratch, error) ||
               qrt_with_context(error, "node '%s'", node->name);
    node->op->evaluate(evaluation);
    return true;
}

int64_t qrt_node_macs(const struct graph *graph, const struct node *node, const int64_t *dims) {
    if (!node->op->weight_layout)
        return 0;
    struct weight_layout layout = node->op->weight_layout(graph, node);
    const struct value *sums =
        node->op->rule == RULE_RECURRENT ? node->inputs[0] : node->outputs[0];
    struct array output = {.shape = qrt_shape_evaluate(&sums->shape, dims)};
    return qrt_array_elements(&output) * layout.taps * layout.depth;
}

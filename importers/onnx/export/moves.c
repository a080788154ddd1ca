/* The ops that move data, and those that stand for sizes. */
#include "importers/onnx/export/writer.h"

#include <string.h>

static struct held write_transpose(struct onnx_writer *writer, const struct node *node) {
    const struct permutation *axes = node->attributes;
    struct held x = qrt_onnx_find(writer, node->inputs[0]);
    for (int axis = 0; axis < node->inputs[0]->shape.rank; axis++)
        x.order.axes[axis] = qrt_onnx_place(*axes, x.order.axes[axis]);
    return x;
}

/* Reshape. Axes of size 1 may lie anywhere, so only the order of the long ones counts. */

struct long_axes {
    int count;
    dim_id sizes[QRT_MAX_RANK];
    int held[QRT_MAX_RANK]; /* Which of them comes first, second, ... */
};

static struct long_axes long_axes_of(const struct shape *shape, struct permutation order) {
    struct long_axes axes = {0};
    int numbers[QRT_MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++) {
        numbers[axis] = axes.count;
        if (shape->dims[axis] != DIM_ONE)
            axes.sizes[axes.count++] = shape->dims[axis];
    }
    for (int place = 0, next = 0; place < shape->rank; place++)
        if (shape->dims[order.axes[place]] != DIM_ONE)
            axes.held[next++] = numbers[order.axes[place]];
    return axes;
}

static bool lie_alike(struct long_axes a, struct long_axes b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

static struct held write_reshape(struct onnx_writer *writer, const struct node *node) {
    const struct value *input = node->inputs[0];
    const struct shape *shape = &node->outputs[0]->shape;
    struct held x = qrt_onnx_find(writer, input);
    struct long_axes axes = long_axes_of(&input->shape, x.order);
    /* As between a 1-D convolution and its channels-first neighbours. */
    struct permutation order = shape->rank == 4 ? CHANNELS_FIRST : (struct permutation){{0, 2, 1}};
    bool in_order = lie_alike(axes, long_axes_of(&input->shape, IN_ORDER));
    if (shape->rank < 3 || shape->rank > 4 || (in_order && shape->rank == 3) ||
        !lie_alike(axes, long_axes_of(shape, order))) {
        order = IN_ORDER;
        if (!in_order)
            x = (struct held){qrt_onnx_read(writer, input, IN_ORDER), IN_ORDER, NULL};
    }
    struct shape from = qrt_onnx_held_shape(&input->shape, x.order);
    return (struct held){
        qrt_onnx_emit_reshape(writer, x.name, &from, qrt_onnx_held_shape(shape, order)), order,
        NULL};
}

static struct held write_slice(struct onnx_writer *writer, const struct node *node) {
    const struct slice_attributes *slice = node->attributes;
    const struct shape *shape = &node->inputs[0]->shape;
    struct dim_table *dims = writer->graph->dims;
    struct held x = qrt_onnx_find(writer, node->inputs[0]);
    dim_id starts[QRT_MAX_RANK], ends[QRT_MAX_RANK];
    int64_t axes[QRT_MAX_RANK], steps[QRT_MAX_RANK];
    size_t count = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (slice->start[axis] == DIM_ZERO && slice->size[axis] == shape->dims[axis])
            continue;
        dim_id span = qrt_dim_multiply(dims, slice->size[axis], qrt_dim(dims, slice->step[axis]));
        starts[count] = slice->start[axis];
        ends[count] = qrt_dim_add(dims, slice->start[axis], span);
        axes[count] = qrt_onnx_place(x.order, axis);
        steps[count++] = slice->step[axis];
    }
    if (count == 0)
        return x;
    const char *first = qrt_onnx_emit_dims(writer, starts, count);
    const char *end = qrt_onnx_emit_dims(writer, ends, count);
    const char *along = qrt_onnx_emit_integers(writer, axes, count);
    const char *y = OP(writer, "Slice", x.name, first, end, along,
                       qrt_onnx_emit_integers(writer, steps, count));
    return (struct held){y, x.order, NULL};
}

static struct held write_concat(struct onnx_writer *writer, const struct node *node) {
    struct permutation order = qrt_onnx_shared_order(writer, node);
    const char **parts = NEW(writer->region, const char *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        parts[i] = qrt_onnx_read(writer, node->inputs[i], order);
    const char *y = qrt_onnx_emit(writer, "Concat", parts, (size_t)node->input_count);
    int axis = ((const struct axis_attributes *)node->attributes)->axis;
    qrt_onnx_set_integer(writer, "axis", qrt_onnx_place(order, axis));
    return (struct held){y, order, NULL};
}

static struct held write_pad(struct onnx_writer *writer, const struct node *node) {
    const struct pad_attributes *pad = node->attributes;
    struct held x = qrt_onnx_find(writer, node->inputs[0]);
    int rank = node->inputs[0]->shape.rank;
    dim_id pads[2 * QRT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        pads[axis] = pad->before[x.order.axes[axis]];
        pads[rank + axis] = pad->after[x.order.axes[axis]];
    }
    const char *sizes = qrt_onnx_emit_dims(writer, pads, 2 * (size_t)rank);
    return (struct held){OP(writer, "Pad", x.name, sizes, REAL(writer, pad->value)), x.order, NULL};
}

static struct held write_expand(struct onnx_writer *writer, const struct node *node) {
    struct held x = qrt_onnx_find(writer, node->inputs[0]);
    struct shape shape = qrt_onnx_held_shape(&node->outputs[0]->shape, x.order);
    const char *sizes = qrt_onnx_emit_dims(writer, shape.dims, (size_t)shape.rank);
    return (struct held){OP(writer, "Expand", x.name, sizes), x.order, NULL};
}

static struct held write_count(struct onnx_writer *writer, const struct node *node) {
    return (struct held){qrt_onnx_emit_positions(writer, *(const dim_id *)node->attributes),
                         IN_ORDER, NULL};
}

static struct held write_measure(struct onnx_writer *writer, const struct node *node) {
    const struct value *count = node->inputs[0];
    const char *size =
        qrt_onnx_emit_cast(writer, qrt_onnx_find(writer, count).name, count->type, QRT_I64);
    uint32_t symbol = ((const struct set_symbol_params *)node->attributes)->symbol;
    writer->measured[symbol] = size;
    return (struct held){size, IN_ORDER, NULL};
}

const struct op_writer qrt_onnx_move_writers[] = {
    {&qrt_op_transpose, write_transpose, NULL},
    {&qrt_op_reshape, write_reshape, NULL},
    {&qrt_op_slice, write_slice, NULL},
    {&qrt_op_concat, write_concat, NULL},
    {&qrt_op_pad, write_pad, NULL},
    {&qrt_op_expand, write_expand, NULL},
    {&qrt_op_count, write_count, NULL},
    {&qrt_op_measure, write_measure, NULL},
    {&qrt_op_sizes, NULL, NULL},
    {0},
};

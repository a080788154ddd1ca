/* The ops that only move data. */
#include "importers/tensorflow/export/writer.h"

struct tf_output qrt_tf_emit_concat(struct tf_writer *writer, const struct tf_output *parts,
                                    size_t count, int axis) {
    if (count == 1)
        return parts[0];
    struct tf_output *inputs = NEW(writer->region, struct tf_output, count + 1);
    for (size_t i = 0; i < count; i++)
        inputs[i] = parts[i];
    inputs[count] = qrt_tf_emit_integer(writer, axis);
    struct tf_output whole = qrt_tf_emit(writer, "ConcatV2", inputs, count + 1);
    qrt_tf_set_integer(writer, "N", (int64_t)count);
    return whole;
}

struct tf_output qrt_tf_emit_gather(struct tf_writer *writer, struct tf_output x,
                                    struct tf_output indices, int axis) {
    struct tf_output y =
        TF_BARE(writer, "GatherV2", x.type, x, indices, qrt_tf_emit_integer(writer, axis));
    qrt_tf_set_type(writer, "Tparams", x.type);
    qrt_tf_set_type(writer, "Tindices", indices.type);
    qrt_tf_set_type(writer, "Taxis", TF_I32);
    return y;
}

struct tf_output qrt_tf_emit_pad(struct tf_writer *writer, struct tf_output x, int rank,
                                 const struct pad_attributes *pad) {
    dim_id pairs[2 * QRT_MAX_RANK];
    size_t count = 0;
    for (int axis = 0; axis < rank; axis++) {
        pairs[count++] = pad->before[axis];
        pairs[count++] = pad->after[axis];
    }
    struct tf_output paddings = TF_OP(writer, "Reshape", qrt_tf_emit_sizes(writer, pairs, count),
                                      qrt_tf_emit_integers(writer, TF_LIST(int, rank, 2)));
    return pad->value == 0
               ? TF_OP(writer, "Pad", x, paddings)
               : TF_OP(writer, "PadV2", x, paddings, qrt_tf_emit_real(writer, pad->value));
}

static struct tf_output write_pad(struct tf_writer *writer, const struct node *node) {
    return qrt_tf_emit_pad(writer, qrt_tf_read(writer, node, 0), node->inputs[0]->shape.rank,
                           node->attributes);
}

static struct tf_output write_concat(struct tf_writer *writer, const struct node *node) {
    struct tf_output *parts = NEW(writer->region, struct tf_output, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        parts[i] = qrt_tf_read(writer, node, i);
    return qrt_tf_emit_concat(writer, parts, (size_t)node->input_count,
                              ((const struct axis_attributes *)node->attributes)->axis);
}

static struct tf_output write_to_shape(struct tf_writer *writer, const struct node *node) {
    return TF_OP(writer, node->op == &qrt_op_expand ? "BroadcastTo" : "Reshape",
                 qrt_tf_read(writer, node, 0), qrt_tf_emit_shape(writer, &node->outputs[0]->shape));
}

static struct tf_output write_transpose(struct tf_writer *writer, const struct node *node) {
    const struct permutation *order = node->attributes;
    return TF_OP(writer, "Transpose", qrt_tf_read(writer, node, 0),
                 qrt_tf_emit_integers(writer, order->axes, (size_t)node->inputs[0]->shape.rank));
}

static struct tf_output write_slice(struct tf_writer *writer, const struct node *node) {
    const struct slice_attributes *slice = node->attributes;
    struct dim_table *dims = writer->graph->dims;
    size_t rank = (size_t)node->inputs[0]->shape.rank;
    dim_id ends[QRT_MAX_RANK], steps[QRT_MAX_RANK];
    bool strided = false;
    for (size_t axis = 0; axis < rank; axis++) {
        steps[axis] = qrt_dim(dims, slice->step[axis]);
        ends[axis] = qrt_dim_add(dims, slice->start[axis],
                                 qrt_dim_multiply(dims, slice->size[axis], steps[axis]));
        strided |= slice->step[axis] > 1;
    }
    struct tf_output x = qrt_tf_read(writer, node, 0);
    struct tf_output starts = qrt_tf_emit_sizes(writer, slice->start, rank);
    x = strided ? TF_OP(writer, "StridedSlice", x, starts, qrt_tf_emit_sizes(writer, ends, rank),
                        qrt_tf_emit_sizes(writer, steps, rank))
                : TF_OP(writer, "Slice", x, starts, qrt_tf_emit_sizes(writer, slice->size, rank));
    qrt_tf_set_type(writer, "Index", TF_I32);
    return x;
}

static struct tf_output write_count(struct tf_writer *writer, const struct node *node) {
    return qrt_tf_emit_cast(writer, qrt_tf_emit_positions(writer, node->outputs[0]->shape.dims[0]),
                            TF_I64);
}

const struct tf_op_writer qrt_tf_move_writers[] = {
    {&qrt_op_pad, write_pad, NULL},
    {&qrt_op_concat, write_concat, NULL},
    {&qrt_op_reshape, write_to_shape, NULL},
    {&qrt_op_expand, write_to_shape, NULL},
    {&qrt_op_transpose, write_transpose, NULL},
    {&qrt_op_slice, write_slice, NULL},
    {&qrt_op_sizes, qrt_tf_emit_formulas, NULL},
    {&qrt_op_count, write_count, NULL},
    {0},
};

/* Products, normalisations and attention. */
#include "calib/ops/transformer.h"
#include "importers/tensorflow/export/writer.h"
#include "runtime/steps/transformer.h"

static struct tf_output write_dense(struct tf_writer *writer, const struct node *node) {
    const struct shape *input = &node->inputs[WEIGHTED_INPUT]->shape;
    struct tf_output x = qrt_tf_read(writer, node, WEIGHTED_INPUT);
    if (input->rank != 2)
        x = TF_VIEW(writer, x, qrt_dim_product(writer->graph->dims, input->dims, input->rank - 1),
                    input->dims[input->rank - 1]);
    x = TF_OP(writer, "MatMul", x, qrt_tf_emit_weights(writer, node));
    qrt_tf_set_flag(writer, "transpose_b", true);
    x = TF_OP(writer, "BiasAdd", x, qrt_tf_read(writer, node, WEIGHTED_BIAS));
    return input->rank == 2
               ? x
               : TF_OP(writer, "Reshape", x, qrt_tf_emit_shape(writer, &node->outputs[0]->shape));
}

static struct tf_output write_matmul(struct tf_writer *writer, const struct node *node) {
    return TF_OP(writer, "BatchMatMulV2", qrt_tf_read(writer, node, 0),
                 qrt_tf_read(writer, node, 1));
}

static struct tf_output write_reduce(struct tf_writer *writer, const struct node *node) {
    static const char *const ops[] = {
        [REDUCE_SUM] = "Sum", [REDUCE_MEAN] = "Mean", [REDUCE_MAX] = "Max", [REDUCE_MIN] = "Min"};
    const struct reduce_attributes *reduce = node->attributes;
    int axes[QRT_MAX_RANK] = {0};
    size_t count = 0;
    for (int axis = 0; axis < node->inputs[0]->shape.rank; axis++)
        if (reduce->axes[axis])
            axes[count++] = axis;
    return qrt_tf_emit_reduce(writer, ops[reduce->function], qrt_tf_read(writer, node, 0), axes,
                              count);
}

/* TensorFlow's works along the last axis. */
static struct tf_output write_softmax(struct tf_writer *writer, const struct node *node) {
    int own = ((const struct axis_attributes *)node->attributes)->axis;
    int last = node->inputs[0]->shape.rank - 1, exchange[QRT_MAX_RANK];
    struct tf_output x = qrt_tf_read(writer, node, 0);
    if (own == last)
        return TF_OP(writer, "Softmax", x);
    for (int axis = 0; axis <= last; axis++)
        exchange[axis] = axis == own ? last : axis == last ? own : axis;
    struct tf_output order = qrt_tf_emit_integers(writer, exchange, (size_t)last + 1);
    x = TF_OP(writer, "Softmax", TF_OP(writer, "Transpose", x, order));
    return TF_OP(writer, "Transpose", x, order);
}

static struct tf_output write_norm(struct tf_writer *writer, const struct node *node) {
    const struct norm_attributes *norm = node->attributes;
    int last = node->inputs[0]->shape.rank - 1;
    struct tf_output x = qrt_tf_read(writer, node, 0);
    if (norm->centered)
        x = TF_OP(writer, "Sub", x, qrt_tf_emit_reduce(writer, "Mean", x, &last, 1));
    struct tf_output variance =
        qrt_tf_emit_reduce(writer, "Mean", TF_OP(writer, "Square", x), &last, 1);
    x = TF_OP(writer, "RealDiv", x,
              TF_OP(writer, "Sqrt", TF_BY(writer, "AddV2", variance, norm->epsilon)));
    if (!norm->gains)
        return x;
    qrt_shape row = {1, {qrt_value_dim(writer->graph, node->inputs[0], last)}};
    x = TF_OP(writer, "Mul", x, qrt_tf_emit_reals(writer, norm->gains, row));
    return TF_OP(writer, "AddV2", x, qrt_tf_emit_reals(writer, norm->shifts, row));
}

/* Attention. */

/* An operand as [batch][heads][rows][depth], with each group repeated for its heads. */
static struct tf_output read_heads(struct tf_writer *writer, const struct node *node, int index) {
    const struct attention_attributes *attention = node->attributes;
    struct dim_table *dims = writer->graph->dims;
    const dim_id *size = node->inputs[index]->shape.dims;
    int64_t count = index == ATTENTION_QUERY ? attention->heads : attention->groups;
    struct tf_output x =
        TF_VIEW(writer, qrt_tf_read(writer, node, index), size[0], size[1], qrt_dim(dims, count),
                qrt_dim_divide(dims, size[2], qrt_dim(dims, count)));
    x = TF_TRANSPOSE(writer, x, 0, 2, 1, 3);
    if (count == attention->heads)
        return x;
    int *groups = NEW(writer->region, int, attention->heads);
    for (int64_t head = 0; head < attention->heads; head++)
        groups[head] = (int)(head * count / attention->heads);
    return qrt_tf_emit_gather(writer, x,
                              qrt_tf_emit_integers(writer, groups, (size_t)attention->heads), 1);
}

static struct tf_output hide_future(struct tf_writer *writer, const struct node *node,
                                    struct tf_output scores) {
    const struct attention_attributes *attention = node->attributes;
    dim_id rows = node->inputs[ATTENTION_QUERY]->shape.dims[1];
    struct tf_output latest = TF_VIEW(writer, qrt_tf_emit_positions(writer, rows), rows, DIM_ONE);
    latest = TF_OP(writer, "AddV2", latest, qrt_tf_emit_size(writer, attention->past));
    struct tf_output keys =
        qrt_tf_emit_positions(writer, node->inputs[ATTENTION_KEY]->shape.dims[1]);
    return qrt_tf_emit_select(writer, qrt_tf_emit_less(writer, latest, keys),
                              qrt_tf_emit_real(writer, -INFINITY), scores);
}

static struct tf_output write_attention(struct tf_writer *writer, const struct node *node) {
    const struct attention_attributes *attention = node->attributes;
    bool masked = node->input_count > ATTENTION_MASK;
    struct tf_output x = TF_OP(writer, "BatchMatMulV2", read_heads(writer, node, ATTENTION_QUERY),
                               read_heads(writer, node, ATTENTION_KEY));
    qrt_tf_set_flag(writer, "adj_y", true);
    x = TF_BY(writer, "Mul", x, attention->scale);
    if (masked)
        x = TF_OP(writer, "AddV2", x, qrt_tf_read(writer, node, ATTENTION_MASK));
    if (attention->causal)
        x = hide_future(writer, node, x);
    x = TF_OP(writer, "Softmax", x);
    if (masked || attention->causal) { /* A row that sees no key gives zeros. */
        struct tf_output blind = {TF_OP(writer, "IsNan", x).name, TF_BOOL};
        x = qrt_tf_emit_select(writer, blind, qrt_tf_emit_real(writer, 0), x);
    }
    x = TF_OP(writer, "BatchMatMulV2", x, read_heads(writer, node, ATTENTION_VALUE));
    return TF_OP(writer, "Reshape", TF_TRANSPOSE(writer, x, 0, 2, 1, 3),
                 qrt_tf_emit_shape(writer, &node->outputs[0]->shape));
}

const struct tf_op_writer qrt_tf_layer_writers[] = {
    {&qrt_op_dense, write_dense, NULL},
    {&qrt_op_matmul, write_matmul, NULL},
    {&qrt_op_reduce, write_reduce, NULL},
    {&qrt_op_softmax, write_softmax, NULL},
    {&qrt_op_norm, write_norm, NULL},
    {&qrt_op_attention, write_attention, NULL},
    {0},
};

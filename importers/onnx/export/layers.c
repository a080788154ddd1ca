/* Dense layers, products, norms and attention. */
#include "importers/onnx/export/writer.h"

#include "calib/ops/transformer.h"
#include "runtime/steps/transformer.h"

/* For an op along the last axis, which does not mind the order of the others. */
static struct permutation by_rows(struct onnx_writer *writer, const struct value *value) {
    struct permutation order = qrt_onnx_find(writer, value).order;
    int last = value->shape.rank - 1;
    return order.axes[last] == last ? order : IN_ORDER;
}

static struct held write_dense(struct onnx_writer *writer, const struct node *node) {
    if (qrt_onnx_joins_recurrent(node))
        return (struct held){0};
    struct permutation order = by_rows(writer, node->inputs[WEIGHTED_INPUT]);
    const char *x = qrt_onnx_layer_input(writer, node, order);
    if (node->outputs[0]->shape.rank == 2) {
        const char *weights = qrt_onnx_layer_weights(writer, node, IN_ORDER);
        x = OP(writer, "Gemm", x, weights, qrt_onnx_layer_bias(writer, node));
        qrt_onnx_set_integer(writer, "transB", 1);
    } else {
        x = OP(writer, "MatMul", x,
               qrt_onnx_layer_weights(writer, node, (struct permutation){{1, 0}}));
        x = OP(writer, "Add", x, qrt_onnx_read(writer, node->inputs[WEIGHTED_BIAS], IN_ORDER));
    }
    return (struct held){x, order, NULL};
}

static struct held write_matmul(struct onnx_writer *writer, const struct node *node) {
    const char *a = qrt_onnx_read(writer, node->inputs[0], IN_ORDER);
    const char *b = qrt_onnx_read(writer, node->inputs[1], IN_ORDER);
    return (struct held){OP(writer, "MatMul", a, b), IN_ORDER, NULL};
}

static struct held write_softmax(struct onnx_writer *writer, const struct node *node) {
    struct held x = qrt_onnx_find(writer, node->inputs[0]);
    const char *y = OP(writer, "Softmax", x.name);
    int axis = ((const struct axis_attributes *)node->attributes)->axis;
    qrt_onnx_set_integer(writer, "axis", qrt_onnx_place(x.order, axis));
    return (struct held){y, x.order, NULL};
}

static struct held write_reduce(struct onnx_writer *writer, const struct node *node) {
    static const char *const ops[] = {[REDUCE_SUM] = "ReduceSum",
                                      [REDUCE_MEAN] = "ReduceMean",
                                      [REDUCE_MAX] = "ReduceMax",
                                      [REDUCE_MIN] = "ReduceMin"};
    const struct reduce_attributes *reduce = node->attributes;
    struct held x = qrt_onnx_find(writer, node->inputs[0]);
    int rank = node->inputs[0]->shape.rank;
    int64_t axes[QRT_MAX_RANK];
    size_t count = 0;
    for (int axis = 0; axis < rank; axis++)
        if (reduce->axes[x.order.axes[axis]])
            axes[count++] = axis;
    if (count == 0)
        return x;
    bool pools = reduce->function == REDUCE_MEAN && rank == 4 && count == 2 && axes[0] == 2;
    const char *y = pools ? OP(writer, "GlobalAveragePool", x.name)
                          : OP(writer, ops[reduce->function], x.name,
                               qrt_onnx_emit_integers(writer, axes, count));
    return (struct held){y, x.order, NULL};
}

/* Norms. */

static const char *spell_norm(struct onnx_writer *writer, const char *x,
                              const struct norm_attributes *norm) {
    const char *last = INTEGERS(writer, -1);
    if (norm->centered)
        x = OP(writer, "Sub", x, OP(writer, "ReduceMean", x, last));
    const char *power = OP(writer, "ReduceMean", OP(writer, "Pow", x, REAL(writer, 2)), last);
    return OP(writer, "Div", x,
              OP(writer, "Sqrt", OP(writer, "Add", power, REAL(writer, norm->epsilon))));
}

static struct held write_norm(struct onnx_writer *writer, const struct node *node) {
    const struct norm_attributes *norm = node->attributes;
    struct permutation order = by_rows(writer, node->inputs[0]);
    const char *x = qrt_onnx_read(writer, node->inputs[0], order), *gains = NULL, *shifts = NULL;
    qrt_shape row = {1, {qrt_value_dim(writer->graph, node->inputs[0], -1)}};
    if (norm->gains) {
        gains =
            qrt_onnx_emit_array(writer, "gains", (struct array){QRT_F32, row, (void *)norm->gains});
        shifts = qrt_onnx_emit_array(writer, "shifts",
                                     (struct array){QRT_F32, row, (void *)norm->shifts});
    }
    if (!norm->centered || row.dims[0] < 1) {
        x = spell_norm(writer, x, norm);
        return (struct held){gains ? OP(writer, "Add", OP(writer, "Mul", x, gains), shifts) : x,
                             order, NULL};
    }
    if (!gains) {
        struct array ones = qrt_array_create(writer->region, QRT_F32, row);
        for (int64_t i = 0; i < row.dims[0]; i++)
            ((float *)ones.data)[i] = 1;
        gains = qrt_onnx_emit_array(writer, "gains", ones);
    }
    x = OP(writer, "LayerNormalization", x, gains, shifts);
    qrt_onnx_set_real(writer, "epsilon", norm->epsilon);
    return (struct held){x, order, NULL};
}

/* Attention. The product of queries and keys is in int8 where the plan's is; the rest is float. */

static const char *swap_axes(struct onnx_writer *writer, const char *x, bool rows_last) {
    x = OP(writer, "Transpose", x);
    qrt_onnx_set_integers(writer, "perm",
                          LIST(int64_t, 0, 2, rows_last ? 3 : 1, rows_last ? 1 : 3));
    return x;
}

/* As [batch][heads][rows][depth]; the keys with their last two axes exchanged. */
static const char *split_heads(struct onnx_writer *writer, const struct node *node, int operand) {
    const struct attention_attributes *attention = node->attributes;
    const struct value *value = node->inputs[operand];
    int64_t own = operand == ATTENTION_QUERY ? attention->heads : attention->groups;
    const char *x = qrt_onnx_read(writer, value, IN_ORDER);
    x = OP(writer, "Reshape", x,
           INTEGERS(writer, 0, 0, own, qrt_value_dim(writer->graph, value, -1) / own));
    x = swap_axes(writer, x, operand == ATTENTION_KEY);
    if (own < attention->heads) {
        int64_t *groups = NEW(writer->region, int64_t, attention->heads);
        for (int64_t head = 0; head < attention->heads; head++)
            groups[head] = head * own / attention->heads;
        x = OP(writer, "Gather", x,
               qrt_onnx_emit_integers(writer, groups, (size_t)attention->heads));
        qrt_onnx_set_integer(writer, "axis", 1);
    }
    return qrt_onnx_round(writer, (struct held){x, IN_ORDER, NULL}, value->quantization).name;
}

static const char *causal_mask(struct onnx_writer *writer, const struct node *node) {
    const struct attention_attributes *attention = node->attributes;
    const char *rows =
        qrt_onnx_emit_positions(writer, node->inputs[ATTENTION_QUERY]->shape.dims[1]);
    const char *keys = qrt_onnx_emit_positions(writer, node->inputs[ATTENTION_KEY]->shape.dims[1]);
    rows = OP(writer, "Add", rows, SIZES(writer, attention->past));
    const char *hidden =
        OP(writer, "Greater", keys, OP(writer, "Unsqueeze", rows, INTEGERS(writer, 1)));
    const char *zero = REAL(writer, 0);
    return OP(writer, "Where", hidden, REAL(writer, -INFINITY), zero);
}

static struct held write_attention(struct onnx_writer *writer, const struct node *node) {
    const struct attention_attributes *attention = node->attributes;
    bool masked = node->input_count > ATTENTION_MASK;
    const char *x = split_heads(writer, node, ATTENTION_QUERY);
    x = OP(writer, "MatMul", x, split_heads(writer, node, ATTENTION_KEY));
    x = OP(writer, "Mul", x, REAL(writer, attention->scale));
    if (masked)
        x = OP(writer, "Add", x, qrt_onnx_read(writer, node->inputs[ATTENTION_MASK], IN_ORDER));
    if (attention->causal)
        x = OP(writer, "Add", x, causal_mask(writer, node));
    x = OP(writer, "Softmax", x);
    if (masked ||
        (attention->causal && qrt_dim_bounds(writer->graph->dims, attention->past).min < 0)) {
        const char *all_hidden = OP(writer, "IsNaN", x);
        x = OP(writer, "Where", all_hidden, REAL(writer, 0), x);
    }
    x = swap_axes(writer, OP(writer, "MatMul", x, split_heads(writer, node, ATTENTION_VALUE)),
                  false);
    x = OP(writer, "Reshape", x,
           INTEGERS(writer, 0, 0, qrt_value_dim(writer->graph, node->outputs[0], -1)));
    return (struct held){x, IN_ORDER, NULL};
}

const struct op_writer qrt_onnx_layer_writers[] = {
    {&qrt_op_dense, write_dense, NULL},
    {&qrt_op_matmul, write_matmul, NULL},
    {&qrt_op_softmax, write_softmax, NULL},
    {&qrt_op_reduce, write_reduce, NULL},
    {&qrt_op_norm, write_norm, NULL},
    {&qrt_op_attention, write_attention, NULL},
    {0},
};

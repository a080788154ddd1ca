/* The general ops, which all work along the middle one of three axes. See runtime/steps/params.h.
 */
#include "importers/onnx/export/writer.h"

static struct held in_order(const char *name) {
    return (struct held){name, IN_ORDER, NULL};
}

static const char *along_middle(struct onnx_writer *writer, const char *output) {
    qrt_onnx_set_integer(writer, "axis", 1);
    return output;
}

/* Runtimes have few ops for elements of one byte. */
static qrt_type widened(qrt_type type) {
    return type == QRT_F32 || type == QRT_I64 ? type : QRT_I32;
}

static const char *read_widened(struct onnx_writer *writer, const struct value *value) {
    return qrt_onnx_emit_cast(writer, qrt_onnx_read(writer, value, IN_ORDER), value->type,
                              widened(value->type));
}

static const char *scan_obstacle(const struct graph *graph, const struct node *node) {
    (void)graph;
    const struct scan_params *scan = node->attributes;
    return scan->mode != SCAN_TOTAL && scan->function != COMPUTE_ADD
               ? "a running product, minimum or maximum"
               : NULL;
}

static struct held write_scan(struct onnx_writer *writer, const struct node *node) {
    static const char *const totals[] = {[COMPUTE_ADD] = "ReduceSum",
                                         [COMPUTE_MULTIPLY] = "ReduceProd",
                                         [COMPUTE_MIN] = "ReduceMin",
                                         [COMPUTE_MAX] = "ReduceMax"};
    const struct scan_params *scan = node->attributes;
    const char *x = read_widened(writer, node->inputs[0]);
    if (scan->mode == SCAN_TOTAL) {
        x = OP(writer, totals[scan->function], x, INTEGERS(writer, 1));
    } else {
        x = OP(writer, "CumSum", x, qrt_onnx_emit_scalar(writer, QRT_I64, 1));
        qrt_onnx_set_integer(writer, "exclusive", scan->mode == SCAN_EXCLUSIVE);
        qrt_onnx_set_integer(writer, "reverse", scan->reverse);
    }
    qrt_type type = node->outputs[0]->type;
    return in_order(qrt_onnx_emit_cast(writer, x, widened(type), type));
}

/* Gather and scatter. The table's indexed axes become one. */

static const char *read_table(struct onnx_writer *writer, const struct value *table) {
    const char *x = qrt_onnx_read(writer, table, IN_ORDER);
    const struct shape *shape = &table->shape;
    if (shape->rank == 3)
        return x;
    dim_id length = qrt_dim_product(writer->graph->dims, shape->dims + 1, shape->rank - 2);
    return qrt_onnx_emit_reshape(
        writer, x, shape,
        (struct shape){3, {shape->dims[0], length, shape->dims[shape->rank - 1]}});
}

/* As [outer][count][inner], where `outer` and `inner` may be 1. */
static const char *read_indices(struct onnx_writer *writer, const struct value *indices,
                                const struct shape *table) {
    const char *x = qrt_onnx_read(writer, indices, IN_ORDER);
    int depth = table->rank - 2;
    if (depth == 1)
        return OP(writer, "Squeeze", x, INTEGERS(writer, 3));
    dim_id strides[QRT_MAX_RANK];
    for (int axis = 0; axis < depth; axis++)
        strides[axis] =
            qrt_dim_product(writer->graph->dims, table->dims + 2 + axis, depth - 1 - axis);
    x = qrt_onnx_emit_cast(writer, x, indices->type, QRT_I64);
    const char *from_end =
        OP(writer, "Add", x, qrt_onnx_emit_dims(writer, table->dims + 1, (size_t)depth));
    x = OP(writer, "Where", OP(writer, "Less", x, INTEGERS(writer, 0)), from_end, x);
    x = OP(writer, "Mul", x, qrt_onnx_emit_dims(writer, strides, (size_t)depth));
    x = OP(writer, "ReduceSum", x, INTEGERS(writer, 3));
    qrt_onnx_set_integer(writer, "keepdims", 0);
    return x;
}

static struct held write_gather(struct onnx_writer *writer, const struct node *node) {
    const struct value *table = node->inputs[0], *indices = node->inputs[1];
    const char *data = read_table(writer, table),
               *places = read_indices(writer, indices, &table->shape);
    if (indices->shape.dims[0] == DIM_ONE && indices->shape.dims[2] == DIM_ONE) {
        places = OP(writer, "Reshape", places, INTEGERS(writer, -1));
        return in_order(along_middle(writer, OP(writer, "Gather", data, places)));
    }
    places =
        OP(writer, "Expand", places, qrt_onnx_emit_dims(writer, node->outputs[0]->shape.dims, 3));
    return in_order(along_middle(writer, OP(writer, "GatherElements", data, places)));
}

static struct held write_scatter(struct onnx_writer *writer, const struct node *node) {
    static const char *const reductions[] = {[COMPUTE_CAST] = "none",
                                             [COMPUTE_ADD] = "add",
                                             [COMPUTE_MULTIPLY] = "mul",
                                             [COMPUTE_MIN] = "min",
                                             [COMPUTE_MAX] = "max"};
    const struct value *list = node->inputs[0], *table = node->inputs[2];
    const char *places = read_indices(writer, node->inputs[1], &table->shape);
    places = OP(writer, "Expand", places, qrt_onnx_emit_dims(writer, list->shape.dims, 3));
    const char *x = read_table(writer, table);
    x = along_middle(
        writer, OP(writer, "ScatterElements", x, places, qrt_onnx_read(writer, list, IN_ORDER)));
    qrt_onnx_set_text(writer, "reduction",
                      reductions[((const struct scatter_params *)node->attributes)->function]);
    return in_order(table->shape.rank == 3 ? x
                                           : qrt_onnx_emit_reshape(writer, x, NULL, table->shape));
}

/* Searches. */

static const char *top_obstacle(const struct graph *graph, const struct node *node) {
    (void)graph;
    const struct top_attributes *top = node->attributes;
    return top->order.last_first && top->count != DIM_ONE ? "top that prefers the last of equals"
                                                          : NULL;
}

static struct held write_top(struct onnx_writer *writer, const struct node *node) {
    const struct top_attributes *top = node->attributes;
    const char *x = read_widened(writer, node->inputs[0]);
    if (top->count == DIM_ONE) {
        x = along_middle(writer, OP(writer, top->order.smallest ? "ArgMin" : "ArgMax", x));
        qrt_onnx_set_integer(writer, "select_last_index", top->order.last_first);
        return in_order(x);
    }
    along_middle(writer, OP(writer, "TopK", x, SIZES(writer, top->count)));
    qrt_onnx_set_integer(writer, "largest", !top->order.smallest);
    return in_order(qrt_onnx_add_output(writer));
}

static const char *join(struct onnx_writer *writer, const char *a, const char *b) {
    const char *both = OP(writer, "Concat", a, b);
    qrt_onnx_set_integer(writer, "axis", 0);
    return both;
}

static const char *fill(struct onnx_writer *writer, int64_t number, const char *sizes) {
    return OP(writer, "Expand", INTEGERS(writer, number), sizes);
}

static const char *positions_of(struct onnx_writer *writer, const char *vector) {
    const char *size = OP(writer, "Size", vector), *zero = qrt_onnx_emit_scalar(writer, QRT_I64, 0);
    return OP(writer, "Range", zero, size, qrt_onnx_emit_scalar(writer, QRT_I64, 1));
}

static struct held write_find(struct onnx_writer *writer, const struct node *node) {
    const char *x = OP(writer, "NonZero", qrt_onnx_read(writer, node->inputs[0], IN_ORDER));
    const char *places = OP(writer, "Squeeze", x, INTEGERS(writer, 0));
    const char *list = join(writer, OP(writer, "Shape", places), places);
    const char *zeros = fill(writer, 0, SIZES(writer, node->outputs[0]->shape.dims[0]));
    return in_order(OP(writer, "ScatterElements", zeros, positions_of(writer, list), list));
}

static const char *column_of(struct onnx_writer *writer, const char *rows, int column) {
    return along_middle(writer,
                        OP(writer, "Gather", rows, qrt_onnx_emit_scalar(writer, QRT_I64, column)));
}

/* NonMaxSuppression lists a sample, a class and a box for each that it keeps, class by class. So a
 * box's place in its class is its row less the first row of that class. */
static struct held write_suppress(struct onnx_writer *writer, const struct node *node) {
    struct dim_table *dims = writer->graph->dims;
    const struct shape *shape = &node->outputs[0]->shape;
    const char *x[SUPPRESS_OPERAND_COUNT];
    for (int i = 0; i < SUPPRESS_OPERAND_COUNT; i++)
        x[i] = qrt_onnx_read(writer, node->inputs[i], IN_ORDER);
    const char *limit = SIZES(writer, shape->dims[2]);
    const char *kept = OP(writer, "NonMaxSuppression", x[SUPPRESS_BOXES], x[SUPPRESS_SCORES], limit,
                          x[SUPPRESS_OVERLAP], x[SUPPRESS_FLOOR]);
    const char *lists = column_of(writer, kept, 0);
    lists = OP(writer, "Mul", lists, SIZES(writer, shape->dims[1]));
    lists = OP(writer, "Add", lists, column_of(writer, kept, 1));
    const char *rows = positions_of(writer, lists);
    const char *firsts =
        fill(writer, INT32_MAX, SIZES(writer, qrt_dim_product(dims, shape->dims, 2)));
    firsts = OP(writer, "ScatterElements", firsts, lists, rows);
    qrt_onnx_set_text(writer, "reduction", "min");
    const char *places = OP(writer, "Sub", rows, OP(writer, "Gather", firsts, lists));
    places = OP(writer, "Add", places, OP(writer, "Mul", lists, limit));
    const char *boxes = fill(writer, -1, SIZES(writer, qrt_dim_product(dims, shape->dims, 3)));
    boxes = OP(writer, "ScatterElements", boxes, places, column_of(writer, kept, 2));
    return in_order(qrt_onnx_emit_reshape(writer, boxes, NULL, *shape));
}

const struct op_writer qrt_onnx_index_writers[] = {
    {&qrt_op_scan, write_scan, scan_obstacle},
    {&qrt_op_gather, write_gather, NULL},
    {&qrt_op_scatter, write_scatter, NULL},
    {&qrt_op_top, write_top, top_obstacle},
    {&qrt_op_find, write_find, NULL},
    {&qrt_op_suppress, write_suppress, NULL},
    {0},
};

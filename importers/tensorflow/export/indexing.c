/* Gathers, rankings and scans, on the three-part shapes of runtime/steps/params.h. */
#include "importers/tensorflow/export/writer.h"

/* TensorFlow has kernels for few ops on bytes and bools. */
static struct tf_output widened(struct tf_writer *writer, struct tf_output x) {
    return x.type == TF_F32 ? x : qrt_tf_emit_cast(writer, x, TF_I64);
}

/* Gathers. */

/* TensorFlow takes no index that counts from the end. */
static struct tf_output read_indices(struct tf_writer *writer, const struct node *node) {
    const struct shape *table = &node->inputs[0]->shape;
    struct tf_output indices = qrt_tf_read(writer, node, 1);
    struct tf_output zero =
        qrt_tf_emit_cast(writer, qrt_tf_emit_size(writer, DIM_ZERO), indices.type);
    struct tf_output sizes = qrt_tf_emit_cast(
        writer, qrt_tf_emit_sizes(writer, table->dims + 1, (size_t)table->rank - 2), indices.type);
    return qrt_tf_emit_select(writer, qrt_tf_emit_less(writer, indices, zero),
                              TF_OP(writer, "AddV2", indices, sizes), indices);
}

static struct tf_output write_gather(struct tf_writer *writer, const struct node *node) {
    const dim_id *given = node->inputs[1]->shape.dims, *list = node->outputs[0]->shape.dims;
    struct tf_output table = qrt_tf_read(writer, node, 0), indices = read_indices(writer, node);
    if (given[0] == DIM_ONE && given[2] == DIM_ONE && given[3] == DIM_ONE)
        return qrt_tf_emit_gather(writer, table, TF_VIEW(writer, indices, list[1]), 1);

    /* Each element gets a whole address: its outer position, its indices, its inner position. */
    struct tf_output parts[] = {
        TF_VIEW(writer, qrt_tf_emit_positions(writer, list[0]), list[0], DIM_ONE, DIM_ONE, DIM_ONE),
        indices, TF_VIEW(writer, qrt_tf_emit_positions(writer, list[2]), list[2], DIM_ONE)};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = TF_OP(writer, "BroadcastTo", qrt_tf_emit_cast(writer, parts[i], indices.type),
                         TF_SIZES(writer, list[0], list[1], list[2], i == 1 ? given[3] : DIM_ONE));
    struct tf_output y = TF_BARE(writer, "GatherNd", table.type, table,
                                 qrt_tf_emit_concat(writer, parts, COUNT_OF(parts), 3));
    qrt_tf_set_type(writer, "Tparams", table.type);
    qrt_tf_set_type(writer, "Tindices", indices.type);
    return y;
}

/* TopKV2 finds the largest along the last axis, and among equals the first. */
static struct tf_output write_top(struct tf_writer *writer, const struct node *node) {
    const struct top_attributes *top = node->attributes;
    struct tf_output x =
        TF_TRANSPOSE(writer, widened(writer, qrt_tf_read(writer, node, 0)), 0, 2, 1);
    if (top->order.smallest)
        x = TF_OP(writer, "Neg", x);
    if (top->order.last_first)
        x = TF_OP(writer, "ReverseV2", x, qrt_tf_emit_integers(writer, TF_LIST(int, 2)));
    x = TF_OP(writer, "TopKV2", x, qrt_tf_emit_size(writer, top->count));
    struct tf_output places = {qrt_format(writer->region, "%s:1", x.name), TF_I32};
    if (top->order.last_first) {
        dim_id last =
            qrt_dim_subtract(writer->graph->dims, node->inputs[0]->shape.dims[1], DIM_ONE);
        places = TF_OP(writer, "Sub", qrt_tf_emit_size(writer, last), places);
    }
    return qrt_tf_emit_cast(writer, TF_TRANSPOSE(writer, places, 0, 2, 1), TF_I64);
}

/* Scans. */

static const char *scan_op(const struct scan_params *scan) {
    static const char *const ops[][2] = {[COMPUTE_ADD] = {"Sum", "Cumsum"},
                                         [COMPUTE_MULTIPLY] = {"Prod", "Cumprod"},
                                         [COMPUTE_MIN] = {"Min", NULL},
                                         [COMPUTE_MAX] = {"Max", NULL}};
    return ops[scan->function][scan->mode != SCAN_TOTAL];
}

static const char *scan_obstacle(const struct graph *graph, const struct node *node) {
    (void)graph;
    return scan_op(node->attributes) ? NULL : "a running minimum or maximum";
}

static struct tf_output write_scan(struct tf_writer *writer, const struct node *node) {
    const struct scan_params *scan = node->attributes;
    struct tf_output x = widened(writer, qrt_tf_read(writer, node, 0));
    if (scan->mode == SCAN_TOTAL) {
        x = qrt_tf_emit_reduce(writer, scan_op(scan), x, TF_LIST(int, 1));
    } else {
        x = TF_OP(writer, scan_op(scan), x, qrt_tf_emit_integer(writer, 1));
        qrt_tf_set_flag(writer, "exclusive", scan->mode == SCAN_EXCLUSIVE);
        qrt_tf_set_flag(writer, "reverse", scan->reverse);
    }
    return qrt_tf_emit_cast(writer, x, qrt_tf_type_of(node->outputs[0]->type));
}

const struct tf_op_writer qrt_tf_index_writers[] = {
    {&qrt_op_gather, write_gather, NULL},
    {&qrt_op_top, write_top, NULL},
    {&qrt_op_scan, write_scan, scan_obstacle},
    {0},
};

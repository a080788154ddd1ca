/* Picking elements by position, and finding positions. A list is the stack of its elements. */
#include "importers/tensorflow/translate.h"

#include <inttypes.h>

/* The variant says that the axis is an input; else it is the first after the batch axes. */
static struct value *translate_gather(struct tf_site *site) {
    struct value *x = site->inputs[0], *indices = site->inputs[1];
    int64_t batch_axes = qrt_tf_integer(site, "batch_dims", 0);
    batch_axes += batch_axes < 0 ? indices->shape.rank : 0;
    int axis;
    if (site->variant ? !qrt_tf_input_axis(site, 2, x->shape.rank, &axis)
                      : !qrt_find_axis(site->graph, batch_axes, x->shape.rank, &axis))
        return NULL;
    if (batch_axes < 0 || batch_axes > min_i64(axis, indices->shape.rank))
        return TF_REFUSE(site, "its batch_dims, %" PRId64 ", is out of range", batch_axes);
    return qrt_build_batch_gather(site->graph, site->name, x, indices, axis, (int)batch_axes);
}

static struct value *translate_gather_nd(struct tf_site *site) {
    return qrt_build_gather_nd(site->graph, site->name, site->inputs[0], site->inputs[1], 0);
}

static struct value *translate_scatter(struct tf_site *site) {
    struct value **in = site->inputs;
    return qrt_build_scatter_nd(
        site->graph, site->name,
        (struct scatter){in[0], in[1], in[2], (enum compute_function)site->variant});
}

static struct value *zeros(struct tf_site *site, qrt_type type, struct shape shape) {
    return qrt_build_filled(site->graph, site->name, type, 0, shape);
}

static struct value *translate_scatter_to_zeros(struct tf_site *site) {
    struct value **in = site->inputs;
    struct shape shape;
    if (!qrt_value_shape(site->graph, in[2], "shape", &shape))
        return NULL;
    return qrt_build_scatter_nd(
        site->graph, site->name,
        (struct scatter){zeros(site, in[1]->type, shape), in[0], in[1], COMPUTE_ADD});
}

/* Inputs: rows, the segment of each, and how many there are. A negative segment is dropped. */
static struct value *translate_segment_sum(struct tf_site *site) {
    struct value *x = site->inputs[0], *segments = site->inputs[1];
    struct shape shape = x->shape;
    struct span kept = {DIM_ZERO, DIM_ZERO};
    if (!qrt_tf_check_rank(site, segments, 1) || !qrt_tf_input_size(site, 2, "count", &kept.size))
        return NULL;
    shape.dims[0] = qrt_dim_add(site->graph->dims, kept.size, DIM_ONE);
    segments = TF_RESHAPE(site, TF_WITH(site, MAX, segments, -1), segments->shape.dims[0], DIM_ONE);
    struct scatter scatter = {zeros(site, x->type, shape), segments, x, COMPUTE_ADD};
    return qrt_tf_span(site, qrt_build_scatter_nd(site->graph, site->name, scatter), 0, kept);
}

/* The variant says that it looks for the smallest. */
static struct value *translate_arg(struct tf_site *site) {
    struct value *x = site->inputs[0];
    int axis;
    if (!qrt_tf_input_axis(site, 1, x->shape.rank, &axis))
        return NULL;
    x = qrt_build_top(site->graph, site->name, x, axis,
                      (struct top_attributes){.count = DIM_ONE, .order.smallest = site->variant});
    x = qrt_build_drop_axis(site->graph, site->name, x, axis);
    return qrt_tf_cast(site, x, qrt_tf_type_attribute(site, "output_type", TF_I64));
}

static struct value *translate_top(struct tf_site *site) {
    struct value *x = site->inputs[0], **outputs = qrt_tf_outputs(site, 2);
    struct top_attributes top = {0};
    int axis;
    qrt_tf_attribute(site, "sorted");
    if (!qrt_find_axis(site->graph, -1, x->shape.rank, &axis) ||
        !qrt_build_measure(site->graph, site->name, site->inputs[1], x->shape.dims[axis],
                           &top.count))
        return NULL;
    struct value *indices = qrt_build_top(site->graph, site->name, x, axis, top);
    outputs[1] = qrt_tf_cast(site, indices, qrt_tf_type_attribute(site, "index_type", TF_I32));
    return outputs[1] ? qrt_build_gather_elements(site->graph, site->name, x, indices, axis) : NULL;
}

static struct value *translate_where(struct tf_site *site) {
    return qrt_build_nonzero(site->graph, site->name, site->inputs[0]);
}

/* Keeps the diagonals from `lower` below the main one to `upper` above it; all, if negative. */
static struct value *translate_band(struct tf_site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0];
    int rows;
    if (!qrt_find_axis(graph, -2, x->shape.rank, &rows))
        return NULL;
    for (int side = 0; x && side < 2; side++) {
        struct value *width = qrt_tf_cast(site, site->inputs[1 + side], QRT_I64);
        struct value *distance = TF_COMPUTE(
            site, SUBTRACT, qrt_build_positions(graph, site->name, &x->shape, rows + side),
            qrt_build_positions(graph, site->name, &x->shape, rows + !side));
        struct value *kept = TF_COMPUTE(site, OR, TF_COMPUTE(site, LESS_EQUAL, distance, width),
                                        TF_WITH(site, LESS, width, 0));
        x = TF_COMPUTE(site, SELECT, kept, x, qrt_tf_number(site, x->type, 0));
    }
    return x;
}

/* Reverses the start of each sequence, as far as its length. */
static struct value *translate_reverse_sequence(struct tf_site *site) {
    return qrt_build_reverse_sequence(site->graph, site->name,
                                      (struct sequences){site->inputs[0], site->inputs[1],
                                                         qrt_tf_integer(site, "batch_dim", 0),
                                                         qrt_tf_integer(site, "seq_dim", 0)});
}

/* Lists. */

static struct value *translate_reserve(struct tf_site *site) {
    site->node->unwritten = true;
    return site->inputs[1];
}

static struct value *translate_stack(struct tf_site *site) {
    if (qrt_tf_input(site->node, 0).node->unwritten)
        return TF_REFUSE(site, "it reads a list before anything is written to it");
    return site->inputs[0]->shape.rank ? site->inputs[0] : TF_REFUSE(site, "its list is a scalar");
}

static struct value *translate_length(struct tf_site *site) {
    if (qrt_tf_input(site->node, 0).node->unwritten)
        return site->inputs[0];
    return qrt_build_size(site->graph, site->name, QRT_I32, site->inputs[0]->shape.dims[0]);
}

static struct value *translate_get_items(struct tf_site *site) {
    return qrt_build_gather(site->graph, site->name, translate_stack(site), site->inputs[1], 0);
}

static struct value *translate_set_item(struct tf_site *site) {
    struct value *list = site->inputs[0];
    struct value *item = qrt_build_stack(site->graph, site->name, 0, &site->inputs[2], 1);
    if (item && qrt_tf_input(site->node, 0).node->unwritten) {
        struct shape shape = item->shape;
        if (!qrt_tf_input_size(site, 0, "list's length", &shape.dims[0]))
            return NULL;
        if (shape.dims[0] == DIM_ZERO)
            return TF_REFUSE(site,
                             "it writes to a list that grows, other than once in each trip of "
                             "a loop; give the TensorArray its size");
        list = zeros(site, item->type, shape);
    }
    struct scatter scatter = {list, TF_RESHAPE(site, site->inputs[1], DIM_ONE, DIM_ONE),
                              .updates = item};
    return qrt_build_scatter_nd(site->graph, site->name, scatter);
}

const struct tf_translator qrt_tf_index_ops[] = {
    {"Gather ResourceGather", translate_gather, 2, false},
    {"GatherV2", translate_gather, 3, true},
    {"GatherNd ResourceGatherNd", translate_gather_nd, 2, 0},
    {"TensorScatterUpdate", translate_scatter, 3, 0},
    {"TensorScatterAdd", translate_scatter, 3, COMPUTE_ADD},
    {"TensorScatterMin", translate_scatter, 3, COMPUTE_MIN},
    {"TensorScatterMax", translate_scatter, 3, COMPUTE_MAX},
    {"ScatterNd", translate_scatter_to_zeros, 3, 0},
    {"UnsortedSegmentSum", translate_segment_sum, 3, 0},
    {"ArgMax", translate_arg, 2, false},
    {"ArgMin", translate_arg, 2, true},
    {"TopKV2", translate_top, 2, 0},
    {"Where", translate_where, 1, 0},
    {"MatrixBandPart", translate_band, 3, 0},
    {"ReverseSequence", translate_reverse_sequence, 2, 0},
    {"TensorListReserve", translate_reserve, 2, 0},
    {"TensorListFromTensor TensorListStack", translate_stack, 1, 0},
    {"TensorListLength", translate_length, 1, 0},
    {"TensorListGetItem TensorListGather", translate_get_items, 2, 0},
    {"TensorListSetItem", translate_set_item, 3, 0},
    {0},
};

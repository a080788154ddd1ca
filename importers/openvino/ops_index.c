/* Layers that pick elements by position, or find positions. */
#include "importers/openvino/translate.h"
#include "runtime/tensor.h"

static bool read_axis(struct site *site, int rank, int *axis) {
    return qrt_find_axis(site->graph, qrt_ir_integer(site, "axis", 0), rank, axis);
}

static int read_batch_axes(struct site *site) {
    int64_t count = qrt_ir_integer(site, "batch_dims", 0), rank = site->inputs[1]->shape.rank;
    count += count < 0 ? rank : 0;
    qrt_ir_require(site, "batch_dims", count >= 0 && count <= rank);
    return site->rejected ? 0 : (int)count;
}

/* Whether the indices are known when compiling, and lie in -size..size - 1 at every size. */
static bool surely_fit(struct graph *graph, const struct value *indices, dim_id size) {
    struct dim_table *dims = graph->dims;
    bool fit = qrt_is_known(indices) && indices->type != QRT_F32;
    if (fit && indices->data) {
        struct array array = qrt_value_array(graph, indices);
        int64_t least = qrt_dim_bounds(dims, size).min;
        for (int64_t i = 0; fit && i < qrt_array_elements(&array); i++) {
            int64_t index = qrt_load_integer(array.type, array.data, i);
            fit = index >= -least && index < least;
        }
        return fit;
    }
    struct dim_list list;
    fit = fit && qrt_value_dims(graph, indices, "indices", &list);
    for (int64_t i = 0; fit && i < list.count; i++)
        fit = qrt_dim_bounds(dims, qrt_dim_add(dims, size, list.items[i])).min >= 0 &&
              qrt_dim_bounds(dims, qrt_dim_subtract(dims, size, list.items[i])).min >= 1;
    return fit;
}

/* Shapes `x`, which is like the indices, to broadcast over the gather's result. */
static struct value *align_with_result(struct site *site, struct value *x, int axis,
                                       int batch_axes) {
    struct shape shape = {.rank = site->inputs[0]->shape.rank - 1 + x->shape.rank - batch_axes};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = DIM_ONE;
    for (int i = 0; i < x->shape.rank; i++)
        shape.dims[i < batch_axes ? i : axis + i - batch_axes] = x->shape.dims[i];
    return qrt_build_reshape(site->graph, site->name, x, shape);
}

/* An index that is out of range gives zeros. */
static struct value *gather_or_zeros(struct site *site, int axis, int batch_axes) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0];
    struct value *indices = qrt_build_cast(graph, site->name, site->inputs[1], QRT_I64);
    struct value *size = qrt_build_reshape(
        graph, site->name, qrt_build_sizes(graph, site->name, QRT_I64, &x->shape.dims[axis], 1),
        (struct shape){0});
    struct value *safe = qrt_ir_compute(
        site, COMPUTE_MIN, qrt_ir_with_number(site, COMPUTE_SUBTRACT, size, 1),
        qrt_ir_compute(site, COMPUTE_MAX, qrt_ir_with_number(site, COMPUTE_MULTIPLY, size, -1),
                       indices));
    struct value *found = qrt_build_batch_gather(graph, site->name, x, safe, axis, batch_axes);
    struct value *inside = qrt_ir_compute(site, COMPUTE_EQUAL, safe, indices);
    if (!found || !inside)
        return NULL;
    struct value *zero =
        qrt_build_cast(graph, site->name, qrt_build_scalar(graph, site->name, 0), x->type);
    return qrt_build_compute(
        graph, site->name, COMPUTE_SELECT,
        INPUTS(align_with_result(site, inside, axis, batch_axes), found, zero));
}

static struct value *translate_gather(struct site *site) {
    int axis, batch_axes = read_batch_axes(site);
    if (!qrt_ir_input_axis(site, 2, site->inputs[0]->shape.rank, &axis))
        return NULL;
    if (batch_axes > axis)
        return REFUSE(site, "its axis is one of its %d batch axes", batch_axes);
    if (!surely_fit(site->graph, site->inputs[1], site->inputs[0]->shape.dims[axis]))
        return gather_or_zeros(site, axis, batch_axes);
    return qrt_build_batch_gather(site->graph, site->name, site->inputs[0], site->inputs[1], axis,
                                  batch_axes);
}

static struct value *translate_gather_elements(struct site *site) {
    struct value **in = site->inputs;
    int axis;
    return read_axis(site, in[0]->shape.rank, &axis)
               ? qrt_build_gather_elements(site->graph, site->name, in[0], in[1], axis)
               : NULL;
}

static struct value *translate_gather_nd(struct site *site) {
    int batch_axes = read_batch_axes(site);
    /* Before version 8, several batch axes are merged into one. */
    qrt_ir_require(site, "batch_dims", batch_axes < 2 || site->layer->opset >= 8);
    return qrt_build_gather_nd(site->graph, site->name, site->inputs[0], site->inputs[1],
                               batch_axes);
}

static struct scatter read_scatter(struct site *site) {
    static const enum compute_function functions[] = {0, COMPUTE_ADD, COMPUTE_MULTIPLY, COMPUTE_MIN,
                                                      COMPUTE_MAX};
    int choice = qrt_ir_choice(site, "reduction", CHOICES("none", "sum", "prod", "min", "max"));
    qrt_ir_require(site, "use_init_val", qrt_ir_flag(site, "use_init_val", true) || !choice);
    return (struct scatter){site->inputs[0], site->inputs[1], site->inputs[2], functions[choice]};
}

static struct value *translate_scatter_elements(struct site *site) {
    int axis;
    return qrt_ir_input_axis(site, 3, site->inputs[0]->shape.rank, &axis)
               ? qrt_build_scatter_elements(site->graph, site->name, read_scatter(site), axis)
               : NULL;
}

static struct value *translate_scatter_nd(struct site *site) {
    return qrt_build_scatter_nd(site->graph, site->name, read_scatter(site));
}

/* With the indices flattened and stretched, it is a scatter of elements. */
static struct value *translate_scatter_update(struct site *site) {
    struct graph *graph = site->graph;
    struct scatter scatter = read_scatter(site);
    const struct shape *listed = &scatter.indices->shape;
    int axis;
    if (!qrt_ir_input_axis(site, 3, scatter.data->shape.rank, &axis))
        return NULL;
    struct shape updated = scatter.data->shape, column = updated;
    for (int i = 0; i < column.rank; i++)
        column.dims[i] = DIM_ONE;
    updated.dims[axis] = column.dims[axis] =
        qrt_dim_product(graph->dims, listed->dims, listed->rank);
    scatter.updates = qrt_build_reshape(graph, site->name, scatter.updates, updated);
    scatter.indices = qrt_build_expand(
        graph, site->name, qrt_build_reshape(graph, site->name, scatter.indices, column), updated);
    return qrt_build_scatter_elements(graph, site->name, scatter, axis);
}

static struct value *translate_top(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0];
    struct top_attributes top = {.order.smallest =
                                     (uint32_t)qrt_ir_choice(site, "mode", CHOICES("max", "min"))};
    bool by_index = qrt_ir_choice(site, "sort", CHOICES("value", "none", "index")) == 2;
    qrt_ir_text(site, "stable");
    int axis;
    if (!read_axis(site, x->shape.rank, &axis) || !qrt_ir_input_dim(site, 1, "k", &top.count))
        return NULL;
    top.count = qrt_dim_min(graph->dims, top.count, x->shape.dims[axis]);
    struct value *places = qrt_build_top(graph, site->name, x, axis, top);
    if (by_index) {
        top.order.smallest = true;
        places = qrt_build_gather_elements(
            graph, site->name, places, qrt_build_top(graph, site->name, places, axis, top), axis);
    }
    site->outputs[1] =
        qrt_build_cast(graph, site->name, places, qrt_ir_type(site, "index_element_type", QRT_I32));
    return qrt_build_gather_elements(graph, site->name, x, places, axis);
}

static struct value *translate_one_hot(struct site *site) {
    struct one_hot one_hot = {site->inputs[0], site->inputs[2], site->inputs[3], DIM_ZERO, 0};
    qrt_ir_choice(site, "negative_indices_mode", CHOICES("ignore_negative"));
    return qrt_ir_input_dim(site, 1, "depth", &one_hot.depth) &&
                   read_axis(site, one_hot.indices->shape.rank + 1, &one_hot.axis)
               ? qrt_build_one_hot(site->graph, site->name, one_hot)
               : NULL;
}

static struct value *translate_nonzero(struct site *site) {
    struct value *places = qrt_build_nonzero(site->graph, site->name, site->inputs[0]);
    places = qrt_build_transpose(site->graph, site->name, places, (struct permutation){{1, 0}});
    return qrt_build_cast(site->graph, site->name, places,
                          qrt_ir_type(site, "output_type", QRT_I64));
}

static struct value *translate_reverse_sequence(struct site *site) {
    struct sequences sequences = {site->inputs[0], site->inputs[1],
                                  qrt_ir_integer(site, "batch_axis", 0),
                                  qrt_ir_integer(site, "seq_axis", 1)};
    return qrt_build_reverse_sequence(site->graph, site->name, sequences);
}

const struct translator qrt_ir_index_ops[] = {
    {"Gather", translate_gather, 3, 3, 0},
    {"GatherElements", translate_gather_elements, 2, 2, 0},
    {"GatherND", translate_gather_nd, 2, 2, 0},
    {"ScatterElementsUpdate", translate_scatter_elements, 4, 4, 0},
    {"ScatterNDUpdate", translate_scatter_nd, 3, 3, 0},
    {"ScatterUpdate", translate_scatter_update, 4, 4, 0},
    {"TopK", translate_top, 2, 2, 0},
    {"OneHot", translate_one_hot, 4, 4, 0},
    {"ReverseSequence", translate_reverse_sequence, 2, 2, 0},
    {"NonZero", translate_nonzero, 1, 1, 0},
    {0},
};

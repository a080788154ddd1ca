/* Slices. A position that depends on the data becomes a gather, or a size that the run decides. */
#include "importers/tensorflow/translate.h"

enum { MOST_ENTRIES = 2 * QRT_MAX_RANK };

/* A position along an axis of `size`, as Python takes it. */
static bool measure(struct tf_site *site, struct value *given, dim_id size, dim_id *position) {
    if (given && !qrt_is_known(given))
        given = qrt_build_slice_limit(site->graph, site->name, given, size);
    return given && qrt_build_measure(site->graph, site->name, given, size, position);
}

/* The same for a slice that runs backwards, whose positions lie in -1..size - 1. */
static bool measure_backwards(struct tf_site *site, struct value *given, dim_id size,
                              dim_id *position) {
    struct graph *graph = site->graph;
    if (!given || qrt_is_known(given))
        return measure(site, given, size, position);
    struct value *last = qrt_build_number(graph, site->name, given->type, -1);
    dim_id from_last;
    if (!measure(site, TF_COMPUTE(site, SUBTRACT, last, given), size, &from_last))
        return false;
    *position = qrt_dim_subtract(graph->dims, qrt_dim(graph->dims, -1), from_last);
    return true;
}

static bool is_known(const struct tf_site *site) {
    return qrt_is_known(site->inputs[1]) && qrt_is_known(site->inputs[2]);
}

static bool check_vectors(struct tf_site *site, int64_t count) {
    for (int i = 1; i < site->input_count; i++)
        if (site->inputs[i]->shape.rank != 1 || count > MOST_ENTRIES ||
            qrt_value_dim(site->graph, site->inputs[i], 0) != count)
            return TF_FAIL(site, "its positions, '%s', do not fit its input",
                           site->inputs[i]->name);
    return true;
}

static struct value *as_vector(struct tf_site *site, const dim_id *items, int64_t count) {
    return qrt_build_sizes(site->graph, site->name, QRT_I64, items, count);
}

static struct value *translate_slice(struct tf_site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0];
    if (is_known(site))
        return qrt_build_tf_slice(graph, site->name, x, site->inputs[1], site->inputs[2]);
    int rank = x->shape.rank;
    dim_id starts[QRT_MAX_RANK] = {0}, sizes[QRT_MAX_RANK] = {0};
    if (!check_vectors(site, rank))
        return NULL;
    for (int axis = 0; x && axis < rank; axis++) {
        struct value *start = qrt_tf_element(site, site->inputs[1], axis);
        struct value *size = qrt_tf_element(site, site->inputs[2], axis);
        dim_id whole = x->shape.dims[axis];
        if (size && !qrt_is_known(size)) /* -1 takes the rest. */
            size =
                TF_COMPUTE(site, SELECT, TF_WITH(site, LESS, size, 0),
                           TF_COMPUTE(site, SUBTRACT,
                                      qrt_build_size(graph, site->name, size->type, whole), start),
                           size);
        if (!start || !measure(site, size, whole, &sizes[axis]))
            return NULL;
        if (!qrt_is_known(start) && qrt_dim_bounds(graph->dims, sizes[axis]).min >= 0)
            x = qrt_build_gather(graph, site->name, x,
                                 TF_COMPUTE(site, ADD,
                                            qrt_build_count(graph, site->name, sizes[axis]),
                                            qrt_tf_cast(site, start, QRT_I64)),
                                 axis);
        else if (!measure(site, start, x->shape.dims[axis], &starts[axis]))
            return NULL;
    }
    return qrt_build_tf_slice(graph, site->name, x, as_vector(site, starts, rank),
                              as_vector(site, sizes, rank));
}

/* Leaves `slice` with no position that depends on the data. */
static bool settle_positions(struct tf_site *site, struct tf_strided_slice *slice) {
    struct integers strides;
    if (!qrt_value_integers(site->graph, slice->strides, "strides", &strides) ||
        !check_vectors(site, strides.count))
        return false;
    int64_t count = strides.count;
    int64_t axisless = slice->ellipsis_mask | slice->new_axis_mask;
    int spare = slice->x->shape.rank;
    for (int entry = 0; entry < count; entry++)
        spare -= !(axisless >> entry & 1);
    if (spare < 0)
        return TF_FAIL(site, "it slices more axes than its input has");
    dim_id starts[MOST_ENTRIES] = {0}, ends[MOST_ENTRIES] = {0};
    for (int entry = 0, axis = 0; entry < count; entry++) {
        if (slice->ellipsis_mask >> entry & 1) {
            axis += spare;
            spare = 0;
        }
        if (axisless >> entry & 1)
            continue;
        struct value *start = qrt_tf_element(site, slice->begin, entry);
        dim_id size = slice->x->shape.dims[axis];
        bool (*locate)(struct tf_site *, struct value *, dim_id, dim_id *) =
            strides.items[entry] < 0 ? measure_backwards : measure;
        if (slice->shrink_mask >> entry & 1)
            slice->x = qrt_build_gather(site->graph, site->name, slice->x, start, axis);
        else if (!locate(site, start, size, &starts[entry]) ||
                 !locate(site, qrt_tf_element(site, slice->end, entry), size, &ends[entry]))
            return false;
        if (!slice->x)
            return false;
        axis++;
    }
    slice->begin = as_vector(site, starts, count);
    slice->end = as_vector(site, ends, count);
    return true;
}

static struct value *translate_strided_slice(struct tf_site *site) {
    struct value **in = site->inputs;
    struct tf_strided_slice slice = {in[0],
                                     in[1],
                                     in[2],
                                     in[3],
                                     qrt_tf_integer(site, "begin_mask", 0),
                                     qrt_tf_integer(site, "end_mask", 0),
                                     qrt_tf_integer(site, "ellipsis_mask", 0),
                                     qrt_tf_integer(site, "new_axis_mask", 0),
                                     qrt_tf_integer(site, "shrink_axis_mask", 0)};
    return is_known(site) || settle_positions(site, &slice)
               ? qrt_build_tf_strided_slice(site->graph, site->name, &slice)
               : NULL;
}

const struct tf_translator qrt_tf_slice_ops[] = {
    {"Slice", translate_slice, 3, 0},
    {"StridedSlice", translate_strided_slice, 4, 0},
    {0},
};

#include "calib/ops/indexing.h"

#include "calib/ops/arithmetic.h"
#include "runtime/tensor.h"

#include <inttypes.h>

enum { MAX_SPANNED_INDICES = 1 << 12 };

dim_id qrt_from_start(struct dim_table *dims, dim_id position, dim_id size) {
    dim_id is_negative =
        qrt_dim_clamp(dims, qrt_dim_subtract(dims, DIM_ZERO, position), DIM_ZERO, DIM_ONE);
    return qrt_dim_add(dims, position, qrt_dim_multiply(dims, is_negative, size));
}

bool qrt_append_span(struct dim_table *dims, struct spans *spans, struct span span) {
    struct span *last = spans->count ? &spans->items[spans->count - 1] : NULL;
    if (last && qrt_dim_add(dims, last->start, last->size) == span.start)
        last->size = qrt_dim_add(dims, last->size, span.size);
    else if (spans->count < MAX_SPANS)
        spans->items[spans->count++] = span;
    else
        return false;
    return true;
}

/* The product of the sizes from axis `begin` to just before `end`. */
static dim_id extent(struct graph *graph, const struct value *value, int begin, int end) {
    return qrt_dim_product(graph->dims, value->shape.dims + begin, end - begin);
}

/* Goes on counting the rank beyond its limit. */
static void append_axes(struct shape *shape, const struct value *value, int begin, int end) {
    for (int axis = begin; axis < end; axis++, shape->rank++)
        if (shape->rank < QRT_MAX_RANK)
            shape->dims[shape->rank] = value->shape.dims[axis];
}

static struct value *shaped(struct graph *graph, const char *name, struct value *x,
                            struct shape shape) {
    return x && qrt_check_rank(graph, shape.rank)
               ? qrt_build_reshape(graph, qrt_part_name(graph, name, "shaped"), x, shape)
               : NULL;
}

static struct value *refuse_indices(struct graph *graph, const struct value *x,
                                    const struct value *indices) {
    return REFUSE_BUILD(graph, "indices of shape %s do not fit data of shape %s",
                        qrt_shape_name(graph, &indices->shape), qrt_shape_name(graph, &x->shape));
}

static bool share_axes(const struct graph *graph, const struct value *a, const struct value *b,
                       int count) {
    bool fits = count >= 0 && count <= a->shape.rank && count <= b->shape.rank;
    for (int axis = 0; fits && axis < count; axis++)
        fits = qrt_dims_may_match(graph->dims, a->shape.dims[axis], b->shape.dims[axis]);
    return fits;
}

/* Along one axis. */

/* Slices keep an int8 form and fold on formulas, but check nothing, so they must surely fit. */
static bool find_spans(struct graph *graph, const struct value *indices, dim_id size,
                       struct spans *spans) {
    struct dim_table *dims = graph->dims;
    int64_t count = qrt_dim_value(dims, extent(graph, indices, 0, indices->shape.rank));
    struct dim_list list;
    if (!qrt_is_known(indices) || count < 1 || count > MAX_SPANNED_INDICES ||
        !qrt_value_dims(graph, indices, "indices", &list))
        return false;
    for (int64_t i = 0; i < list.count; i++) {
        dim_id index = qrt_from_start(dims, list.items[i], size);
        if (qrt_dim_bounds(dims, index).min < 0 ||
            qrt_dim_bounds(dims, qrt_dim_subtract(dims, size, index)).min < 1 ||
            !qrt_append_span(dims, spans, (struct span){index, DIM_ONE}))
            return false;
    }
    return true;
}

/* Stored indices are checked now against the largest size, and again by the plan. */
static bool check_stored(struct graph *graph, const struct value *indices, dim_id size) {
    int64_t limit = qrt_dim_bounds(graph->dims, size).max;
    struct array array = qrt_value_array(graph, indices);
    for (int64_t i = 0; array.data && array.type != QRT_F32 && i < qrt_array_elements(&array);
         i++) {
        int64_t index = qrt_load_integer(array.type, array.data, i);
        if (index < -limit || index >= limit)
            return qrt_fail(graph->error,
                            "index %" PRId64 " is out of range for an axis of size %s", index,
                            qrt_dim_text(graph->dims, size));
    }
    return true;
}

struct value *qrt_build_batch_gather(struct graph *graph, const char *name, struct value *x,
                                     struct value *indices, int axis, int batch_axes) {
    if (!x || !indices || !check_stored(graph, indices, x->shape.dims[axis]))
        return NULL;
    if (batch_axes > axis || !share_axes(graph, x, indices, batch_axes))
        return refuse_indices(graph, x, indices);
    struct shape shape = {0};
    append_axes(&shape, x, 0, axis);
    append_axes(&shape, indices, batch_axes, indices->shape.rank);
    append_axes(&shape, x, axis + 1, x->shape.rank);
    struct spans spans = {0};
    if (batch_axes == 0 && find_spans(graph, indices, x->shape.dims[axis], &spans))
        return shaped(graph, name, qrt_build_spans(graph, name, x, axis, spans.items, spans.count),
                      shape);

    dim_id batch = extent(graph, x, 0, batch_axes), outer = DIM_ONE;
    dim_id count = extent(graph, indices, batch_axes, indices->shape.rank);
    if (batch_axes > 0) {
        dim_id between = extent(graph, x, batch_axes, axis);
        indices = shaped(graph, name, indices, (struct shape){3, {batch, DIM_ONE, count}});
        indices =
            qrt_build_expand(graph, name, indices, (struct shape){3, {batch, between, count}});
        outer = extent(graph, x, 0, axis);
    }
    indices = shaped(graph, name, indices, (struct shape){4, {outer, count, DIM_ONE, DIM_ONE}});
    x = qrt_build_around(graph, name, x, axis);
    return shaped(graph, name, qrt_build(graph, &qrt_op_gather, name, NULL, INPUTS(x, indices)),
                  shape);
}

struct value *qrt_build_gather(struct graph *graph, const char *name, struct value *x,
                               struct value *indices, int axis) {
    return qrt_build_batch_gather(graph, name, x, indices, axis, 0);
}

/* By element. */

static struct value *element_indices(struct graph *graph, const char *name, struct value *indices,
                                     int axis) {
    return qrt_build_add_axis(graph, qrt_part_name(graph, name, "indices"),
                              qrt_build_around(graph, name, indices, axis), 3);
}

struct value *qrt_build_gather_elements(struct graph *graph, const char *name, struct value *x,
                                        struct value *indices, int axis) {
    if (!x || !indices)
        return NULL;
    if (indices->shape.rank != x->shape.rank)
        return refuse_indices(graph, x, indices);
    /* Along the other axes the indices may be shorter than the data. */
    struct slice_attributes used = qrt_whole_slice(&x->shape);
    for (int i = 0; i < x->shape.rank; i++)
        if (i != axis)
            used.size[i] = qrt_dim_min(graph->dims, used.size[i], indices->shape.dims[i]);
    x = qrt_build(graph, &qrt_op_slice, qrt_part_name(graph, name, "used"), &used, INPUTS(x));
    struct value *list = qrt_build(graph, &qrt_op_gather, name, NULL,
                                   INPUTS(qrt_build_around(graph, name, x, axis),
                                          element_indices(graph, name, indices, axis)));
    return shaped(graph, name, list, indices->shape);
}

static struct value *build_scatter(struct graph *graph, const char *name, struct scatter scatter,
                                   struct shape shape) {
    return shaped(graph, name,
                  qrt_build(graph, &qrt_op_scatter, name,
                            &(struct scatter_params){scatter.function},
                            INPUTS(scatter.updates, scatter.indices, scatter.data)),
                  shape);
}

/* Spells out each element's position, for indices that are shorter than the data. */
static struct value *scatter_by_positions(struct graph *graph, const char *name,
                                          struct scatter scatter, int axis) {
    const struct shape shape = scatter.indices->shape;
    struct value *parts[QRT_MAX_RANK];
    for (int i = 0; i < shape.rank; i++)
        parts[i] =
            qrt_build_expand(graph, name,
                             i == axis ? qrt_build_cast(graph, name, scatter.indices, QRT_I64)
                                       : qrt_build_positions(graph, name, &shape, i),
                             shape);
    scatter.indices = qrt_build_stack(graph, name, shape.rank, parts, shape.rank);
    return qrt_build_scatter_nd(graph, name, scatter);
}

struct value *qrt_build_scatter_elements(struct graph *graph, const char *name,
                                         struct scatter scatter, int axis) {
    if (!scatter.data || !scatter.indices || !scatter.updates)
        return NULL;
    const struct shape shape = scatter.data->shape;
    if (scatter.indices->shape.rank != shape.rank)
        return refuse_indices(graph, scatter.data, scatter.indices);
    for (int i = 0; i < shape.rank; i++)
        if (i != axis && scatter.indices->shape.dims[i] != shape.dims[i])
            return scatter_by_positions(graph, name, scatter, axis);
    scatter.updates = shaped(graph, name, scatter.updates, scatter.indices->shape);
    scatter.updates = qrt_build_around(graph, name, scatter.updates, axis);
    scatter.indices = element_indices(graph, name, scatter.indices, axis);
    scatter.data = qrt_build_around(graph, name, scatter.data, axis);
    return build_scatter(graph, name, scatter, shape);
}

/* By tuples. */

/* The operands' shapes as the steps take them, and the list's as the model has it. */
struct tuples {
    struct shape table, indices, list, result;
};

static bool plan_tuples(struct graph *graph, const struct value *x, const struct value *indices,
                        int batch_axes, struct tuples *tuples) {
    int last = indices->shape.rank - 1;
    int64_t depth = qrt_value_dim(graph, indices, -1);
    if (depth < 1 || batch_axes > last || !share_axes(graph, x, indices, batch_axes) ||
        depth > x->shape.rank - batch_axes) {
        refuse_indices(graph, x, indices);
        return false;
    }
    int end = batch_axes + (int)depth;
    dim_id outer = extent(graph, x, 0, batch_axes), inner = extent(graph, x, end, x->shape.rank);
    dim_id count = extent(graph, indices, batch_axes, last);
    *tuples = (struct tuples){.table = {1, {outer}},
                              .indices = {4, {outer, count, DIM_ONE, indices->shape.dims[last]}},
                              .list = {3, {outer, count, inner}}};
    if (!qrt_check_rank(graph, depth + 2))
        return false;
    append_axes(&tuples->table, x, batch_axes, end);
    tuples->table.dims[tuples->table.rank++] = inner;
    append_axes(&tuples->result, indices, 0, last);
    append_axes(&tuples->result, x, end, x->shape.rank);
    return true;
}

struct value *qrt_build_gather_nd(struct graph *graph, const char *name, struct value *x,
                                  struct value *indices, int batch_axes) {
    struct tuples tuples;
    if (!x || !indices || !plan_tuples(graph, x, indices, batch_axes, &tuples))
        return NULL;
    x = shaped(graph, name, x, tuples.table);
    indices = shaped(graph, name, indices, tuples.indices);
    return shaped(graph, name, qrt_build(graph, &qrt_op_gather, name, NULL, INPUTS(x, indices)),
                  tuples.result);
}

struct value *qrt_build_scatter_nd(struct graph *graph, const char *name, struct scatter scatter) {
    struct tuples tuples;
    if (!scatter.data || !scatter.indices ||
        !plan_tuples(graph, scatter.data, scatter.indices, 0, &tuples))
        return NULL;
    const struct shape shape = scatter.data->shape;
    scatter.data = shaped(graph, name, scatter.data, tuples.table);
    scatter.indices = shaped(graph, name, scatter.indices, tuples.indices);
    scatter.updates = shaped(graph, name, scatter.updates, tuples.list);
    return build_scatter(graph, name, scatter, shape);
}

struct value *qrt_build_reverse_sequence(struct graph *graph, const char *name,
                                         struct sequences sequences) {
    struct value *x = sequences.x;
    int time, batch;
    if (!x || !qrt_find_axis(graph, sequences.time_axis, x->shape.rank, &time) ||
        !qrt_find_axis(graph, sequences.batch_axis, x->shape.rank, &batch))
        return NULL;
    struct shape column = x->shape;
    for (int axis = 0; axis < column.rank; axis++)
        column.dims[axis] = axis == batch ? column.dims[axis] : DIM_ONE;
    struct value *lengths = qrt_build_reshape(
        graph, name, qrt_build_cast(graph, name, sequences.lengths, QRT_I64), column);
    struct value *steps = qrt_build_positions(graph, name, &x->shape, time);
    struct value *last = qrt_build_with_number(graph, name, COMPUTE_SUBTRACT, lengths, 1);
    struct value *mirrored = qrt_build_compute(graph, name, COMPUTE_SUBTRACT, INPUTS(last, steps));
    struct value *beyond = qrt_build_with_number(graph, name, COMPUTE_LESS, mirrored, 0);
    steps = qrt_build_compute(graph, name, COMPUTE_SELECT, INPUTS(beyond, steps, mirrored));
    return qrt_build_gather_elements(graph, name, x, qrt_build_expand(graph, name, steps, x->shape),
                                     time);
}

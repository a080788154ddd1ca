/* The builders of indexing.h that find positions. */
#include "calib/ops/arithmetic.h"
#include "calib/ops/indexing.h"

struct value *qrt_build_top(struct graph *graph, const char *name, struct value *x, int axis,
                            struct top_attributes top) {
    if (!x)
        return NULL;
    struct shape shape = x->shape;
    shape.dims[axis] = top.count;
    x = qrt_build(graph, &qrt_op_top, name, &top, INPUTS(qrt_build_around(graph, name, x, axis)));
    return qrt_build_reshape(graph, qrt_part_name(graph, name, "shaped"), x, shape);
}

struct value *qrt_build_one_hot(struct graph *graph, const char *name, struct one_hot one_hot) {
    struct value *indices = qrt_build_add_axis(
        graph, name, qrt_build_cast(graph, name, one_hot.indices, QRT_I64), one_hot.axis);
    if (!indices)
        return NULL;
    struct shape shape = indices->shape;
    shape.dims[one_hot.axis] = one_hot.depth;
    struct value *hot =
        qrt_build_compute(graph, name, COMPUTE_EQUAL,
                          INPUTS(indices, qrt_build_positions(graph, name, &shape, one_hot.axis)));
    return qrt_build_compute(graph, name, COMPUTE_SELECT, INPUTS(hot, one_hot.on, one_hot.off));
}

struct value *qrt_build_find(struct graph *graph, const char *name, struct value *x) {
    if (!x)
        return NULL;
    dim_id length = qrt_dim_product(graph->dims, x->shape.dims, x->shape.rank);
    x = qrt_build_reshape(graph, name, qrt_build_cast(graph, name, x, QRT_BOOL),
                          (struct shape){1, {length}});
    struct value *found = qrt_build(graph, &qrt_op_find, name, NULL, INPUTS(x));
    struct value *count =
        qrt_build_spans(graph, name, found, 0, &(struct span){DIM_ZERO, DIM_ONE}, 1);
    struct span positions = {.start = DIM_ONE};
    if (!qrt_build_measure(graph, qrt_part_name(graph, name, "count"), count, length,
                           &positions.size))
        return NULL;
    return qrt_build_spans(graph, name, found, 0, &positions, 1);
}

struct value *qrt_build_nonzero(struct graph *graph, const char *name, struct value *x) {
    struct value *flat = qrt_build_find(graph, name, x);
    if (!flat)
        return NULL;
    int rank = x->shape.rank;
    dim_id strides[QRT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        strides[axis] = qrt_dim_product(graph->dims, x->shape.dims + axis + 1, rank - axis - 1);
    flat = qrt_build_reshape(graph, name, flat, (struct shape){2, {flat->shape.dims[0], DIM_ONE}});
    if (rank == 1)
        return flat;
    flat = qrt_build_compute(graph, name, COMPUTE_DIVIDE,
                             INPUTS(flat, qrt_build_sizes(graph, name, QRT_I64, strides, rank)));
    return qrt_build_compute(
        graph, name, COMPUTE_REMAINDER,
        INPUTS(flat, qrt_build_sizes(graph, name, QRT_I64, x->shape.dims, rank)));
}

struct value *qrt_build_suppress(struct graph *graph, const char *name,
                                 struct suppression suppression) {
    struct value *boxes = suppression.boxes, *scores = suppression.scores;
    struct dim_table *dims = graph->dims;
    if (!boxes || !scores)
        return NULL;
    if (boxes->shape.rank != 3 || scores->shape.rank != 3 || qrt_value_dim(graph, boxes, 2) != 4 ||
        !qrt_dims_may_match(dims, boxes->shape.dims[0], scores->shape.dims[0]) ||
        !qrt_dims_may_match(dims, boxes->shape.dims[1], scores->shape.dims[2]))
        return REFUSE_BUILD(graph,
                            "it needs boxes of [batch][boxes][4] and scores of "
                            "[batch][classes][boxes], but has %s and %s",
                            qrt_shape_name(graph, &boxes->shape),
                            qrt_shape_name(graph, &scores->shape));
    dim_id limit = qrt_dim_clamp(dims, suppression.limit, DIM_ZERO, scores->shape.dims[2]);
    struct value *overlap = qrt_build_reshape(graph, name, suppression.overlap, (struct shape){0});
    struct value *floor = qrt_build_reshape(graph, name, suppression.floor, (struct shape){0});
    return qrt_build(graph, &qrt_op_suppress, name, &limit, INPUTS(boxes, scores, overlap, floor));
}

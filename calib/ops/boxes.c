#include "calib/ops/boxes.h"

#include "calib/ops/arithmetic.h"

static struct value *corners_of(struct graph *graph, const char *name, struct value *centres,
                                struct value *sizes) {
    struct value *half = qrt_build_with_number(graph, name, COMPUTE_DIVIDE, sizes, 2);
    struct value *first = qrt_build_binary(graph, name, BINARY_SUBTRACT, centres, half);
    struct value *last = qrt_build_binary(graph, name, BINARY_ADD, centres, half);
    return first ? qrt_build_concat(graph, name, first->shape.rank - 1, INPUTS(first, last)) : NULL;
}

struct value *qrt_build_corners(struct graph *graph, const char *name, struct value *boxes) {
    if (!boxes)
        return NULL;
    int last = boxes->shape.rank - 1;
    if (last < 0 || qrt_value_dim(graph, boxes, last) != 4)
        return REFUSE_BUILD(graph, "each of its boxes needs 4 numbers, but they have shape %s",
                            qrt_shape_name(graph, &boxes->shape));
    return corners_of(graph, name, qrt_build_span(graph, name, boxes, last, 0, 2),
                      qrt_build_span(graph, name, boxes, last, 2, 2));
}

struct value *qrt_build_decode_boxes(struct graph *graph, const char *name,
                                     struct encoded_boxes boxes) {
    struct value *shifts =
        qrt_build_binary(graph, name, BINARY_MULTIPLY, boxes.shifts, boxes.sizes);
    struct value *growth = qrt_build_unary(graph, name, UNARY_EXP, boxes.growth);
    struct value *centres = qrt_build_binary(graph, name, BINARY_ADD, shifts, boxes.centres);
    return corners_of(graph, name, centres,
                      qrt_build_binary(graph, name, BINARY_MULTIPLY, growth, boxes.sizes));
}

struct value *qrt_build_kept_boxes(struct graph *graph, const char *name,
                                   struct suppression suppression) {
    struct value *kept = qrt_build_suppress(graph, name, suppression);
    struct value *places = qrt_build_nonzero(
        graph, name, qrt_build_with_number(graph, name, COMPUTE_GREATER_EQUAL, kept, 0));
    struct value *boxes =
        qrt_build_add_axis(graph, name, qrt_build_gather_nd(graph, name, kept, places, 0), 1);
    return qrt_build_concat(graph, name, 1,
                            INPUTS(qrt_build_span(graph, name, places, 1, 0, 2), boxes));
}

struct value *qrt_build_kept_or_zeros(struct graph *graph, const char *name, struct value *x,
                                      struct value *kept, dim_id length) {
    if (!x || !kept)
        return NULL;
    struct pads pads = {0};
    int axis = kept->shape.rank - 1;
    pads.after[axis] = qrt_dim_subtract(graph->dims, length, kept->shape.dims[axis]);
    x = qrt_build_compute(graph, name, COMPUTE_SELECT,
                          INPUTS(qrt_build_trailing_rank(graph, kept, x->shape.rank), x,
                                 qrt_build_number(graph, name, x->type, 0)));
    return qrt_build_pad(graph, name, x, &pads);
}

struct value *qrt_build_kept_count(struct graph *graph, const char *name, struct value *kept,
                                   qrt_type type) {
    if (!kept)
        return NULL;
    struct reduction sum = {.function = REDUCTION_SUM};
    sum.axes[kept->shape.rank - 1] = true;
    return qrt_build_reduce(graph, name, qrt_build_cast(graph, name, kept, type), sum);
}

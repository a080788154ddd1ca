#include "calib/ops/boxes.h"

#include "calib/ops/arithmetic.h"

struct value *qrt_build_corners(struct graph *graph, const char *name, struct value *boxes) {
    struct value *parts[2] = {0};
    int last = boxes->shape.rank - 1;
    if (last < 0 ||
        !qrt_build_split(graph, name, boxes, last, (struct dim_list){.count = 2}, parts))
        return boxes;
    struct value *half = qrt_build_with_number(graph, name, COMPUTE_DIVIDE, parts[1], 2);
    return qrt_build_concat(graph, name, last,
                            INPUTS(qrt_build_binary(graph, name, BINARY_SUBTRACT, parts[0], half),
                                   qrt_build_binary(graph, name, BINARY_ADD, parts[0], half)));
}

struct value *qrt_build_kept_boxes(struct graph *graph, const char *name,
                                   struct suppression suppression) {
    struct value *kept = qrt_build_suppress(graph, name, suppression);
    struct value *places = qrt_build_nonzero(
        graph, name, qrt_build_with_number(graph, name, COMPUTE_GREATER_EQUAL, kept, 0));
    struct value *boxes =
        qrt_build_unsqueeze(graph, name, qrt_build_gather_nd(graph, name, kept, places, 0),
                            (struct integers){1, &(int64_t){1}});
    struct span rows = {DIM_ZERO, qrt_dim(graph->dims, 2)};
    return qrt_build_concat(graph, name, 1,
                            INPUTS(qrt_build_spans(graph, name, places, 1, &rows, 1), boxes));
}

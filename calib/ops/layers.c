#include "calib/ops/layers.h"

#include "calib/ops/moves.h"

#include <inttypes.h>
#include <string.h>

struct value *qrt_build_selu(struct graph *graph, const char *name, struct value *x, float alpha,
                             float gain) {
    return qrt_build_with_number(graph, name, COMPUTE_MULTIPLY,
                                 qrt_build_elu(graph, name, x, alpha), gain);
}

struct value *qrt_build_swish(struct graph *graph, const char *name, struct value *x, float slope) {
    if (slope == 1)
        return qrt_build_unary(graph, name, UNARY_SWISH, x);
    struct value *steep = qrt_build_with_number(graph, name, COMPUTE_MULTIPLY, x, slope);
    return qrt_build_binary(graph, name, BINARY_MULTIPLY, x,
                            qrt_build_unary(graph, name, UNARY_SIGMOID, steep));
}

struct value *qrt_build_softmax(struct graph *graph, const char *name, struct value *x,
                                int64_t given, bool logarithm) {
    struct axis_attributes along;
    if (!x || !qrt_find_axis(graph, given, x->shape.rank, &along.axis))
        return NULL;
    return logarithm ? qrt_build_log_softmax(graph, name, x, along.axis)
                     : qrt_build(graph, &qrt_op_softmax, name, &along, INPUTS(x));
}

struct value *qrt_build_batch_norm(struct graph *graph, const char *name, struct value *x,
                                   struct batch_norm norm) {
    const char *part = qrt_part_name(graph, name, "statistics");
    struct value *variance =
        qrt_build_with_number(graph, part, COMPUTE_ADD, norm.variance, norm.epsilon);
    struct value *gain = qrt_build_binary(graph, part, BINARY_DIVIDE, norm.gain,
                                          qrt_build_unary(graph, part, UNARY_SQRT, variance));
    struct value *shift =
        qrt_build_binary(graph, part, BINARY_SUBTRACT, norm.shift,
                         qrt_build_binary(graph, part, BINARY_MULTIPLY, norm.mean, gain));
    x = qrt_build_binary(graph, name, BINARY_MULTIPLY, x, gain);
    return qrt_build_binary(graph, qrt_part_name(graph, name, "shifted"), BINARY_ADD, x, shift);
}

struct value *qrt_build_unit_norm(struct graph *graph, const char *name, struct value *x,
                                  struct unit_norm norm) {
    const char *part = qrt_part_name(graph, name, "length");
    struct reduction squares = {REDUCTION_SUM_SQUARE, .keeps_axes = true};
    memcpy(squares.axes, norm.axes, sizeof squares.axes);
    struct value *sum = qrt_build_reduce(graph, part, x, squares);
    sum = qrt_build_with_number(graph, part, norm.guard, sum, norm.epsilon);
    return qrt_build_binary(graph, name, BINARY_DIVIDE, x,
                            qrt_build_unary(graph, part, UNARY_SQRT, sum));
}

/* The mean is an average pool, over an image whose height is the axis. */
struct value *qrt_build_local_norm(struct graph *graph, const char *name, struct value *x,
                                   struct local_norm norm) {
    int axis;
    if (!x || !qrt_find_axis(graph, norm.given, x->shape.rank, &axis))
        return NULL;
    if (norm.size < 1 || norm.size > INT16_MAX)
        return REFUSE_BUILD(graph, "its window must have a size in 1..%d, not %" PRId64, INT16_MAX,
                            norm.size);
    struct pool_attributes pool = {.window = {{(uint32_t)norm.size, 1}, {1, 1}, {1, 1}},
                                   .padding = {{qrt_dim(graph->dims, (norm.size - 1) / 2)},
                                               {qrt_dim(graph->dims, norm.size / 2)}},
                                   .count_padding = true};
    struct value *y = qrt_build_binary(graph, name, BINARY_MULTIPLY, x, x);
    y = qrt_build_add_axis(graph, name, qrt_build_around(graph, name, y, axis), 2);
    y = qrt_build(graph, &qrt_op_average_pool, name, &pool, INPUTS(y));
    y = qrt_build_reshape(graph, name, y, x->shape);
    y = qrt_build_with_number(graph, name, COMPUTE_MULTIPLY, y, norm.alpha);
    y = qrt_build_with_number(graph, name, COMPUTE_ADD, y, norm.bias);
    y = qrt_build_with_number(graph, name, COMPUTE_POWER, y, norm.beta);
    return qrt_build_binary(graph, name, BINARY_DIVIDE, x, y);
}

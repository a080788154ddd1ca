#include "calib/ops/build.h"

#include "calib/ops/arithmetic.h"
#include "calib/ops/sizes.h"

#include <inttypes.h>

const struct permutation qrt_to_channels_last = {{0, 2, 3, 1}};
const struct permutation qrt_to_channels_first = {{0, 3, 1, 2}};

struct value *qrt_build(struct graph *graph, const struct op *op, const char *name,
                        const void *attributes, struct value *const *inputs, int input_count) {
    struct value *output = qrt_graph_add(graph, op, name, attributes, inputs, input_count);
    if (output)
        qrt_fold(graph, output->producer);
    return output;
}

bool qrt_check_rank(struct graph *graph, int64_t rank) {
    return rank <= QRT_MAX_RANK ||
           qrt_fail(graph->error, "it needs %" PRId64 " dimensions, and the limit is %d", rank,
                    QRT_MAX_RANK);
}

bool qrt_check_constant(struct graph *graph, const struct value *value, const char *role) {
    if (!value->data && qrt_is_known(value))
        return qrt_fail(
            graph->error,
            "its %s, '%s', depends on a dynamic size, which is not supported there; fix "
            "the model's input sizes with --shape",
            role, value->name);
    return value->data ||
           qrt_fail(graph->error,
                    "its %s, '%s', must be stored in the model, not computed at run time", role,
                    value->name);
}

const char *qrt_part_name(const struct graph *graph, const char *name, const char *part) {
    return qrt_format(graph->region, "%s/%s", name, part);
}

struct value *qrt_build_scalar(struct graph *graph, const char *name, float value) {
    void *data = qrt_duplicate(graph->region, &value, sizeof value);
    return qrt_graph_constant(graph, name, (struct array){.type = QRT_F32, .data = data});
}

struct value *qrt_build_zeros(struct graph *graph, const char *name, int64_t count) {
    return qrt_graph_constant(graph, name,
                              qrt_array_create(graph->region, QRT_F32, (qrt_shape){1, {count}}));
}

struct value *qrt_build_reshape(struct graph *graph, const char *name, struct value *x,
                                struct shape shape) {
    if (!x || qrt_shapes_equal(&x->shape, &shape))
        return x;
    return qrt_build(graph, &qrt_op_reshape, name, &shape, INPUTS(x));
}

struct value *qrt_build_rank(struct graph *graph, struct value *x, int rank) {
    if (!x || x->shape.rank >= rank)
        return x;
    struct shape shape = {.rank = rank};
    int added = rank - x->shape.rank;
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = axis < added ? DIM_ONE : x->shape.dims[axis - added];
    return qrt_build_reshape(graph, qrt_part_name(graph, x->name, "broadcast"), x, shape);
}

struct value *qrt_build_trailing_rank(struct graph *graph, struct value *x, int rank) {
    if (!x || x->shape.rank >= rank)
        return x;
    struct shape shape = x->shape;
    while (shape.rank < rank)
        shape.dims[shape.rank++] = DIM_ONE;
    return qrt_build_reshape(graph, qrt_part_name(graph, x->name, "broadcast"), x, shape);
}

struct value *qrt_build_activation(struct graph *graph, const char *name, struct value *x,
                                   struct unary_params params) {
    return qrt_build(graph, &qrt_op_unary, name, &params, INPUTS(x));
}

struct value *qrt_build_unary(struct graph *graph, const char *name, enum unary_function function,
                              struct value *x) {
    bool hard = function == UNARY_HARD_SIGMOID || function == UNARY_HARD_SWISH;
    return qrt_build_activation(
        graph, name, x, (struct unary_params){function, hard ? 1.0F / 6 : 0, hard ? 0.5F : 0});
}

struct value *qrt_build_binary(struct graph *graph, const char *name, enum binary_function function,
                               struct value *left, struct value *right) {
    if (!left || !right)
        return NULL;
    if (left->type != QRT_F32 && !left->quantization && function != BINARY_PRELU)
        return qrt_build_compute(graph, name, qrt_compute_of(function), INPUTS(left, right));
    left = qrt_build_rank(graph, left, right->shape.rank);
    right = qrt_build_rank(graph, right, left->shape.rank);
    return qrt_build(graph, &qrt_op_binary, name, &(struct binary_attributes){function},
                     INPUTS(left, right));
}

bool qrt_keeps_order(const struct shape *shape, const struct permutation *order) {
    int latest = -1;
    for (int i = 0; i < shape->rank; i++) {
        int axis = order->axes[i];
        if (shape->dims[axis] == DIM_ONE)
            continue;
        if (axis < latest)
            return false;
        latest = axis;
    }
    return true;
}

struct permutation qrt_invert_order(const struct permutation *order, int rank) {
    struct permutation inverse = {{0}};
    for (int axis = 0; axis < rank; axis++)
        inverse.axes[order->axes[axis]] = axis;
    return inverse;
}

struct shape qrt_permute_shape(const struct shape *shape, const struct permutation *order) {
    struct shape result = {.rank = shape->rank};
    for (int i = 0; i < shape->rank; i++)
        result.dims[i] = shape->dims[order->axes[i]];
    return result;
}

struct value *qrt_build_transpose(struct graph *graph, const char *name, struct value *x,
                                  struct permutation order) {
    return qrt_build(graph, &qrt_op_transpose, name, &order, INPUTS(x));
}

struct value *qrt_build_rearrange(struct graph *graph, const char *name, struct value *x,
                                  const struct rearrangement *rearrangement) {
    x = qrt_build_reshape(graph, qrt_part_name(graph, name, "split"), x, rearrangement->split);
    x = qrt_build_transpose(graph, name, x, rearrangement->order);
    return qrt_build_reshape(graph, qrt_part_name(graph, name, "joined"), x, rearrangement->joined);
}

struct slice_attributes qrt_whole_slice(const struct shape *shape) {
    struct slice_attributes slice = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        slice.size[axis] = shape->dims[axis];
        slice.step[axis] = 1;
    }
    return slice;
}

struct value *qrt_build_spans(struct graph *graph, const char *name, struct value *x, int axis,
                              const struct span *spans, int count) {
    if (!x)
        return NULL;
    struct value **parts = NEW(graph->region, struct value *, count);
    const char *part_name = count == 1 ? name : qrt_part_name(graph, name, "part");
    struct slice_attributes slice = qrt_whole_slice(&x->shape);
    for (int i = 0; i < count; i++) {
        slice.start[axis] = spans[i].start;
        slice.size[axis] = spans[i].size;
        parts[i] = qrt_build(graph, &qrt_op_slice, part_name, &slice, INPUTS(x));
    }
    if (count == 1)
        return parts[0];
    return qrt_build(graph, &qrt_op_concat, name, &(struct axis_attributes){axis}, parts, count);
}

struct value *qrt_build_span(struct graph *graph, const char *name, struct value *x, int axis,
                             int64_t start, int64_t size) {
    struct span span = {qrt_dim(graph->dims, start), qrt_dim(graph->dims, size)};
    return qrt_build_spans(graph, name, x, axis, &span, 1);
}

int64_t qrt_window_reach(const struct window *window, int axis) {
    return ((int64_t)window->size[axis] - 1) * window->dilation[axis] + 1;
}

bool qrt_is_unpadded(const struct padding *padding) {
    return padding->before[0] == DIM_ZERO && padding->before[1] == DIM_ZERO &&
           padding->after[0] == DIM_ZERO && padding->after[1] == DIM_ZERO;
}

struct padding qrt_same_padding(struct graph *graph, const struct value *image,
                                const struct window *window, bool odd_first) {
    struct dim_table *dims = graph->dims;
    struct padding padding;
    for (int axis = 0; axis < 2; axis++) {
        /* The last window starts at the last multiple of the stride inside the image. */
        dim_id last = qrt_dim_subtract(dims, image->shape.dims[1 + axis], DIM_ONE);
        dim_id stride = qrt_dim(dims, window->stride[axis]);
        dim_id start = qrt_dim_multiply(dims, qrt_dim_divide(dims, last, stride), stride);
        dim_id beyond = qrt_dim(dims, qrt_window_reach(window, axis) - 1);
        dim_id total = qrt_dim_subtract(dims, qrt_dim_add(dims, start, beyond), last);
        total = beyond == DIM_ZERO ? DIM_ZERO : qrt_dim_max(dims, total, DIM_ZERO);
        dim_id two = qrt_dim(dims, 2);
        dim_id smaller = qrt_dim_divide(dims, total, two);
        dim_id larger = qrt_dim_divide(dims, qrt_dim_add(dims, total, DIM_ONE), two);
        padding.before[axis] = odd_first ? larger : smaller;
        padding.after[axis] = odd_first ? smaller : larger;
    }
    return padding;
}

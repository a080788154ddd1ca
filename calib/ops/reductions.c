/* The builders of arithmetic.h that run along axes. */
#include "calib/ops/arithmetic.h"
#include "calib/ops/moves.h"

struct value *qrt_build_scan(struct graph *graph, const char *name, struct value *x, int axis,
                             struct scan_params scan) {
    if (!x)
        return NULL;
    struct shape shape = x->shape;
    x = qrt_build_around(graph, name, x, axis);
    /* The step's lanes run along the last axis, so that should not be the short one. */
    bool swapped = x && x->shape.dims[2] == DIM_ONE;
    const struct permutation swap = {{2, 1, 0}};
    x = swapped ? qrt_build_transpose(graph, name, x, swap) : x;
    x = qrt_build(graph, &qrt_op_scan, name, &scan, INPUTS(x));
    x = swapped ? qrt_build_transpose(graph, name, x, swap) : x;
    if (scan.mode == SCAN_TOTAL)
        shape.dims[axis] = DIM_ONE;
    return qrt_build_reshape(graph, name, x, shape);
}

/* A sum, mean, maximum, minimum or product, which keeps the axes. */
static struct value *fold(struct graph *graph, const char *name, struct value *x,
                          enum reduction_function function, const bool *axes) {
    if (!x)
        return NULL;
    struct reduce_attributes reduce = {.function = (enum reduce_function)function};
    dim_id count = DIM_ONE;
    bool may_be_empty = false;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        reduce.axes[axis] = axes[axis];
        dim_id size = x->shape.dims[axis];
        count = qrt_dim_multiply(graph->dims, count, axes[axis] ? size : DIM_ONE);
        may_be_empty |= axes[axis] && (size == DIM_ZERO || qrt_dim_is_measured(graph->dims, size));
    }
    bool formulas = !x->data && qrt_is_known(x);
    if (x->type == QRT_F32 && function != REDUCTION_PRODUCT && !may_be_empty && !formulas)
        return qrt_build(graph, &qrt_op_reduce, name, &reduce, INPUTS(x));
    static const enum compute_function functions[] = {[REDUCTION_SUM] = COMPUTE_ADD,
                                                      [REDUCTION_MEAN] = COMPUTE_ADD,
                                                      [REDUCTION_MAX] = COMPUTE_MAX,
                                                      [REDUCTION_MIN] = COMPUTE_MIN,
                                                      [REDUCTION_PRODUCT] = COMPUTE_MULTIPLY};
    qrt_type type = x->type;
    if (function == REDUCTION_MEAN && type != QRT_F32)
        x = qrt_build_cast(graph, name, x, QRT_I64);
    for (int axis = 0; x && axis < x->shape.rank; axis++)
        if (axes[axis])
            x = qrt_build_scan(graph, name, x, axis,
                               (struct scan_params){.function = functions[function]});
    if (x && function == REDUCTION_MEAN)
        x = qrt_build_compute(graph, name, COMPUTE_DIVIDE,
                              INPUTS(x, qrt_build_size(graph, name, x->type, count)));
    return qrt_build_cast(graph, name, x, type);
}

/* log(sum(exp(x))), for an `x` whose largest is 0. */
static struct value *log_sum_exp(struct graph *graph, const char *name, struct value *x,
                                 const bool *axes) {
    x = fold(graph, name, qrt_build_unary(graph, name, UNARY_EXP, x), REDUCTION_SUM, axes);
    return qrt_build_compute(graph, name, COMPUTE_LOG, INPUTS(x));
}

/* The largest along the axes, kept finite so that it can be subtracted. */
static struct value *peak_of(struct graph *graph, const char *name, struct value *x,
                             const bool *axes) {
    return qrt_build_clamp(graph, name, fold(graph, name, x, REDUCTION_MAX, axes),
                           (struct clamp){-0x1p127F, 0x1p127F});
}

struct value *qrt_build_log_softmax(struct graph *graph, const char *name, struct value *x,
                                    int axis) {
    bool axes[QRT_MAX_RANK] = {false};
    axes[axis] = true;
    x = qrt_build_binary(graph, name, BINARY_SUBTRACT, x, peak_of(graph, name, x, axes));
    return qrt_build_binary(graph, name, BINARY_SUBTRACT, x, log_sum_exp(graph, name, x, axes));
}

static struct value *reduce_in_place(struct graph *graph, const char *name, struct value *x,
                                     enum reduction_function function, const bool *axes) {
    switch (function) {
    case REDUCTION_SUM_SQUARE:
        return fold(graph, name, qrt_build_binary(graph, name, BINARY_MULTIPLY, x, x),
                    REDUCTION_SUM, axes);
    case REDUCTION_L1:
        x = qrt_build_compute(graph, name, COMPUTE_ABS, INPUTS(x));
        return fold(graph, name, x, REDUCTION_SUM, axes);
    case REDUCTION_L2:
        x = reduce_in_place(graph, name, x, REDUCTION_SUM_SQUARE, axes);
        return qrt_build_unary(graph, name, UNARY_SQRT, x);
    case REDUCTION_LOG_SUM:
        x = fold(graph, name, x, REDUCTION_SUM, axes);
        return qrt_build_compute(graph, name, COMPUTE_LOG, INPUTS(x));
    case REDUCTION_LOG_SUM_EXP: {
        struct value *peak = peak_of(graph, name, x, axes);
        x = log_sum_exp(graph, name, qrt_build_binary(graph, name, BINARY_SUBTRACT, x, peak), axes);
        return qrt_build_binary(graph, name, BINARY_ADD, x, peak);
    }
    default:
        return fold(graph, name, x, function, axes);
    }
}

struct value *qrt_build_reduce(struct graph *graph, const char *name, struct value *x,
                               struct reduction reduction) {
    x = reduce_in_place(graph, name, x, reduction.function, reduction.axes);
    struct shape kept = {0};
    for (int axis = 0; x && axis < x->shape.rank; axis++)
        if (reduction.keeps_axes || !reduction.axes[axis])
            kept.dims[kept.rank++] = x->shape.dims[axis];
    return qrt_build_reshape(graph, qrt_part_name(graph, name, "squeezed"), x, kept);
}

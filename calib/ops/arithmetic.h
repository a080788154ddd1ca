/* Builders for arithmetic on any type. They behave as those of build.h do. */
#ifndef QRT_CALIB_OPS_ARITHMETIC_H
#define QRT_CALIB_OPS_ARITHMETIC_H

#include "calib/ops/build.h"

/* A scalar constant; and one that fills a shape. */
struct value *qrt_build_number(struct graph *graph, const char *name, qrt_type type, double number);
struct value *qrt_build_filled(struct graph *graph, const char *name, qrt_type type, double number,
                               struct shape shape);

/* Any function but COMPUTE_CAST and COMPUTE_ELU, on INPUTS(...) of one type, which broadcast as in
 * NumPy. A condition is a bool, and an exponent of any type. Floats get the ops that have an int8
 * form, where there is one. */
struct value *qrt_build_compute(struct graph *graph, const char *name,
                                enum compute_function function, struct value *const *inputs,
                                int input_count);

/* function(x, number), with the number in the type of `x`. */
struct value *qrt_build_with_number(struct graph *graph, const char *name,
                                    enum compute_function function, struct value *x, double number);

/* Integers stay within the limits, and a limit beyond their type's range does nothing. */
struct value *qrt_build_clamp(struct graph *graph, const char *name, struct value *x,
                              struct clamp clamp);

struct value *qrt_build_cast(struct graph *graph, const char *name, struct value *x, qrt_type type);
struct value *qrt_build_elu(struct graph *graph, const char *name, struct value *x, float alpha);
struct value *qrt_build_log_softmax(struct graph *graph, const char *name, struct value *x,
                                    int axis);

/* COMPUTE_FUNCTION_COUNT if there is none. */
enum compute_function qrt_compute_of(enum binary_function function);

/* On bools, the maximum is "any" and the minimum "all". */
enum reduction_function {
    REDUCTION_SUM = REDUCE_SUM,
    REDUCTION_MEAN = REDUCE_MEAN,
    REDUCTION_MAX = REDUCE_MAX,
    REDUCTION_MIN = REDUCE_MIN,
    REDUCTION_PRODUCT,
    REDUCTION_SUM_SQUARE,
    REDUCTION_L1,
    REDUCTION_L2,
    REDUCTION_LOG_SUM,
    REDUCTION_LOG_SUM_EXP,
};

struct reduction {
    enum reduction_function function;
    bool axes[QRT_MAX_RANK];
    bool keeps_axes;
};
struct value *qrt_build_reduce(struct graph *graph, const char *name, struct value *x,
                               struct reduction reduction);

/* Running sums or products along an axis. */
struct value *qrt_build_scan(struct graph *graph, const char *name, struct value *x, int axis,
                             struct scan_params scan);

/* The i64 vector 0, 1, ..., count - 1. */
struct value *qrt_build_count(struct graph *graph, const char *name, dim_id count);

/* The same, along one axis of `shape`, with size 1 along the others. */
struct value *qrt_build_positions(struct graph *graph, const char *name, const struct shape *shape,
                                  int axis);

/* From `start` to just before `limit`. The length must not depend on the data. */
struct value *qrt_build_range(struct graph *graph, const char *name, struct value *start,
                              struct value *limit, struct value *delta);

#endif

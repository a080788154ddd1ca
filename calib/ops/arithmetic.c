#include "calib/ops/arithmetic.h"

#include "calib/ops/moves.h"
#include "runtime/tensor.h"

struct value *qrt_build_number(struct graph *graph, const char *name, qrt_type type,
                               double number) {
    struct array array = qrt_array_create(graph->region, type, (qrt_shape){0});
    if (type == QRT_F32)
        *(float *)array.data = (float)number;
    else
        qrt_store_integer(type, array.data, 0, (int64_t)number);
    return qrt_graph_constant(graph, qrt_part_name(graph, name, "number"), array);
}

struct value *qrt_build_with_number(struct graph *graph, const char *name,
                                    enum compute_function function, struct value *x,
                                    double number) {
    return x ? qrt_build_compute(graph, name, function,
                                 INPUTS(x, qrt_build_number(graph, name, x->type, number)))
             : NULL;
}

enum compute_function qrt_compute_of(enum binary_function function) {
    static const enum compute_function functions[] = {
        [BINARY_ADD] = COMPUTE_ADD,           [BINARY_SUBTRACT] = COMPUTE_SUBTRACT,
        [BINARY_MULTIPLY] = COMPUTE_MULTIPLY, [BINARY_DIVIDE] = COMPUTE_DIVIDE,
        [BINARY_MIN] = COMPUTE_MIN,           [BINARY_MAX] = COMPUTE_MAX,
    };
    return function < COUNT_OF(functions) ? functions[function] : COMPUTE_FUNCTION_COUNT;
}

static struct value *build_unary(struct graph *graph, const char *name,
                                 enum unary_function function, struct value *x) {
    return qrt_build(graph, &qrt_op_unary, name, &(struct unary_params){.function = function},
                     INPUTS(x));
}

struct value *qrt_build_cast(struct graph *graph, const char *name, struct value *x,
                             qrt_type type) {
    if (!x || x->type == type)
        return x;
    if (x->type == QRT_U8 && type == QRT_F32)
        return qrt_build(graph, &qrt_op_convert, name, NULL, INPUTS(x));
    struct compute_attributes cast = {{.function = COMPUTE_CAST}, type};
    return qrt_build(graph, &qrt_op_compute, name, &cast, INPUTS(x));
}

struct value *qrt_build_elu(struct graph *graph, const char *name, struct value *x, float alpha) {
    return qrt_build(graph, &qrt_op_math, name, &(struct compute_params){COMPUTE_ELU, alpha},
                     INPUTS(x));
}

/* NAN unless `value` is one stored number. */
static double sole_number(const struct graph *graph, const struct value *value) {
    struct array array = qrt_value_array(graph, value);
    if (!value->data || qrt_array_elements(&array) != 1)
        return NAN;
    return value->type == QRT_F32 ? *(const float *)value->data
                                  : (double)qrt_load_integer(value->type, value->data, 0);
}

static bool is_simple_exponent(double exponent, qrt_type type) {
    return exponent == 1 || exponent == 2 || exponent == 3 || (exponent == 0.5 && type == QRT_F32);
}

static struct value *simple_power(struct graph *graph, const char *name, struct value *x,
                                  double exponent) {
    if (exponent == 0.5)
        return build_unary(graph, name, UNARY_SQRT, x);
    struct value *y = x;
    for (int i = 1; i < (int)exponent; i++)
        y = qrt_build_binary(graph, name, BINARY_MULTIPLY, y, x);
    return y;
}

/* Returns the type that the function works on, or 0. */
static qrt_type check_types(struct graph *graph, enum compute_function function,
                            struct value *const *inputs, int count) {
    struct compute_signature signature = qrt_compute_signatures[function];
    const struct value *first = inputs[function == COMPUTE_SELECT], *last = inputs[count - 1];
    if (function == COMPUTE_SELECT && inputs[0]->type != QRT_BOOL)
        return qrt_fail(graph->error, "its condition '%s' should be bool, but is %s",
                        inputs[0]->name, qrt_type_name(inputs[0]->type));
    if (first->type != last->type && function != COMPUTE_POWER)
        return qrt_fail(graph->error, "'%s' is %s and '%s' is %s, but they should have one type",
                        first->name, qrt_type_name(first->type), last->name,
                        qrt_type_name(last->type));
    if (signature.domain == (first->type == QRT_F32 ? ON_INTEGERS : ON_REALS))
        return qrt_fail(graph->error, "'%s' should be %s, but is %s", first->name,
                        first->type == QRT_F32 ? "an integer or bool" : "f32",
                        qrt_type_name(first->type));
    return first->type;
}

static struct value *float_function(struct graph *graph, const char *name,
                                    enum compute_function function, struct value *x) {
    if (function == COMPUTE_NEGATE)
        return qrt_build_with_number(graph, name, COMPUTE_MULTIPLY, x, -1);
    if (function == COMPUTE_ABS)
        return build_unary(graph, name, UNARY_ABS, x);
    return qrt_build(graph, &qrt_op_math, name, &(struct compute_params){.function = function},
                     INPUTS(x));
}

struct value *qrt_build_compute(struct graph *graph, const char *name,
                                enum compute_function function, struct value *const *inputs,
                                int input_count) {
    struct compute_signature signature = qrt_compute_signatures[function];
    if (input_count != signature.operands)
        return REFUSE_BUILD(graph, "it takes %d inputs, but has %d", signature.operands,
                            input_count);
    int rank = 0;
    for (int i = 0; i < input_count; i++) {
        if (!inputs[i])
            return NULL;
        rank = (int)max_i64(rank, inputs[i]->shape.rank);
    }
    qrt_type type = check_types(graph, function, inputs, input_count);
    if (!type)
        return NULL;
    struct value *operands[COMPUTE_MAX_OPERANDS] = {0};
    for (int i = 0; i < input_count; i++)
        operands[i] = qrt_build_rank(graph, inputs[i], rank);
    if (function == COMPUTE_POWER && is_simple_exponent(sole_number(graph, inputs[1]), type))
        return simple_power(graph, name, operands[0], sole_number(graph, inputs[1]));
    if (type == QRT_F32 && input_count == 1 && signature.domain != TO_BOOL)
        return float_function(graph, name, function, operands[0]);
    for (enum binary_function binary = 0; type == QRT_F32 && binary < BINARY_FUNCTION_COUNT;
         binary++)
        if (qrt_compute_of(binary) == function)
            return qrt_build_binary(graph, name, binary, inputs[0], inputs[1]);
    struct compute_attributes compute = {{.function = function},
                                         signature.domain == TO_BOOL ? QRT_BOOL : type};
    return qrt_build(graph, &qrt_op_compute, name, &compute, operands, input_count);
}

/* Scans and reductions. */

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
    x = fold(graph, name, build_unary(graph, name, UNARY_EXP, x), REDUCTION_SUM, axes);
    return qrt_build_compute(graph, name, COMPUTE_LOG, INPUTS(x));
}

/* The largest along the axes, kept finite so that it can be subtracted. */
static struct value *peak_of(struct graph *graph, const char *name, struct value *x,
                             const bool *axes) {
    return qrt_build(graph, &qrt_op_clamp, name, &(struct clamp){-0x1p127F, 0x1p127F},
                     INPUTS(fold(graph, name, x, REDUCTION_MAX, axes)));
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
        return fold(graph, name, simple_power(graph, name, x, 2), REDUCTION_SUM, axes);
    case REDUCTION_L1:
        x = qrt_build_compute(graph, name, COMPUTE_ABS, INPUTS(x));
        return fold(graph, name, x, REDUCTION_SUM, axes);
    case REDUCTION_L2:
        x = reduce_in_place(graph, name, x, REDUCTION_SUM_SQUARE, axes);
        return build_unary(graph, name, UNARY_SQRT, x);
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

/* Ranges. */

struct value *qrt_build_count(struct graph *graph, const char *name, dim_id count) {
    return qrt_build(graph, &qrt_op_count, name, &count, NULL, 0);
}

struct value *qrt_build_positions(struct graph *graph, const char *name, const struct shape *shape,
                                  int axis) {
    struct shape line = {.rank = shape->rank};
    for (int i = 0; i < shape->rank; i++)
        line.dims[i] = i == axis ? shape->dims[i] : DIM_ONE;
    return qrt_build_reshape(graph, name, qrt_build_count(graph, name, shape->dims[axis]), line);
}

struct value *qrt_build_range(struct graph *graph, const char *name, struct value *start,
                              struct value *limit, struct value *delta) {
    start = qrt_build_reshape(graph, name, start, (struct shape){0});
    limit = qrt_build_reshape(graph, name, limit, (struct shape){0});
    delta = qrt_build_reshape(graph, name, delta, (struct shape){0});
    if (!start || !limit || !delta)
        return NULL;
    if (sole_number(graph, delta) == 0)
        return REFUSE_BUILD(graph, "it has a step of 0");
    /* The length rounds up. */
    struct value *span = qrt_build_compute(graph, name, COMPUTE_SUBTRACT, INPUTS(limit, start));
    if (start->type == QRT_F32) {
        span = qrt_build_compute(graph, name, COMPUTE_DIVIDE, INPUTS(span, delta));
        span = qrt_build_compute(graph, name, COMPUTE_CEIL, INPUTS(span));
    } else {
        struct value *sign = qrt_build_compute(graph, name, COMPUTE_SIGN, INPUTS(delta));
        struct value *lift = qrt_build_compute(graph, name, COMPUTE_SUBTRACT, INPUTS(delta, sign));
        span = qrt_build_compute(graph, name, COMPUTE_ADD, INPUTS(span, lift));
        span = qrt_build_compute(graph, name, COMPUTE_FLOOR_DIVIDE, INPUTS(span, delta));
    }
    span = qrt_build_cast(graph, name, span, QRT_I64);
    struct dim_list length;
    if (!span || !qrt_value_dims(graph, span, "length", &length))
        return NULL;
    struct value *y =
        qrt_build_count(graph, name, qrt_dim_max(graph->dims, length.items[0], DIM_ZERO));
    y = qrt_build_cast(graph, name, y, start->type);
    if (sole_number(graph, delta) != 1)
        y = qrt_build_compute(graph, name, COMPUTE_MULTIPLY, INPUTS(y, delta));
    return sole_number(graph, start) == 0
               ? y
               : qrt_build_compute(graph, name, COMPUTE_ADD, INPUTS(y, start));
}

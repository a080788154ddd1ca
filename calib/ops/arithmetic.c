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

struct value *qrt_build_filled(struct graph *graph, const char *name, qrt_type type, double number,
                               struct shape shape) {
    return qrt_build_expand(graph, name, qrt_build_number(graph, name, type, number), shape);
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

struct value *qrt_build_clamp(struct graph *graph, const char *name, struct value *x,
                              struct clamp clamp) {
    if (!x || x->type == QRT_F32)
        return qrt_build(graph, &qrt_op_clamp, name, &clamp, INPUTS(x));
    double values = ldexp(1, 8 * (int)qrt_type_bytes(x->type));
    double least = x->type == QRT_U8 ? 0 : -values / 2, most = least + values - 1;
    double low = ceilf(clamp.low), high = floorf(clamp.high);
    if (x->type == QRT_BOOL || low >= least + values || high < least)
        return REFUSE_BUILD(graph, "it cannot limit %s to %g..%g", qrt_type_name(x->type), low,
                            high);
    if (low > least)
        x = qrt_build_with_number(graph, name, COMPUTE_MAX, x, low);
    return high < most ? qrt_build_with_number(graph, name, COMPUTE_MIN, x, high) : x;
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
        return qrt_build_unary(graph, name, UNARY_SQRT, x);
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
        return qrt_build_unary(graph, name, UNARY_ABS, x);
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
            return qrt_build_binary(graph, name, binary, operands[0], operands[1]);
    struct compute_attributes compute = {{.function = function},
                                         signature.domain == TO_BOOL ? QRT_BOOL : type};
    return qrt_build(graph, &qrt_op_compute, name, &compute, operands, input_count);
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

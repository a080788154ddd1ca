/* The ops that work element by element, and so in any order of axes. */
#include "importers/onnx/export/writer.h"

#include "calib/graph/quantization.h"

#include <string.h>

static struct held write_binary(struct onnx_writer *writer, const struct node *node) {
    static const char *const ops[BINARY_FUNCTION_COUNT] = {
        [BINARY_ADD] = "Add",    [BINARY_SUBTRACT] = "Sub", [BINARY_MULTIPLY] = "Mul",
        [BINARY_DIVIDE] = "Div", [BINARY_MIN] = "Min",      [BINARY_MAX] = "Max",
        [BINARY_PRELU] = "PRelu"};
    enum binary_function function = qrt_binary_function(node);
    struct permutation order = qrt_onnx_shared_order(writer, node);
    const char *a = qrt_onnx_read(writer, node->inputs[0], order);
    const char *b = qrt_onnx_read(writer, node->inputs[1], order);
    struct shape shape = qrt_onnx_held_shape(&node->outputs[0]->shape, order);
    if (function == BINARY_PRELU &&
        !qrt_shapes_equal(&node->inputs[0]->shape, &node->outputs[0]->shape))
        a = OP(writer, "Expand", a, qrt_onnx_emit_dims(writer, shape.dims, (size_t)shape.rank));
    return (struct held){OP(writer, ops[function], a, b), order, NULL};
}

static bool are_all(const float *numbers, int64_t count, float number) {
    for (int64_t i = 0; i < count; i++)
        if (numbers[i] != number)
            return false;
    return true;
}

static struct held write_affine(struct onnx_writer *writer, const struct node *node) {
    const struct affine_attributes *affine = node->attributes;
    struct held x = qrt_onnx_find(writer, node->inputs[0]);
    int rank = node->inputs[0]->shape.rank;
    int axis = affine->count > 1 ? qrt_onnx_place(x.order, affine->axis) : 0;
    const char *y = x.name;
    if (!are_all(affine->scales, affine->count, 1))
        y = OP(writer, "Mul", y,
               qrt_onnx_emit_along(writer, affine->scales, affine->count, axis, rank));
    if (!are_all(affine->shifts, affine->count, 0))
        y = OP(writer, "Add", y,
               qrt_onnx_emit_along(writer, affine->shifts, affine->count, axis, rank));
    return y == x.name ? x : (struct held){y, x.order, NULL};
}

/* A ReLU is mostly left to the rounding, whose range starts at 0. */
static struct held write_clamp(struct onnx_writer *writer, const struct node *node) {
    struct clamp limits = *(const struct clamp *)node->attributes, stored;
    struct held x = qrt_onnx_find(writer, node->inputs[0]);
    const struct value *output = node->outputs[0];
    qrt_stored_clamp(output->quantization, limits, &stored);
    if (export_rounds(writer->model, output) && stored.low == 0 && stored.high == UINT8_MAX)
        return x;
    if (limits.low == 0 && limits.high == INFINITY)
        return (struct held){OP(writer, "Relu", x.name), x.order, NULL};
    const char *low = limits.low == -INFINITY ? NULL : REAL(writer, limits.low);
    const char *high = limits.high == INFINITY ? NULL : REAL(writer, limits.high);
    return (struct held){OP(writer, "Clip", x.name, low, high), x.order, NULL};
}

/* Unary functions. GELU has the spelling that runtimes recognise. */

static const char *emit_gelu(struct onnx_writer *writer, const char *x, bool by_tanh) {
    const char *curve = NULL;
    if (by_tanh) {
        const char *cube = OP(writer, "Pow", x, REAL(writer, 3));
        const char *sum = OP(writer, "Add", x, OP(writer, "Mul", cube, REAL(writer, 0.044715)));
        curve = OP(writer, "Tanh", OP(writer, "Mul", sum, REAL(writer, M_2_SQRTPI * M_SQRT1_2)));
    } else {
        curve = OP(writer, "Erf", OP(writer, "Div", x, REAL(writer, M_SQRT2)));
    }
    x = OP(writer, "Mul", x, OP(writer, "Add", curve, REAL(writer, 1)));
    return OP(writer, "Mul", x, REAL(writer, 0.5));
}

static const char *emit_unary(struct onnx_writer *writer, const char *x,
                              struct unary_params unary) {
    static const char *const plain[UNARY_FUNCTION_COUNT] = {
        [UNARY_SIGMOID] = "Sigmoid", [UNARY_TANH] = "Tanh", [UNARY_ERF] = "Erf",
        [UNARY_EXP] = "Exp",         [UNARY_SQRT] = "Sqrt", [UNARY_ABS] = "Abs"};
    switch (unary.function) {
    case UNARY_LEAKY_RELU:
        x = OP(writer, "LeakyRelu", x);
        qrt_onnx_set_real(writer, "alpha", unary.alpha);
        return x;
    case UNARY_HARD_SIGMOID:
    case UNARY_HARD_SWISH: {
        const char *ramp = OP(writer, "HardSigmoid", x);
        qrt_onnx_set_real(writer, "alpha", unary.alpha);
        qrt_onnx_set_real(writer, "beta", unary.beta);
        return unary.function == UNARY_HARD_SWISH ? OP(writer, "Mul", x, ramp) : ramp;
    }
    case UNARY_SWISH:
        return OP(writer, "Mul", x, OP(writer, "Sigmoid", x));
    case UNARY_GELU:
    case UNARY_GELU_TANH:
        return emit_gelu(writer, x, unary.function == UNARY_GELU_TANH);
    default:
        return OP(writer, plain[unary.function], x);
    }
}

static struct held write_unary(struct onnx_writer *writer, const struct node *node) {
    struct held x = qrt_onnx_find(writer, node->inputs[0]);
    return (struct held){emit_unary(writer, x.name, *(const struct unary_params *)node->attributes),
                         x.order, NULL};
}

/* Storage. */

static struct held write_convert(struct onnx_writer *writer, const struct node *node) {
    const struct value *input = node->inputs[0];
    struct held x = qrt_onnx_find(writer, input);
    if (!input->quantization)
        x.name = qrt_onnx_emit_cast(writer, x.name, input->type, QRT_F32);
    return x;
}

static struct held write_fake_quantize(struct onnx_writer *writer, const struct node *node) {
    struct grid grid = ((const struct rounding_attributes *)node->attributes)->grid;
    return qrt_onnx_round(writer, qrt_onnx_find(writer, node->inputs[0]),
                          qrt_given_quantization(writer->region, grid));
}

/* quantize and dequantize, where the model itself has integers. */
static struct held write_integers(struct onnx_writer *writer, const struct node *node) {
    struct grid grid = ((const struct rounding_attributes *)node->attributes)->grid;
    bool rounds = node->op == &qrt_op_quantize;
    qrt_type type = (rounds ? node->outputs : node->inputs)[0]->type;
    struct held x = qrt_onnx_find(writer, node->inputs[0]);
    const char *scale = REAL(writer, grid.scale);
    const char *zero_point =
        qrt_onnx_emit_scalar(writer, type, grid.zero_point + (type == QRT_S8 ? INT8_MIN : 0));
    x.name = OP(writer, rounds ? "QuantizeLinear" : "DequantizeLinear", x.name, scale, zero_point);
    x.grid = rounds ? NULL : qrt_given_quantization(writer->region, grid);
    return x;
}

/* compute and math. */

static const char *const compute_ops[COMPUTE_FUNCTION_COUNT] = {
    [COMPUTE_SELECT] = "Where",
    [COMPUTE_ADD] = "Add",
    [COMPUTE_SUBTRACT] = "Sub",
    [COMPUTE_MULTIPLY] = "Mul",
    [COMPUTE_DIVIDE] = "Div",
    [COMPUTE_MIN] = "Min",
    [COMPUTE_MAX] = "Max",
    [COMPUTE_MODULO] = "Mod",
    [COMPUTE_POWER] = "Pow",
    [COMPUTE_EQUAL] = "Equal",
    [COMPUTE_LESS] = "Less",
    [COMPUTE_LESS_EQUAL] = "LessOrEqual",
    [COMPUTE_GREATER] = "Greater",
    [COMPUTE_GREATER_EQUAL] = "GreaterOrEqual",
    [COMPUTE_NOT] = "Not",
    [COMPUTE_AND] = "BitwiseAnd",
    [COMPUTE_OR] = "BitwiseOr",
    [COMPUTE_XOR] = "BitwiseXor",
    [COMPUTE_NEGATE] = "Neg",
    [COMPUTE_ABS] = "Abs",
    [COMPUTE_SIGN] = "Sign",
    [COMPUTE_FLOOR] = "Floor",
    [COMPUTE_CEIL] = "Ceil",
    [COMPUTE_ROUND] = "Round",
    [COMPUTE_RECIPROCAL] = "Reciprocal",
    [COMPUTE_LOG] = "Log",
    [COMPUTE_SIN] = "Sin",
    [COMPUTE_COS] = "Cos",
    [COMPUTE_TAN] = "Tan",
    [COMPUTE_ASIN] = "Asin",
    [COMPUTE_ACOS] = "Acos",
    [COMPUTE_ATAN] = "Atan",
    [COMPUTE_SINH] = "Sinh",
    [COMPUTE_COSH] = "Cosh",
    [COMPUTE_ASINH] = "Asinh",
    [COMPUTE_ACOSH] = "Acosh",
    [COMPUTE_ATANH] = "Atanh",
    [COMPUTE_SOFTPLUS] = "Softplus",
    [COMPUTE_SOFTSIGN] = "Softsign",
    [COMPUTE_MISH] = "Mish",
    [COMPUTE_ELU] = "Elu"};

static const char *compute_obstacle(const struct graph *graph, const struct node *node) {
    (void)graph;
    uint32_t function = ((const struct compute_params *)node->attributes)->function;
    return function == COMPUTE_SHIFT_LEFT || function == COMPUTE_SHIFT_RIGHT ? "a bit shift" : NULL;
}

static qrt_type real_type(const struct value *value) {
    return value->quantization ? QRT_F32 : value->type;
}

/* The type that the operands are given. Runtimes have few ops for integers of one byte. */
static qrt_type working_type(const struct node *node, uint32_t function) {
    if (function == COMPUTE_CAST)
        return node->outputs[0]->type;
    bool real = real_type(node->outputs[0]) == QRT_F32, wide = false, logical = true;
    for (int i = function == COMPUTE_SELECT; i < node->input_count; i++) {
        real |= real_type(node->inputs[i]) == QRT_F32;
        wide |= node->inputs[i]->type == QRT_I64;
        logical &= node->inputs[i]->type == QRT_BOOL;
    }
    if (function == COMPUTE_NOT ||
        (logical && qrt_compute_signatures[function].domain == ON_INTEGERS))
        return QRT_BOOL;
    return real ? QRT_F32 : wide ? QRT_I64 : QRT_I32;
}

static const char *emit_remainder(struct onnx_writer *writer, const char *a, const char *b) {
    const char *rest = OP(writer, "Mod", a, b);
    qrt_onnx_set_integer(writer, "fmod", 1);
    return rest;
}

static const char *emit_real_modulo(struct onnx_writer *writer, const char *a, const char *b) {
    const char *rest = emit_remainder(writer, a, b);
    const char *sign = OP(writer, "Mul", rest, OP(writer, "Sign", b));
    const char *opposed = OP(writer, "Less", sign, REAL(writer, 0));
    return OP(writer, "Where", opposed, OP(writer, "Add", rest, b), rest);
}

static const char *emit_compute(struct onnx_writer *writer, uint32_t function, qrt_type type,
                                const char *const *x) {
    bool real = type == QRT_F32;
    switch (function) {
    case COMPUTE_CAST:
        return x[0];
    case COMPUTE_NOT_EQUAL:
        return OP(writer, "Not", OP(writer, "Equal", x[0], x[1]));
    case COMPUTE_REMAINDER:
        return emit_remainder(writer, x[0], x[1]);
    case COMPUTE_MODULO:
        if (real)
            return emit_real_modulo(writer, x[0], x[1]);
        break;
    case COMPUTE_FLOOR_DIVIDE:
        return real ? OP(writer, "Floor", OP(writer, "Div", x[0], x[1]))
                    : OP(writer, "Div", OP(writer, "Sub", x[0], OP(writer, "Mod", x[0], x[1])),
                         x[1]);
    case COMPUTE_FLOOR:
    case COMPUTE_CEIL:
    case COMPUTE_ROUND:
        if (!real)
            return x[0];
        break;
    case COMPUTE_AND:
    case COMPUTE_OR:
    case COMPUTE_XOR:
        if (type == QRT_BOOL)
            return OP(writer, compute_ops[function] + strlen("Bitwise"), x[0], x[1]);
        break;
    default:
        break;
    }
    return qrt_onnx_emit(writer, compute_ops[function], x, COMPUTE_MAX_OPERANDS);
}

/* The attributes of both ops start with a struct compute_params. */
static struct held write_compute(struct onnx_writer *writer, const struct node *node) {
    const struct compute_params *params = node->attributes;
    struct permutation order = qrt_onnx_shared_order(writer, node);
    qrt_type type = working_type(node, params->function);
    const char *operands[COMPUTE_MAX_OPERANDS] = {0};
    for (int i = 0; i < node->input_count; i++)
        operands[i] = qrt_onnx_emit_cast(
            writer, qrt_onnx_read(writer, node->inputs[i], order), real_type(node->inputs[i]),
            params->function == COMPUTE_SELECT && i == 0 ? QRT_BOOL : type);
    const char *y = emit_compute(writer, params->function, type, operands);
    if (params->function == COMPUTE_ELU)
        qrt_onnx_set_real(writer, "alpha", params->alpha);
    if (qrt_compute_signatures[params->function].domain == TO_BOOL)
        type = QRT_BOOL;
    return (struct held){qrt_onnx_emit_cast(writer, y, type, real_type(node->outputs[0])), order,
                         NULL};
}

const struct op_writer qrt_onnx_elementwise_writers[] = {
    {&qrt_op_binary, write_binary, NULL},
    {&qrt_op_affine, write_affine, NULL},
    {&qrt_op_clamp, write_clamp, NULL},
    {&qrt_op_unary, write_unary, NULL},
    {&qrt_op_convert, write_convert, NULL},
    {&qrt_op_fake_quantize, write_fake_quantize, NULL},
    {&qrt_op_quantize, write_integers, NULL},
    {&qrt_op_dequantize, write_integers, NULL},
    {&qrt_op_compute, write_compute, compute_obstacle},
    {&qrt_op_math, write_compute, NULL},
    {0},
};

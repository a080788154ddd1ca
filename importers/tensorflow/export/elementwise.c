/* Arithmetic, comparisons and activations. */
#include "importers/tensorflow/export/writer.h"

struct tf_output qrt_tf_emit_select(struct tf_writer *writer, struct tf_output condition,
                                    struct tf_output a, struct tf_output b) {
    struct tf_output y = TF_BARE(writer, "SelectV2", a.type, condition, a, b);
    qrt_tf_set_type(writer, "T", a.type);
    return y;
}

struct tf_output qrt_tf_emit_less(struct tf_writer *writer, struct tf_output a,
                                  struct tf_output b) {
    return (struct tf_output){TF_OP(writer, "Less", a, b).name, TF_BOOL};
}

/* Activations. */

static struct tf_output emit_clamp(struct tf_writer *writer, struct tf_output x,
                                   struct clamp clamp) {
    if (clamp.low == 0 && clamp.high == 6)
        return TF_OP(writer, "Relu6", x);
    if (clamp.low > -INFINITY)
        x = clamp.low == 0 ? TF_OP(writer, "Relu", x) : TF_BY(writer, "Maximum", x, clamp.low);
    return clamp.high < INFINITY ? TF_BY(writer, "Minimum", x, clamp.high) : x;
}

static struct tf_output write_clamp(struct tf_writer *writer, const struct node *node) {
    return emit_clamp(writer, qrt_tf_read(writer, node, 0),
                      *(const struct clamp *)node->attributes);
}

static struct tf_output emit_ramp(struct tf_writer *writer, struct tf_output x,
                                  const struct unary_params *unary) {
    x = TF_BY(writer, "AddV2", TF_BY(writer, "Mul", x, unary->alpha), unary->beta);
    return emit_clamp(writer, x, (struct clamp){0, 1});
}

static struct tf_output emit_gelu(struct tf_writer *writer, struct tf_output x, bool exact) {
    struct tf_output curve;
    if (exact) {
        curve = TF_OP(writer, "Erf", TF_BY(writer, "Mul", x, M_SQRT1_2));
    } else {
        struct tf_output cube = TF_BY(writer, "Mul", TF_BY(writer, "Pow", x, 3), 0.044715);
        curve =
            TF_OP(writer, "Tanh",
                  TF_BY(writer, "Mul", TF_OP(writer, "AddV2", x, cube), M_2_SQRTPI * M_SQRT1_2));
    }
    curve = TF_BY(writer, "AddV2", curve, 1);
    return TF_OP(writer, "Mul", TF_BY(writer, "Mul", x, 0.5), curve);
}

static struct tf_output write_unary(struct tf_writer *writer, const struct node *node) {
    static const char *const ops[UNARY_FUNCTION_COUNT] = {
        [UNARY_SIGMOID] = "Sigmoid", [UNARY_TANH] = "Tanh", [UNARY_ERF] = "Erf",
        [UNARY_EXP] = "Exp",         [UNARY_SQRT] = "Sqrt", [UNARY_ABS] = "Abs"};
    const struct unary_params *unary = node->attributes;
    struct tf_output x = qrt_tf_read(writer, node, 0);
    switch (unary->function) {
    case UNARY_LEAKY_RELU:
        if (unary->alpha > 1) /* Some of TensorFlow's kernels take max(x, alpha * x). */
            return TF_OP(writer, "Minimum", x, TF_BY(writer, "Mul", x, unary->alpha));
        x = TF_OP(writer, "LeakyRelu", x);
        qrt_tf_set_real(writer, "alpha", unary->alpha);
        return x;
    case UNARY_SWISH:
        return TF_OP(writer, "Mul", x, TF_OP(writer, "Sigmoid", x));
    case UNARY_HARD_SIGMOID:
        return emit_ramp(writer, x, unary);
    case UNARY_HARD_SWISH:
        return TF_OP(writer, "Mul", x, emit_ramp(writer, x, unary));
    case UNARY_GELU:
    case UNARY_GELU_TANH:
        return emit_gelu(writer, x, unary->function == UNARY_GELU);
    default:
        return TF_OP(writer, ops[unary->function], x);
    }
}

/* Arithmetic on reals. */

static struct tf_output write_binary(struct tf_writer *writer, const struct node *node) {
    static const char *const ops[] = {
        [BINARY_ADD] = "AddV2",      [BINARY_SUBTRACT] = "Sub", [BINARY_MULTIPLY] = "Mul",
        [BINARY_DIVIDE] = "RealDiv", [BINARY_MIN] = "Minimum",  [BINARY_MAX] = "Maximum"};
    enum binary_function function = qrt_binary_function(node);
    struct tf_output a = qrt_tf_read(writer, node, 0), b = qrt_tf_read(writer, node, 1);
    if (function != BINARY_PRELU)
        return TF_OP(writer, ops[function], a, b);
    struct tf_output below = TF_OP(writer, "Mul", TF_BY(writer, "Minimum", a, 0), b);
    return TF_OP(writer, "AddV2", TF_OP(writer, "Relu", a), below);
}

static struct tf_output write_affine(struct tf_writer *writer, const struct node *node) {
    const struct affine_attributes *affine = node->attributes;
    qrt_shape along = {0};
    for (int axis = affine->axis; affine->count > 1 && axis < node->inputs[0]->shape.rank; axis++)
        along.dims[along.rank++] = axis == affine->axis ? affine->count : 1;
    struct tf_output x = qrt_tf_read(writer, node, 0);
    x = TF_OP(writer, "Mul", x, qrt_tf_emit_reals(writer, affine->scales, along));
    return TF_OP(writer, "AddV2", x, qrt_tf_emit_reals(writer, affine->shifts, along));
}

/* Functions of every type. */

static const char *const compute_ops[COMPUTE_FUNCTION_COUNT] = {
    [COMPUTE_ADD] = "AddV2",
    [COMPUTE_SUBTRACT] = "Sub",
    [COMPUTE_MULTIPLY] = "Mul",
    [COMPUTE_DIVIDE] = "Div",
    [COMPUTE_MIN] = "Minimum",
    [COMPUTE_MAX] = "Maximum",
    [COMPUTE_FLOOR_DIVIDE] = "FloorDiv",
    [COMPUTE_MODULO] = "FloorMod",
    [COMPUTE_REMAINDER] = "Mod",
    [COMPUTE_POWER] = "Pow",
    [COMPUTE_EQUAL] = "Equal",
    [COMPUTE_NOT_EQUAL] = "NotEqual",
    [COMPUTE_LESS] = "Less",
    [COMPUTE_LESS_EQUAL] = "LessEqual",
    [COMPUTE_GREATER] = "Greater",
    [COMPUTE_GREATER_EQUAL] = "GreaterEqual",
    [COMPUTE_AND] = "BitwiseAnd",
    [COMPUTE_OR] = "BitwiseOr",
    [COMPUTE_XOR] = "BitwiseXor",
    [COMPUTE_SHIFT_LEFT] = "LeftShift",
    [COMPUTE_SHIFT_RIGHT] = "RightShift",
    [COMPUTE_NEGATE] = "Neg",
    [COMPUTE_ABS] = "Abs",
    [COMPUTE_SIGN] = "Sign",
    [COMPUTE_FLOOR] = "Floor",
    [COMPUTE_CEIL] = "Ceil",
    [COMPUTE_ROUND] = "Rint",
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
};

/* As the plan computes: on reals if any operand is one, and else on wide integers. */
static enum tf_type working_type(const struct node *node) {
    bool reals = node->op == &qrt_op_math || node->outputs[0]->type == QRT_F32, narrow = true;
    for (int i = 0; i < node->input_count; i++) {
        reals |= node->inputs[i]->type == QRT_F32;
        narrow &= node->inputs[i]->type == QRT_I32;
    }
    return reals ? TF_F32 : narrow ? TF_I32 : TF_I64;
}

static struct tf_output emit_function(struct tf_writer *writer, const struct node *node) {
    const struct compute_params *params = node->attributes;
    struct tf_output in[COMPUTE_MAX_OPERANDS] = {{0}};
    for (int i = 0; i < node->input_count; i++) {
        bool logical =
            i == 0 && (params->function == COMPUTE_SELECT || params->function == COMPUTE_NOT);
        in[i] = qrt_tf_emit_cast(writer, qrt_tf_read(writer, node, i),
                                 logical ? TF_BOOL : working_type(node));
    }
    struct tf_output x = in[0];
    switch (params->function) {
    case COMPUTE_SELECT:
        return qrt_tf_emit_select(writer, x, in[1], in[2]);
    case COMPUTE_NOT:
        return TF_BARE(writer, "LogicalNot", TF_BOOL, x);
    case COMPUTE_MISH:
        return TF_OP(writer, "Mul", x, TF_OP(writer, "Tanh", TF_OP(writer, "Softplus", x)));
    case COMPUTE_ELU: {
        struct tf_output below = TF_OP(writer, "Elu", TF_BY(writer, "Minimum", x, 0));
        below = TF_BY(writer, "Mul", below, params->alpha);
        return TF_OP(writer, "AddV2", TF_OP(writer, "Relu", x), below);
    }
    case COMPUTE_FLOOR:
    case COMPUTE_CEIL:
    case COMPUTE_ROUND:
        return x.type == TF_F32 ? TF_OP(writer, compute_ops[params->function], x) : x;
    default:
        x = qrt_tf_emit(writer, compute_ops[params->function], in, (size_t)node->input_count);
        x.type = qrt_compute_signatures[params->function].domain == TO_BOOL ? TF_BOOL : x.type;
        return x;
    }
}

static struct tf_output write_compute(struct tf_writer *writer, const struct node *node) {
    bool casts = ((const struct compute_params *)node->attributes)->function == COMPUTE_CAST;
    return qrt_tf_emit_cast(writer,
                            casts ? qrt_tf_read(writer, node, 0) : emit_function(writer, node),
                            qrt_tf_type_of(node->outputs[0]->type));
}

const struct tf_op_writer qrt_tf_elementwise_writers[] = {
    {&qrt_op_clamp, write_clamp, NULL},
    {&qrt_op_unary, write_unary, NULL},
    {&qrt_op_binary, write_binary, NULL},
    {&qrt_op_affine, write_affine, NULL},
    {&qrt_op_compute, write_compute, NULL},
    {&qrt_op_math, emit_function, NULL},
    {0},
};

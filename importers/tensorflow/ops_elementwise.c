/* Arithmetic, comparisons and activations. */
#include "importers/tensorflow/translate.h"

static struct value *translate_compute(struct tf_site *site) {
    return qrt_build_compute(site->graph, site->name, (enum compute_function)site->variant,
                             site->inputs, site->input_count);
}

/* TensorFlow rounds the quotient to a float first, so that 1 // 0.1 is 10 and not 9. */
static struct value *translate_floor_divide(struct tf_site *site) {
    if (site->inputs[0]->type != QRT_F32)
        return translate_compute(site);
    return TF_COMPUTE(site, FLOOR, TF_COMPUTE(site, DIVIDE, site->inputs[0], site->inputs[1]));
}

static struct value *translate_unary(struct tf_site *site) {
    return qrt_tf_unary(site, (enum unary_function)site->variant, site->inputs[0]);
}

static struct value *translate_cast(struct tf_site *site) {
    return qrt_tf_cast(site, site->inputs[0], qrt_tf_type_attribute(site, "DstT", TF_F32));
}

/* The variant is the ceiling, or 0 for none. */
static struct value *translate_relu(struct tf_site *site) {
    struct clamp clamp = {0, site->variant ? (float)site->variant : INFINITY};
    return qrt_build_clamp(site->graph, site->name, site->inputs[0], clamp);
}

static struct value *translate_leaky_relu(struct tf_site *site) {
    struct unary_params leaky = {UNARY_LEAKY_RELU, qrt_tf_real(site, "alpha", 0.2F), 0};
    return qrt_build_activation(site->graph, site->name, site->inputs[0], leaky);
}

static struct value *translate_elu(struct tf_site *site) {
    return qrt_build_elu(site->graph, site->name, site->inputs[0], 1);
}

static struct value *translate_selu(struct tf_site *site) {
    return qrt_build_selu(site->graph, site->name, site->inputs[0], SELU_ALPHA, SELU_GAIN);
}

/* As 1 + erf(-x), in which simplification finds the GELU that TensorFlow writes with it. */
static struct value *translate_erfc(struct tf_site *site) {
    struct value *negated = TF_WITH(site, MULTIPLY, site->inputs[0], -1);
    return TF_WITH(site, ADD, qrt_tf_unary(site, UNARY_ERF, negated), 1);
}

static struct value *translate_expm1(struct tf_site *site) {
    return TF_WITH(site, SUBTRACT, qrt_tf_unary(site, UNARY_EXP, site->inputs[0]), 1);
}

static struct value *translate_log1p(struct tf_site *site) {
    return TF_COMPUTE(site, LOG, TF_WITH(site, ADD, site->inputs[0], 1));
}

static struct value *translate_rsqrt(struct tf_site *site) {
    return TF_COMPUTE(site, DIVIDE, qrt_tf_number(site, QRT_F32, 1),
                      qrt_tf_unary(site, UNARY_SQRT, site->inputs[0]));
}

/* Of the one input, or of the difference between two. */
static struct value *translate_square(struct tf_site *site) {
    struct value *x = site->inputs[0];
    if (site->input_count > 1)
        x = TF_COMPUTE(site, SUBTRACT, x, site->inputs[1]);
    return TF_COMPUTE(site, MULTIPLY, x, x);
}

/* 0 wherever the second input is. */
static struct value *translate_without_nan(struct tf_site *site) {
    struct value *second = site->inputs[1];
    return TF_COMPUTE(site, SELECT, TF_WITH(site, EQUAL, second, 0),
                      qrt_tf_number(site, second->type, 0), translate_compute(site));
}

static struct value *translate_is_nan(struct tf_site *site) {
    return TF_COMPUTE(site, NOT_EQUAL, site->inputs[0], site->inputs[0]);
}

/* The variant compares the magnitude with infinity. */
static struct value *translate_is_infinite(struct tf_site *site) {
    return qrt_build_with_number(site->graph, site->name, (enum compute_function)site->variant,
                                 TF_COMPUTE(site, ABS, site->inputs[0]), INFINITY);
}

static struct value *translate_clip(struct tf_site *site) {
    return TF_COMPUTE(site, MAX, TF_COMPUTE(site, MIN, site->inputs[0], site->inputs[2]),
                      site->inputs[1]);
}

static struct value *translate_sum(struct tf_site *site) {
    struct value *sum = site->inputs[0];
    for (int i = 1; i < site->input_count; i++)
        sum = TF_COMPUTE(site, ADD, sum, site->inputs[i]);
    return sum;
}

static struct value *translate_bias(struct tf_site *site) {
    struct value *x = site->inputs[0], *bias = site->inputs[1];
    return TF_COMPUTE(site, ADD, x,
                      qrt_tf_channels_first(site)
                          ? qrt_build_trailing_rank(site->graph, bias, x->shape.rank - 1)
                          : bias);
}

/* Unlike SelectV2's, its condition may be a vector that chooses among rows. */
static struct value *translate_select(struct tf_site *site) {
    struct value **in = site->inputs;
    return TF_COMPUTE(site, SELECT, qrt_build_trailing_rank(site->graph, in[0], in[1]->shape.rank),
                      in[1], in[2]);
}

const struct tf_translator qrt_tf_elementwise_ops[] = {
    {"Add AddV2", translate_compute, 2, COMPUTE_ADD},
    {"Sub", translate_compute, 2, COMPUTE_SUBTRACT},
    {"Mul", translate_compute, 2, COMPUTE_MULTIPLY},
    {"Div RealDiv", translate_compute, 2, COMPUTE_DIVIDE},
    {"FloorDiv", translate_floor_divide, 2, COMPUTE_FLOOR_DIVIDE},
    {"FloorMod", translate_compute, 2, COMPUTE_MODULO},
    {"Mod TruncateMod", translate_compute, 2, COMPUTE_REMAINDER},
    {"Minimum", translate_compute, 2, COMPUTE_MIN},
    {"Maximum", translate_compute, 2, COMPUTE_MAX},
    {"Pow", translate_compute, 2, COMPUTE_POWER},
    {"Equal", translate_compute, 2, COMPUTE_EQUAL},
    {"NotEqual", translate_compute, 2, COMPUTE_NOT_EQUAL},
    {"Less", translate_compute, 2, COMPUTE_LESS},
    {"LessEqual", translate_compute, 2, COMPUTE_LESS_EQUAL},
    {"Greater", translate_compute, 2, COMPUTE_GREATER},
    {"GreaterEqual", translate_compute, 2, COMPUTE_GREATER_EQUAL},
    {"LogicalNot", translate_compute, 1, COMPUTE_NOT},
    {"LogicalAnd BitwiseAnd", translate_compute, 2, COMPUTE_AND},
    {"LogicalOr BitwiseOr", translate_compute, 2, COMPUTE_OR},
    {"BitwiseXor", translate_compute, 2, COMPUTE_XOR},
    {"LeftShift", translate_compute, 2, COMPUTE_SHIFT_LEFT},
    {"RightShift", translate_compute, 2, COMPUTE_SHIFT_RIGHT},
    {"SelectV2", translate_compute, 3, COMPUTE_SELECT},
    {"Neg", translate_compute, 1, COMPUTE_NEGATE},
    {"Abs", translate_compute, 1, COMPUTE_ABS},
    {"Sign", translate_compute, 1, COMPUTE_SIGN},
    {"Floor", translate_compute, 1, COMPUTE_FLOOR},
    {"Ceil", translate_compute, 1, COMPUTE_CEIL},
    {"Round Rint", translate_compute, 1, COMPUTE_ROUND},
    {"Reciprocal Inv", translate_compute, 1, COMPUTE_RECIPROCAL},
    {"Log", translate_compute, 1, COMPUTE_LOG},
    {"Sin", translate_compute, 1, COMPUTE_SIN},
    {"Cos", translate_compute, 1, COMPUTE_COS},
    {"Tan", translate_compute, 1, COMPUTE_TAN},
    {"Asin", translate_compute, 1, COMPUTE_ASIN},
    {"Acos", translate_compute, 1, COMPUTE_ACOS},
    {"Atan", translate_compute, 1, COMPUTE_ATAN},
    {"Sinh", translate_compute, 1, COMPUTE_SINH},
    {"Cosh", translate_compute, 1, COMPUTE_COSH},
    {"Asinh", translate_compute, 1, COMPUTE_ASINH},
    {"Acosh", translate_compute, 1, COMPUTE_ACOSH},
    {"Atanh", translate_compute, 1, COMPUTE_ATANH},
    {"Softplus", translate_compute, 1, COMPUTE_SOFTPLUS},
    {"Softsign", translate_compute, 1, COMPUTE_SOFTSIGN},
    {"Sigmoid", translate_unary, 1, UNARY_SIGMOID},
    {"Tanh", translate_unary, 1, UNARY_TANH},
    {"Erf", translate_unary, 1, UNARY_ERF},
    {"Exp", translate_unary, 1, UNARY_EXP},
    {"Sqrt", translate_unary, 1, UNARY_SQRT},
    {"Cast", translate_cast, 1, 0},
    {"Relu", translate_relu, 1, 0},
    {"Relu6", translate_relu, 1, 6},
    {"LeakyRelu", translate_leaky_relu, 1, 0},
    {"Elu", translate_elu, 1, 0},
    {"Selu", translate_selu, 1, 0},
    {"Erfc", translate_erfc, 1, 0},
    {"Expm1", translate_expm1, 1, 0},
    {"Log1p", translate_log1p, 1, 0},
    {"Rsqrt", translate_rsqrt, 1, 0},
    {"Square", translate_square, 1, 0},
    {"SquaredDifference", translate_square, 2, 0},
    {"DivNoNan", translate_without_nan, 2, COMPUTE_DIVIDE},
    {"MulNoNan", translate_without_nan, 2, COMPUTE_MULTIPLY},
    {"IsNan", translate_is_nan, 1, 0},
    {"IsInf", translate_is_infinite, 1, COMPUTE_EQUAL},
    {"IsFinite", translate_is_infinite, 1, COMPUTE_LESS},
    {"ClipByValue", translate_clip, 3, 0},
    {"AddN", translate_sum, 1, 0},
    {"BiasAdd BiasAddV1", translate_bias, 2, 0},
    {"Select", translate_select, 3, 0},
    {0},
};

/* Arithmetic, comparisons and activations. */
#include "importers/openvino/translate.h"

static struct value *translate_compute(struct site *site) {
    return qrt_build_compute(site->graph, site->name, (enum compute_function)site->variant,
                             site->inputs, site->layer->input_count);
}

static struct value *translate_multiply(struct site *site) {
    struct value *weights = qrt_ir_stored_weights(site);
    return weights ? weights : translate_compute(site);
}

static struct value *translate_divide(struct site *site) {
    bool floors = qrt_ir_flag(site, "m_pythondiv", true) && site->inputs[0]->type != QRT_F32;
    return qrt_ir_compute(site, floors ? COMPUTE_FLOOR_DIVIDE : COMPUTE_DIVIDE, site->inputs[0],
                          site->inputs[1]);
}

static struct value *translate_squared_difference(struct site *site) {
    struct value *gap = qrt_ir_compute(site, COMPUTE_SUBTRACT, site->inputs[0], site->inputs[1]);
    return qrt_ir_compute(site, COMPUTE_MULTIPLY, gap, gap);
}

static struct value *translate_round(struct site *site) {
    struct value *x = site->inputs[0];
    if (!qrt_ir_choice(site, "mode", CHOICES("half_to_even", "half_away_from_zero")) ||
        x->type != QRT_F32)
        return qrt_ir_compute(site, COMPUTE_ROUND, x, NULL);
    /* A true half would carry the float just below it over. */
    struct value *size = qrt_ir_with_number(site, COMPUTE_ADD, qrt_ir_unary(site, UNARY_ABS, x),
                                            nextafterf(0.5F, 0));
    return qrt_ir_compute(site, COMPUTE_MULTIPLY, qrt_ir_compute(site, COMPUTE_FLOOR, size, NULL),
                          qrt_ir_compute(site, COMPUTE_SIGN, x, NULL));
}

static struct value *translate_is_nan(struct site *site) {
    return qrt_ir_compute(site, COMPUTE_NOT_EQUAL, site->inputs[0], site->inputs[0]);
}

static struct value *translate_is_infinite(struct site *site) {
    struct value *x = site->inputs[0];
    bool negative = qrt_ir_flag(site, "detect_negative", true);
    bool positive = qrt_ir_flag(site, "detect_positive", true);
    if (negative && positive)
        x = qrt_ir_compute(site, COMPUTE_ABS, x, NULL);
    return qrt_ir_with_number(site, COMPUTE_EQUAL, x,
                              positive   ? INFINITY
                              : negative ? -INFINITY
                                         : NAN);
}

static struct value *translate_is_finite(struct site *site) {
    struct value *size = qrt_ir_compute(site, COMPUTE_ABS, site->inputs[0], NULL);
    return qrt_ir_with_number(site, COMPUTE_LESS, size, INFINITY);
}

static struct value *translate_identity(struct site *site) {
    return site->inputs[0];
}

static struct value *translate_unary(struct site *site) {
    return qrt_ir_unary(site, (enum unary_function)site->variant, site->inputs[0]);
}

static struct value *translate_relu(struct site *site) {
    return qrt_build_clamp(site->graph, site->name, site->inputs[0], (struct clamp){0, INFINITY});
}

static struct value *translate_clamp(struct site *site) {
    struct clamp clamp = {qrt_ir_real(site, "min", -INFINITY), qrt_ir_real(site, "max", INFINITY)};
    return qrt_build_clamp(site->graph, site->name, site->inputs[0], clamp);
}

static struct value *translate_gelu(struct site *site) {
    bool approximate = qrt_ir_choice(site, "approximation_mode", CHOICES("erf", "tanh"));
    return qrt_ir_unary(site, approximate ? UNARY_GELU_TANH : UNARY_GELU, site->inputs[0]);
}

static struct value *translate_swish(struct site *site) {
    float beta = 1;
    return qrt_ir_input_real(site, 1, "beta", &beta)
               ? qrt_build_swish(site->graph, site->name, site->inputs[0], beta)
               : NULL;
}

static struct value *translate_hard_sigmoid(struct site *site) {
    struct unary_params params = {UNARY_HARD_SIGMOID, 0, 0};
    if (!qrt_ir_input_real(site, 1, "alpha", &params.alpha) ||
        !qrt_ir_input_real(site, 2, "beta", &params.beta))
        return NULL;
    return qrt_build_activation(site->graph, site->name, site->inputs[0], params);
}

static struct value *translate_elu(struct site *site) {
    return qrt_build_elu(site->graph, site->name, site->inputs[0], qrt_ir_real(site, "alpha", 1));
}

static struct value *translate_selu(struct site *site) {
    float alpha = 1, gain = 1;
    if (!qrt_ir_input_real(site, 1, "alpha", &alpha) || !qrt_ir_input_real(site, 2, "gain", &gain))
        return NULL;
    return qrt_build_selu(site->graph, site->name, site->inputs[0], alpha, gain);
}

/* A vector of slopes goes along the channels if it fits there, and else along the last axis. */
static struct value *translate_prelu(struct site *site) {
    struct value *x = site->inputs[0], *slopes = site->inputs[1];
    struct unary_params leaky = {UNARY_LEAKY_RELU, 0, 0};
    if (slopes->data && slopes->type == QRT_F32 &&
        qrt_dim_product(site->graph->dims, slopes->shape.dims, slopes->shape.rank) == DIM_ONE) {
        leaky.alpha = *(const float *)slopes->data;
        return qrt_build_activation(site->graph, site->name, x, leaky);
    }
    if (x->shape.rank > 1 && slopes->shape.dims[0] == x->shape.dims[1])
        slopes = qrt_ir_per_channel(site, slopes);
    return qrt_build_binary(site->graph, site->name, BINARY_PRELU, x, slopes);
}

#define COMPUTES(type, function, inputs)                                                           \
    { type, translate_compute, inputs, inputs, COMPUTE_##function }
#define MAPS(type, function)                                                                       \
    { type, translate_unary, 1, 1, UNARY_##function }

const struct translator qrt_ir_elementwise_ops[] = {
    COMPUTES("Add", ADD, 2),
    COMPUTES("Subtract", SUBTRACT, 2),
    COMPUTES("Minimum", MIN, 2),
    COMPUTES("Maximum", MAX, 2),
    COMPUTES("Power", POWER, 2),
    COMPUTES("FloorMod", MODULO, 2),
    COMPUTES("Mod", REMAINDER, 2),
    COMPUTES("Equal", EQUAL, 2),
    COMPUTES("NotEqual", NOT_EQUAL, 2),
    COMPUTES("Less", LESS, 2),
    COMPUTES("LessEqual", LESS_EQUAL, 2),
    COMPUTES("Greater", GREATER, 2),
    COMPUTES("GreaterEqual", GREATER_EQUAL, 2),
    COMPUTES("LogicalAnd", AND, 2),
    COMPUTES("LogicalOr", OR, 2),
    COMPUTES("LogicalXor", XOR, 2),
    COMPUTES("BitwiseAnd", AND, 2),
    COMPUTES("BitwiseOr", OR, 2),
    COMPUTES("BitwiseXor", XOR, 2),
    COMPUTES("LogicalNot", NOT, 1),
    COMPUTES("Negative", NEGATE, 1),
    COMPUTES("Abs", ABS, 1),
    COMPUTES("Sign", SIGN, 1),
    COMPUTES("Floor", FLOOR, 1),
    COMPUTES("Ceiling", CEIL, 1),
    COMPUTES("Log", LOG, 1),
    COMPUTES("Sin", SIN, 1),
    COMPUTES("Cos", COS, 1),
    COMPUTES("Tan", TAN, 1),
    COMPUTES("Asin", ASIN, 1),
    COMPUTES("Acos", ACOS, 1),
    COMPUTES("Atan", ATAN, 1),
    COMPUTES("Sinh", SINH, 1),
    COMPUTES("Cosh", COSH, 1),
    COMPUTES("Asinh", ASINH, 1),
    COMPUTES("Acosh", ACOSH, 1),
    COMPUTES("Atanh", ATANH, 1),
    COMPUTES("SoftPlus", SOFTPLUS, 1),
    COMPUTES("SoftSign", SOFTSIGN, 1),
    COMPUTES("Mish", MISH, 1),
    MAPS("Sigmoid", SIGMOID),
    MAPS("Tanh", TANH),
    MAPS("HSigmoid", HARD_SIGMOID),
    MAPS("HSwish", HARD_SWISH),
    MAPS("Erf", ERF),
    MAPS("Exp", EXP),
    MAPS("Sqrt", SQRT),
    COMPUTES("Select", SELECT, 3),
    {"Multiply", translate_multiply, 2, 2, COMPUTE_MULTIPLY},
    {"Divide", translate_divide, 2, 2, 0},
    {"SquaredDifference", translate_squared_difference, 2, 2, 0},
    {"Round", translate_round, 1, 1, 0},
    {"IsNaN", translate_is_nan, 1, 1, 0},
    {"IsInf", translate_is_infinite, 1, 1, 0},
    {"IsFinite", translate_is_finite, 1, 1, 0},
    {"Identity", translate_identity, 1, 1, 0},
    {"ReLU", translate_relu, 1, 1, 0},
    {"Clamp", translate_clamp, 1, 1, 0},
    {"Gelu", translate_gelu, 1, 1, 0},
    {"Swish", translate_swish, 1, 2, 0},
    {"HardSigmoid", translate_hard_sigmoid, 3, 3, 0},
    {"Elu", translate_elu, 1, 1, 0},
    {"Selu", translate_selu, 3, 3, 0},
    {"PReLU", translate_prelu, 2, 2, 0},
    {0},
};

/* Arithmetic and activations. */
#include "importers/onnx/translate.h"

static struct value *with_number(struct site *site, enum compute_function function, struct value *x,
                                 double number) {
    return qrt_build_with_number(site->graph, site->name, function, x, number);
}

static struct value *compute(struct site *site, enum compute_function function) {
    return qrt_build_compute(site->graph, site->name, function, site->inputs, site->input_count);
}

static struct value *translate_compute(struct site *site) {
    return compute(site, (enum compute_function)site->variant);
}

static struct value *translate_binary(struct site *site) {
    struct value *y = site->inputs[0];
    for (int i = 1; i < site->input_count; i++)
        y = qrt_build_binary(site->graph, site->name, (enum binary_function)site->variant, y,
                             site->inputs[i]);
    return y;
}

static struct value *translate_mean(struct site *site) {
    return with_number(site, COMPUTE_DIVIDE, translate_binary(site), site->input_count);
}

static struct value *translate_mod(struct site *site) {
    return compute(site, qrt_onnx_integer(site, "fmod", 0) ? COMPUTE_REMAINDER : COMPUTE_MODULO);
}

static struct value *translate_shift(struct site *site) {
    bool right = qrt_onnx_choice(site, "direction", CHOICES("LEFT", "RIGHT"));
    return compute(site, right ? COMPUTE_SHIFT_RIGHT : COMPUTE_SHIFT_LEFT);
}

static struct value *translate_bitwise_not(struct site *site) {
    return with_number(site, COMPUTE_XOR, site->inputs[0], -1);
}

static struct value *translate_is_nan(struct site *site) {
    return qrt_build_compute(site->graph, site->name, COMPUTE_NOT_EQUAL,
                             INPUTS(site->inputs[0], site->inputs[0]));
}

static struct value *translate_is_inf(struct site *site) {
    struct value *x = site->inputs[0];
    bool negative = qrt_onnx_integer(site, "detect_negative", 1);
    bool positive = qrt_onnx_integer(site, "detect_positive", 1);
    if (x->type != QRT_F32)
        return REFUSE(site, "its input should be a float, but is %s", qrt_type_name(x->type));
    if (negative && positive)
        x = qrt_build_compute(site->graph, site->name, COMPUTE_ABS, INPUTS(x));
    return with_number(site, COMPUTE_EQUAL, x, positive ? INFINITY : negative ? -INFINITY : NAN);
}

static struct value *translate_elu(struct site *site) {
    return qrt_build_elu(site->graph, site->name, site->inputs[0], qrt_onnx_real(site, "alpha", 1));
}

static struct value *translate_selu(struct site *site) {
    return qrt_build_selu(site->graph, site->name, site->inputs[0],
                          qrt_onnx_real(site, "alpha", SELU_ALPHA),
                          qrt_onnx_real(site, "gamma", SELU_GAIN));
}

static struct value *translate_celu(struct site *site) {
    float alpha = qrt_onnx_real(site, "alpha", 1);
    if (!(alpha > 0))
        return REFUSE(site, "its alpha must be positive, not %g", alpha);
    struct value *x = with_number(site, COMPUTE_DIVIDE, site->inputs[0], alpha);
    return with_number(site, COMPUTE_MULTIPLY, qrt_build_elu(site->graph, site->name, x, 1), alpha);
}

static struct value *where_or_zero(struct site *site, struct value *condition, struct value *x) {
    struct value *zero = qrt_build_number(site->graph, site->name, site->inputs[0]->type, 0);
    return qrt_build_compute(site->graph, site->name, COMPUTE_SELECT, INPUTS(condition, x, zero));
}

static struct value *translate_thresholded_relu(struct site *site) {
    struct value *x = site->inputs[0];
    return where_or_zero(site,
                         with_number(site, COMPUTE_GREATER, x, qrt_onnx_real(site, "alpha", 1)), x);
}

static struct value *translate_shrink(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = qrt_build_cast(graph, site->name, site->inputs[0], QRT_F32);
    struct value *size = qrt_build_compute(graph, site->name, COMPUTE_ABS, INPUTS(x));
    struct value *sign = qrt_build_compute(graph, site->name, COMPUTE_SIGN, INPUTS(x));
    struct value *bias = with_number(site, COMPUTE_MULTIPLY, sign, qrt_onnx_real(site, "bias", 0));
    struct value *y = qrt_build_binary(graph, site->name, BINARY_SUBTRACT, x, bias);
    return where_or_zero(
        site, with_number(site, COMPUTE_GREATER, size, qrt_onnx_real(site, "lambd", 0.5F)),
        qrt_build_cast(graph, site->name, y, site->inputs[0]->type));
}

static struct value *translate_unary(struct site *site) {
    return qrt_build_unary(site->graph, site->name, (enum unary_function)site->variant,
                           site->inputs[0]);
}

static struct value *translate_leaky_relu(struct site *site) {
    struct unary_params leaky = {UNARY_LEAKY_RELU, qrt_onnx_real(site, "alpha", 0.01F), 0};
    return qrt_build_activation(site->graph, site->name, site->inputs[0], leaky);
}

static struct value *translate_hard_sigmoid(struct site *site) {
    struct unary_params line = {UNARY_HARD_SIGMOID, qrt_onnx_real(site, "alpha", 0.2F),
                                qrt_onnx_real(site, "beta", 0.5F)};
    return qrt_build_activation(site->graph, site->name, site->inputs[0], line);
}

static struct value *translate_gelu(struct site *site) {
    bool approximate = qrt_onnx_choice(site, "approximate", CHOICES("none", "tanh"));
    return qrt_build_unary(site->graph, site->name, approximate ? UNARY_GELU_TANH : UNARY_GELU,
                           site->inputs[0]);
}

static struct value *translate_swish(struct site *site) {
    return qrt_build_swish(site->graph, site->name, site->inputs[0],
                           qrt_onnx_real(site, "alpha", 1));
}

static struct value *translate_relu(struct site *site) {
    return qrt_build_clamp(site->graph, site->name, site->inputs[0], (struct clamp){0, INFINITY});
}

/* For integers, and for limits that are computed. */
static struct value *clip_in_two(struct site *site) {
    struct value *y = site->inputs[0];
    for (int i = 1; i <= 2; i++)
        if (site->inputs[i])
            y = qrt_build_binary(site->graph, site->name, i == 1 ? BINARY_MAX : BINARY_MIN, y,
                                 site->inputs[i]);
    return y;
}

static struct value *translate_clip(struct site *site) {
    bool in_attributes = site->opset < 11;
    for (int i = 0; !in_attributes && i <= 2; i++)
        if (site->inputs[i] &&
            (site->inputs[i]->type != QRT_F32 || (i > 0 && !site->inputs[i]->data)))
            return clip_in_two(site);
    const float *low = &(float){in_attributes ? qrt_onnx_real(site, "min", -INFINITY) : -INFINITY};
    const float *high = &(float){in_attributes ? qrt_onnx_real(site, "max", INFINITY) : INFINITY};
    if (!qrt_onnx_input_reals(site, 1, "min", 1, &low) ||
        !qrt_onnx_input_reals(site, 2, "max", 1, &high))
        return NULL;
    return qrt_build_clamp(site->graph, site->name, site->inputs[0],
                           (struct clamp){fminf(*low, *high), *high});
}

const struct translator qrt_onnx_elementwise_ops[] = {
    {"Add", translate_binary, 2, 2, BINARY_ADD, 0},
    {"Sub", translate_binary, 2, 2, BINARY_SUBTRACT, 0},
    {"Mul", translate_binary, 2, 2, BINARY_MULTIPLY, 0},
    {"Div", translate_binary, 2, 2, BINARY_DIVIDE, 0},
    {"Sum", translate_binary, 1, VARIADIC, BINARY_ADD, 0},
    {"Min", translate_binary, 1, VARIADIC, BINARY_MIN, 0},
    {"Max", translate_binary, 1, VARIADIC, BINARY_MAX, 0},
    {"PRelu", translate_binary, 2, 2, BINARY_PRELU, 0},
    {"Neg", translate_compute, 1, 1, COMPUTE_NEGATE, 0},
    {"Abs", translate_compute, 1, 1, COMPUTE_ABS, 0},
    {"Sign", translate_compute, 1, 1, COMPUTE_SIGN, 0},
    {"Floor", translate_compute, 1, 1, COMPUTE_FLOOR, 0},
    {"Ceil", translate_compute, 1, 1, COMPUTE_CEIL, 0},
    {"Round", translate_compute, 1, 1, COMPUTE_ROUND, 0},
    {"Reciprocal", translate_compute, 1, 1, COMPUTE_RECIPROCAL, 0},
    {"Log", translate_compute, 1, 1, COMPUTE_LOG, 0},
    {"Sin", translate_compute, 1, 1, COMPUTE_SIN, 0},
    {"Cos", translate_compute, 1, 1, COMPUTE_COS, 0},
    {"Tan", translate_compute, 1, 1, COMPUTE_TAN, 0},
    {"Asin", translate_compute, 1, 1, COMPUTE_ASIN, 0},
    {"Acos", translate_compute, 1, 1, COMPUTE_ACOS, 0},
    {"Atan", translate_compute, 1, 1, COMPUTE_ATAN, 0},
    {"Sinh", translate_compute, 1, 1, COMPUTE_SINH, 0},
    {"Cosh", translate_compute, 1, 1, COMPUTE_COSH, 0},
    {"Asinh", translate_compute, 1, 1, COMPUTE_ASINH, 0},
    {"Acosh", translate_compute, 1, 1, COMPUTE_ACOSH, 0},
    {"Atanh", translate_compute, 1, 1, COMPUTE_ATANH, 0},
    {"Softplus", translate_compute, 1, 1, COMPUTE_SOFTPLUS, 0},
    {"Softsign", translate_compute, 1, 1, COMPUTE_SOFTSIGN, 0},
    {"Mish", translate_compute, 1, 1, COMPUTE_MISH, 0},
    {"Pow", translate_compute, 2, 2, COMPUTE_POWER, 0},
    {"Equal", translate_compute, 2, 2, COMPUTE_EQUAL, 0},
    {"Less", translate_compute, 2, 2, COMPUTE_LESS, 0},
    {"LessOrEqual", translate_compute, 2, 2, COMPUTE_LESS_EQUAL, 0},
    {"Greater", translate_compute, 2, 2, COMPUTE_GREATER, 0},
    {"GreaterOrEqual", translate_compute, 2, 2, COMPUTE_GREATER_EQUAL, 0},
    {"Not", translate_compute, 1, 1, COMPUTE_NOT, 0},
    {"And", translate_compute, 2, 2, COMPUTE_AND, 0},
    {"Or", translate_compute, 2, 2, COMPUTE_OR, 0},
    {"Xor", translate_compute, 2, 2, COMPUTE_XOR, 0},
    {"BitwiseAnd", translate_compute, 2, 2, COMPUTE_AND, 0},
    {"BitwiseOr", translate_compute, 2, 2, COMPUTE_OR, 0},
    {"BitwiseXor", translate_compute, 2, 2, COMPUTE_XOR, 0},
    {"Where", translate_compute, 3, 3, COMPUTE_SELECT, 0},
    {"Mean", translate_mean, 1, VARIADIC, BINARY_ADD, 0},
    {"Mod", translate_mod, 2, 2, 0, 0},
    {"BitShift", translate_shift, 2, 2, 0, 0},
    {"BitwiseNot", translate_bitwise_not, 1, 1, 0, 0},
    {"IsNaN", translate_is_nan, 1, 1, 0, 0},
    {"IsInf", translate_is_inf, 1, 1, 0, 0},
    {"Elu", translate_elu, 1, 1, 0, 0},
    {"Selu", translate_selu, 1, 1, 0, 0},
    {"Celu", translate_celu, 1, 1, 0, 0},
    {"ThresholdedRelu", translate_thresholded_relu, 1, 1, 0, 0},
    {"Shrink", translate_shrink, 1, 1, 0, 0},
    {"Sqrt", translate_unary, 1, 1, UNARY_SQRT, 0},
    {"Exp", translate_unary, 1, 1, UNARY_EXP, 0},
    {"Erf", translate_unary, 1, 1, UNARY_ERF, 0},
    {"Sigmoid", translate_unary, 1, 1, UNARY_SIGMOID, 0},
    {"Tanh", translate_unary, 1, 1, UNARY_TANH, 0},
    {"LeakyRelu", translate_leaky_relu, 1, 1, 0, 0},
    {"HardSigmoid", translate_hard_sigmoid, 1, 1, 0, 0},
    {"HardSwish", translate_unary, 1, 1, UNARY_HARD_SWISH, 0},
    {"Swish", translate_swish, 1, 1, 0, 0},
    {"Gelu", translate_gelu, 1, 1, 0, 0},
    {"Relu", translate_relu, 1, 1, 0, 0},
    {"Clip", translate_clip, 1, 3, 0, 0},
    {0},
};

/* Arithmetic and activations. */
#include "importers/onnx/sizes.h"

static struct value *translate_binary(struct site *site) {
    enum binary_function function = (enum binary_function)site->variant;
    if (function != BINARY_PRELU && qrt_onnx_is_size_arithmetic(site))
        return qrt_onnx_combine_sizes(site, function);
    struct value *y = site->inputs[0].value;
    for (int i = 1; i < site->input_count; i++)
        y = qrt_build_binary(site->graph, site->name, function, y, site->inputs[i].value);
    return y;
}

static struct value *translate_neg(struct site *site) {
    if (qrt_onnx_is_size_arithmetic(site))
        return qrt_onnx_map_sizes(site, SIZE_NEGATE, 0);
    struct value *sign =
        qrt_build_scalar(site->graph, qrt_part_name(site->graph, site->name, "sign"), -1);
    return qrt_build_binary(site->graph, site->name, BINARY_MULTIPLY, site->inputs[0].value, sign);
}

static struct value *build_unary(struct site *site, struct value *x, struct unary_params unary) {
    return qrt_build(site->graph, &qrt_op_unary, site->name, &unary, INPUTS(x));
}

static struct value *translate_unary(struct site *site) {
    struct unary_params unary = {.function = (uint32_t)site->variant};
    if (unary.function == UNARY_LEAKY_RELU) {
        unary.alpha = qrt_onnx_real(site, "alpha", 0.01F);
    } else if (unary.function == UNARY_HARD_SIGMOID) {
        unary.alpha = qrt_onnx_real(site, "alpha", 0.2F);
        unary.beta = qrt_onnx_real(site, "beta", 0.5F);
    } else if (unary.function == UNARY_HARD_SWISH) {
        unary.alpha = 1.0F / 6;
        unary.beta = 0.5F;
    } else if (unary.function == UNARY_GELU &&
               qrt_onnx_choice(site, "approximate", CHOICES("none", "tanh"))) {
        unary.function = UNARY_GELU_TANH;
    } else if (unary.function == UNARY_SWISH && qrt_onnx_real(site, "alpha", 1) != 1) {
        return REFUSE(site, "only an alpha of 1 is supported");
    }
    return build_unary(site, site->inputs[0].value, unary);
}

static struct value *translate_pow(struct site *site) {
    const struct value *given = site->inputs[1].value;
    if (!qrt_onnx_check_constant(site, 1, "exponent"))
        return NULL;
    float exponent = NAN;
    if (qrt_onnx_elements(site, given) == 1)
        exponent = given->type == QRT_F32 ? *(const float *)given->data
                                          : (float)qrt_load_integer(given->type, given->data, 0);
    struct value *x = qrt_build_rank(site->graph, site->inputs[0].value, given->shape.rank);
    if (exponent == 0.5F)
        return build_unary(site, x, (struct unary_params){.function = UNARY_SQRT});
    if (exponent != 1 && exponent != 2 && exponent != 3)
        return REFUSE(site, "only a single exponent of 0.5, 1, 2 or 3 is supported");
    struct value *y = x;
    for (int i = 1; i < (int)exponent; i++)
        y = qrt_build_binary(site->graph, site->name, BINARY_MULTIPLY, y, x);
    return y;
}

static struct value *build_clamp(struct site *site, struct clamp clamp) {
    return qrt_build(site->graph, &qrt_op_clamp, site->name, &clamp, INPUTS(site->inputs[0].value));
}

static struct value *translate_relu(struct site *site) {
    return build_clamp(site, (struct clamp){0, INFINITY});
}

static struct value *translate_clip(struct site *site) {
    bool in_attributes = site->opset < 11;
    const float *low = &(float){in_attributes ? qrt_onnx_real(site, "min", -INFINITY) : -INFINITY};
    const float *high = &(float){in_attributes ? qrt_onnx_real(site, "max", INFINITY) : INFINITY};
    if (!qrt_onnx_input_reals(site, 1, "min", 1, &low) ||
        !qrt_onnx_input_reals(site, 2, "max", 1, &high))
        return NULL;
    return build_clamp(site, (struct clamp){fminf(*low, *high), *high});
}

static struct value *translate_batch_norm(struct site *site) {
    struct value *x = site->inputs[0].value;
    qrt_onnx_ignore(site, "momentum");
    qrt_onnx_require(site, "spatial", 1);
    if (qrt_onnx_integer(site, "training_mode", 0) ||
        (site->node->n_outputs > 1 && *site->node->outputs[1]))
        return REFUSE(site, "it is in training mode; export the model in evaluation mode");
    int64_t channels = x->shape.rank > 1 ? qrt_value_dim(site->graph, x, 1) : 1;
    if (channels < 0)
        return REFUSE(site, "its channels must have a fixed size, but its input has shape %s",
                      qrt_shape_name(site->graph, &x->shape));
    const float *gain = NULL, *bias = NULL, *mean = NULL, *variance = NULL;
    if (!qrt_onnx_input_reals(site, 1, "scale", channels, &gain) ||
        !qrt_onnx_input_reals(site, 2, "bias", channels, &bias) ||
        !qrt_onnx_input_reals(site, 3, "mean", channels, &mean) ||
        !qrt_onnx_input_reals(site, 4, "variance", channels, &variance))
        return NULL;
    double epsilon = qrt_onnx_real(site, "epsilon", 1e-5F);
    float *scales = NEW(site->graph->region, float, channels);
    float *shifts = NEW(site->graph->region, float, channels);
    for (int64_t c = 0; c < channels; c++) {
        double scale = gain[c] / sqrt(variance[c] + epsilon);
        scales[c] = (float)scale;
        shifts[c] = (float)(bias[c] - mean[c] * scale);
    }
    struct affine_attributes affine = {x->shape.rank > 1, channels, scales, shifts};
    return qrt_build(site->graph, &qrt_op_affine, site->name, &affine, INPUTS(x));
}

const struct translator qrt_onnx_elementwise_ops[] = {
    {"Add", translate_binary, 2, 2, BINARY_ADD, FORMULAS_ANY},
    {"Sub", translate_binary, 2, 2, BINARY_SUBTRACT, FORMULAS_ANY},
    {"Mul", translate_binary, 2, 2, BINARY_MULTIPLY, FORMULAS_ANY},
    {"Div", translate_binary, 2, 2, BINARY_DIVIDE, FORMULAS_ANY},
    {"Sum", translate_binary, 1, VARIADIC, BINARY_ADD, FORMULAS_ANY},
    {"Min", translate_binary, 1, VARIADIC, BINARY_MIN, FORMULAS_ANY},
    {"Max", translate_binary, 1, VARIADIC, BINARY_MAX, FORMULAS_ANY},
    {"PRelu", translate_binary, 2, 2, BINARY_PRELU, 0},
    {"Neg", translate_neg, 1, 1, 0, FORMULAS_FIRST},
    {"Pow", translate_pow, 2, 2, 0, 0},
    {"Abs", translate_unary, 1, 1, UNARY_ABS, 0},
    {"Sqrt", translate_unary, 1, 1, UNARY_SQRT, 0},
    {"Exp", translate_unary, 1, 1, UNARY_EXP, 0},
    {"Erf", translate_unary, 1, 1, UNARY_ERF, 0},
    {"Sigmoid", translate_unary, 1, 1, UNARY_SIGMOID, 0},
    {"Tanh", translate_unary, 1, 1, UNARY_TANH, 0},
    {"LeakyRelu", translate_unary, 1, 1, UNARY_LEAKY_RELU, 0},
    {"HardSigmoid", translate_unary, 1, 1, UNARY_HARD_SIGMOID, 0},
    {"HardSwish", translate_unary, 1, 1, UNARY_HARD_SWISH, 0},
    {"Swish", translate_unary, 1, 1, UNARY_SWISH, 0},
    {"Gelu", translate_unary, 1, 1, UNARY_GELU, 0},
    {"Relu", translate_relu, 1, 1, 0, 0},
    {"Clip", translate_clip, 1, 3, 0, 0},
    {"BatchNormalization", translate_batch_norm, 5, 5, 0, 0},
    {0},
};

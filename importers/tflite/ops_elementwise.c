/* Arithmetic, activations and reductions. */
#include "importers/tflite/translate.h"

enum { RELU_0_TO_1 = ACTIVATION_TANH + 1 };

static struct value *build_clamp(struct tflite_site *site, const char *name, struct value *x,
                                 int kind) {
    static const struct clamp limits[] = {[ACTIVATION_RELU] = {0, INFINITY},
                                          [ACTIVATION_RELU_N1_TO_1] = {-1, 1},
                                          [ACTIVATION_RELU6] = {0, 6},
                                          [RELU_0_TO_1] = {0, 1}};
    return qrt_build_clamp(site->graph, name, x, limits[kind]);
}

/* The format's own kernels pass over a fused tanh, or apply it, depending on the op. */
struct value *qrt_tflite_activate(struct tflite_site *site, struct value *x, int field) {
    int kind = byte_option(site, field);
    if (kind >= ACTIVATION_TANH)
        return TFLITE_REFUSE(site, "its fused activation, number %d, is not supported", kind);
    return kind == ACTIVATION_NONE ? x : build_clamp(site, part_name(site, "activation"), x, kind);
}

static struct value *translate_clamp(struct tflite_site *site) {
    return build_clamp(site, site->name, site->inputs[0], site->variant);
}

static struct value *translate_unary(struct tflite_site *site) {
    bool approximate = site->variant == UNARY_GELU && byte_option(site, 0);
    return qrt_build_unary(site->graph, site->name,
                           approximate ? UNARY_GELU_TANH : (enum unary_function)site->variant,
                           site->inputs[0]);
}

static struct value *translate_leaky_relu(struct tflite_site *site) {
    struct unary_params leaky = {UNARY_LEAKY_RELU, qrt_flat_real(site->op->options, 0), 0};
    return qrt_build_activation(site->graph, site->name, site->inputs[0], leaky);
}

static struct value *translate_compute(struct tflite_site *site) {
    return qrt_build_compute(site->graph, site->name, (enum compute_function)site->variant,
                             site->inputs, site->input_count);
}

static struct value *translate_fused(struct tflite_site *site) {
    return qrt_tflite_activate(site, translate_compute(site), 0);
}

static struct value *translate_add_n(struct tflite_site *site) {
    struct value *sum = site->inputs[0];
    for (int i = 1; i < site->input_count; i++)
        sum = qrt_build_compute(site->graph, site->name, COMPUTE_ADD, INPUTS(sum, site->inputs[i]));
    return sum;
}

static struct value *translate_square(struct tflite_site *site) {
    struct value *x = site->inputs[0];
    if (site->input_count == 2)
        x = qrt_build_compute(site->graph, part_name(site, "difference"), COMPUTE_SUBTRACT,
                              site->inputs, 2);
    return qrt_build_compute(site->graph, site->name, COMPUTE_MULTIPLY, INPUTS(x, x));
}

static struct value *translate_rsqrt(struct tflite_site *site) {
    struct value *root =
        qrt_build_unary(site->graph, part_name(site, "root"), UNARY_SQRT, site->inputs[0]);
    return qrt_build_compute(site->graph, site->name, COMPUTE_RECIPROCAL, INPUTS(root));
}

static struct value *translate_prelu(struct tflite_site *site) {
    return qrt_build_binary(site->graph, site->name, BINARY_PRELU, site->inputs[0],
                            site->inputs[1]);
}

static struct value *translate_elu(struct tflite_site *site) {
    return qrt_build_elu(site->graph, site->name, site->inputs[0], 1);
}

/* The first version lets a vector of conditions choose whole rows. */
static struct value *translate_select(struct tflite_site *site) {
    struct value **in = site->inputs;
    if (in[0]->shape.rank == 1)
        in[0] = qrt_build_trailing_rank(site->graph, in[0], in[1]->shape.rank);
    return translate_compute(site);
}

/* The rounding is the output tensor's. */
static struct value *translate_identity(struct tflite_site *site) {
    return site->inputs[0];
}

static struct value *translate_cast(struct tflite_site *site) {
    return qrt_tflite_as_output_type(
        site, qrt_tflite_stored(site->graph, input_tensor(site, 0), site->inputs[0]));
}

static struct value *translate_softmax(struct tflite_site *site) {
    struct value *x = site->inputs[0];
    float beta = qrt_flat_real(site->op->options, 0);
    if (beta != 1)
        x = qrt_build_with_number(site->graph, part_name(site, "beta"), COMPUTE_MULTIPLY, x, beta);
    return qrt_build_softmax(site->graph, site->name, x, -1, false);
}

static struct value *translate_log_softmax(struct tflite_site *site) {
    return qrt_build_softmax(site->graph, site->name, site->inputs[0], -1, true);
}

static struct value *translate_l2_normalization(struct tflite_site *site) {
    struct value *x = site->inputs[0];
    struct unit_norm norm = {.guard = COMPUTE_MAX, .epsilon = 1e-12};
    norm.axes[max_i64(x->shape.rank - 1, 0)] = true;
    return qrt_tflite_activate(site, qrt_build_unit_norm(site->graph, site->name, x, norm), 0);
}

static struct value *translate_local_norm(struct tflite_site *site) {
    enum { RADIUS, BIAS, ALPHA, BETA };
    struct flat_table options = site->op->options;
    int64_t size = 2 * integer_option(site, RADIUS) + 1;
    struct local_norm norm = {-1, size, (double)size * qrt_flat_real(options, ALPHA),
                              qrt_flat_real(options, BETA), qrt_flat_real(options, BIAS)};
    return qrt_build_local_norm(site->graph, site->name, site->inputs[0], norm);
}

/* An axis may be named twice. */
static struct value *translate_reduce(struct tflite_site *site) {
    struct reduction reduction = {(enum reduction_function)site->variant,
                                  .keeps_axes = byte_option(site, 0)};
    struct integers axes;
    if (!qrt_value_integers(site->graph, site->inputs[1], "axes", &axes))
        return NULL;
    for (int64_t i = 0; i < axes.count; i++) {
        int axis;
        if (!qrt_find_axis(site->graph, axes.items[i], site->inputs[0]->shape.rank, &axis))
            return NULL;
        reduction.axes[axis] = true;
    }
    return qrt_build_reduce(site->graph, site->name, site->inputs[0], reduction);
}

static struct value *translate_cumsum(struct tflite_site *site) {
    struct scan_params scan = {COMPUTE_ADD, byte_option(site, 0) ? SCAN_EXCLUSIVE : SCAN_INCLUSIVE,
                               byte_option(site, 1) != 0};
    int axis;
    return qrt_tflite_input_axis(site, 1, site->inputs[0]->shape.rank, &axis)
               ? qrt_build_scan(site->graph, site->name, site->inputs[0], axis, scan)
               : NULL;
}

const struct tflite_translator qrt_tflite_elementwise_ops[] = {
    {"ADD", translate_fused, 2, 2, COMPUTE_ADD},
    {"SUB", translate_fused, 2, 2, COMPUTE_SUBTRACT},
    {"MUL", translate_fused, 2, 2, COMPUTE_MULTIPLY},
    {"DIV", translate_fused, 2, 2, COMPUTE_DIVIDE},
    {"MINIMUM", translate_compute, 2, 2, COMPUTE_MIN},
    {"MAXIMUM", translate_compute, 2, 2, COMPUTE_MAX},
    {"FLOOR_DIV", translate_compute, 2, 2, COMPUTE_FLOOR_DIVIDE},
    {"FLOOR_MOD", translate_compute, 2, 2, COMPUTE_MODULO},
    {"POW", translate_compute, 2, 2, COMPUTE_POWER},
    {"EQUAL", translate_compute, 2, 2, COMPUTE_EQUAL},
    {"NOT_EQUAL", translate_compute, 2, 2, COMPUTE_NOT_EQUAL},
    {"LESS", translate_compute, 2, 2, COMPUTE_LESS},
    {"LESS_EQUAL", translate_compute, 2, 2, COMPUTE_LESS_EQUAL},
    {"GREATER", translate_compute, 2, 2, COMPUTE_GREATER},
    {"GREATER_EQUAL", translate_compute, 2, 2, COMPUTE_GREATER_EQUAL},
    {"LOGICAL_AND", translate_compute, 2, 2, COMPUTE_AND},
    {"LOGICAL_OR", translate_compute, 2, 2, COMPUTE_OR},
    {"LOGICAL_NOT", translate_compute, 1, 1, COMPUTE_NOT},
    {"NEG", translate_compute, 1, 1, COMPUTE_NEGATE},
    {"ABS", translate_compute, 1, 1, COMPUTE_ABS},
    {"SIGN", translate_compute, 1, 1, COMPUTE_SIGN},
    {"FLOOR", translate_compute, 1, 1, COMPUTE_FLOOR},
    {"CEIL", translate_compute, 1, 1, COMPUTE_CEIL},
    {"ROUND", translate_compute, 1, 1, COMPUTE_ROUND},
    {"LOG", translate_compute, 1, 1, COMPUTE_LOG},
    {"SIN", translate_compute, 1, 1, COMPUTE_SIN},
    {"COS", translate_compute, 1, 1, COMPUTE_COS},
    {"SELECT", translate_select, 3, 3, COMPUTE_SELECT},
    {"SELECT_V2", translate_compute, 3, 3, COMPUTE_SELECT},
    {"ADD_N", translate_add_n, 1, ANY_COUNT, 0},
    {"SQUARE", translate_square, 1, 1, 0},
    {"SQUARED_DIFFERENCE", translate_square, 2, 2, 0},
    {"RSQRT", translate_rsqrt, 1, 1, 0},
    {"SQRT", translate_unary, 1, 1, UNARY_SQRT},
    {"EXP", translate_unary, 1, 1, UNARY_EXP},
    {"LOGISTIC", translate_unary, 1, 1, UNARY_SIGMOID},
    {"TANH", translate_unary, 1, 1, UNARY_TANH},
    {"LEAKY_RELU", translate_leaky_relu, 1, 1, 0},
    {"HARD_SWISH", translate_unary, 1, 1, UNARY_HARD_SWISH},
    {"GELU", translate_unary, 1, 1, UNARY_GELU},
    {"RELU", translate_clamp, 1, 1, ACTIVATION_RELU},
    {"RELU6", translate_clamp, 1, 1, ACTIVATION_RELU6},
    {"RELU_N1_TO_1", translate_clamp, 1, 1, ACTIVATION_RELU_N1_TO_1},
    {"RELU_0_TO_1", translate_clamp, 1, 1, RELU_0_TO_1},
    {"PRELU", translate_prelu, 2, 2, 0},
    {"ELU", translate_elu, 1, 1, 0},
    {"QUANTIZE", translate_identity, 1, 1, 0},
    {"DEQUANTIZE", translate_identity, 1, 1, 0},
    {"DENSIFY", translate_identity, 1, 1, 0},
    {"CAST", translate_cast, 1, 1, 0},
    {"SOFTMAX", translate_softmax, 1, 1, 0},
    {"LOG_SOFTMAX", translate_log_softmax, 1, 1, 0},
    {"L2_NORMALIZATION", translate_l2_normalization, 1, 1, 0},
    {"LOCAL_RESPONSE_NORMALIZATION", translate_local_norm, 1, 1, 0},
    {"MEAN", translate_reduce, 2, 2, REDUCTION_MEAN},
    {"SUM", translate_reduce, 2, 2, REDUCTION_SUM},
    {"REDUCE_PROD", translate_reduce, 2, 2, REDUCTION_PRODUCT},
    {"REDUCE_MAX", translate_reduce, 2, 2, REDUCTION_MAX},
    {"REDUCE_MIN", translate_reduce, 2, 2, REDUCTION_MIN},
    {"REDUCE_ANY", translate_reduce, 2, 2, REDUCTION_MAX},
    {"REDUCE_ALL", translate_reduce, 2, 2, REDUCTION_MIN},
    {"CUMSUM", translate_cumsum, 2, 2, 0},
    {0},
};

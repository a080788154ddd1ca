/* Activations: as layers, and as a setting of other layers. */
#include "importers/keras/site.h"

#include <string.h>

static const struct {
    const char *name;
    struct unary_params params;
} unaries[] = {
    {"linear", {UNARY_LEAKY_RELU, 1, 0}},
    {"relu", {UNARY_LEAKY_RELU, 0, 0}},
    {"leaky_relu", {UNARY_LEAKY_RELU, 0.2F, 0}},
    {"sigmoid", {UNARY_SIGMOID, 0, 0}},
    {"tanh", {UNARY_TANH, 0, 0}},
    {"swish", {UNARY_SWISH, 0, 0}},
    {"silu", {UNARY_SWISH, 0, 0}},
    {"hard_sigmoid", {UNARY_HARD_SIGMOID, 1.0F / 6, 0.5F}},
    {"hard_swish", {UNARY_HARD_SWISH, 1.0F / 6, 0.5F}},
    {"hard_silu", {UNARY_HARD_SWISH, 1.0F / 6, 0.5F}},
    {"gelu", {UNARY_GELU, 0, 0}},
    {"exponential", {UNARY_EXP, 0, 0}},
};

static const struct {
    const char *name;
    struct clamp clamp;
} clamps[] = {{"relu", {0, INFINITY}}, {"relu6", {0, 6}}, {"hard_tanh", {-1, 1}}};

static const struct {
    const char *name;
    enum compute_function function;
} computed[] = {
    {"softplus", COMPUTE_SOFTPLUS}, {"softsign", COMPUTE_SOFTSIGN}, {"mish", COMPUTE_MISH}};

static bool find_unary(const struct site *site, const char *name, struct unary_params *params) {
    for (size_t i = 0; i < COUNT_OF(unaries); i++) {
        if (strcmp(unaries[i].name, name) != 0)
            continue;
        *params = unaries[i].params;
        if (params->function == UNARY_HARD_SIGMOID && site->model->version == 2)
            params->alpha = 0.2F;
        return true;
    }
    return false;
}

static struct value *apply(struct site *site, const char *name, const char *function,
                           struct value *x) {
    struct graph *graph = site->graph;
    struct unary_params unary;
    if (!x || strcmp(function, "linear") == 0)
        return x;
    for (size_t i = 0; i < COUNT_OF(clamps); i++)
        if (strcmp(clamps[i].name, function) == 0)
            return qrt_build_clamp(graph, name, x, clamps[i].clamp);
    for (size_t i = 0; i < COUNT_OF(computed); i++)
        if (strcmp(computed[i].name, function) == 0)
            return qrt_build_compute(graph, name, computed[i].function, INPUTS(x));
    if (find_unary(site, function, &unary))
        return qrt_build_activation(graph, name, x, unary);
    if (strcmp(function, "softmax") == 0 || strcmp(function, "log_softmax") == 0)
        return qrt_build_softmax(site->graph, name, x, -1, *function == 'l');
    if (strcmp(function, "elu") == 0)
        return qrt_build_elu(graph, name, x, 1);
    if (strcmp(function, "selu") == 0)
        return qrt_build_selu(graph, name, x, SELU_ALPHA, SELU_GAIN);
    return REFUSE(site, "its activation '%s' is not supported; " EXPORT_ADVICE, function);
}

struct value *qrt_keras_function(struct site *site, const char *function, struct value *x) {
    return apply(site, site->name, function, x);
}

/* A function is written as its name, or as an object around that. NULL for a layer. */
static const char *function_name(const json_t *setting) {
    return !setting ? "linear"
                    : json_string_value(json_is_object(setting) ? json_object_get(setting, "config")
                                                                : setting);
}

static struct value *activate(struct site *site, const char *name, struct value *x) {
    json_t *setting = qrt_keras_setting(site, "activation");
    if (!x || function_name(setting))
        return x ? apply(site, name, function_name(setting), x) : NULL;
    const struct layer *layer = qrt_keras_read_layer(site->model, setting);
    if (layer && (!layer->kind || layer->kind->variables || layer->kind->nesting))
        return REFUSE(site, "its activation, a %s, is not supported; " EXPORT_ADVICE,
                      layer->class_name);
    struct masked_list outputs;
    return layer && qrt_keras_apply_inner(
                        site, layer, (struct masked_list){&(struct masked){x, NULL}, 1}, &outputs)
               ? outputs.items[0].value
               : NULL;
}

struct value *qrt_keras_activate(struct site *site, struct value *x) {
    return activate(site, qrt_keras_part(site, "activation"), x);
}

struct unary_params qrt_keras_cell_function(struct site *site, const char *key) {
    const char *name = function_name(qrt_keras_setting(site, key));
    struct unary_params params = {0};
    if (!name || !find_unary(site, name, &params))
        site->rejected = key;
    return params;
}

static struct value *translate_activation(struct site *site) {
    return activate(site, site->name, site->x);
}

static struct value *leak(struct site *site, float slope) {
    return qrt_build_activation(site->graph, site->name, site->x,
                                (struct unary_params){UNARY_LEAKY_RELU, slope, 0});
}

/* min(x, limit) above the threshold, and slope * (x - threshold) elsewhere. */
static struct value *rectify(struct site *site, float threshold, float slope, float limit) {
    struct graph *graph = site->graph;
    const char *name = site->name;
    if (threshold == 0 && slope != 0 && limit == INFINITY)
        return leak(site, slope);
    struct value *above = qrt_build_clamp(graph, name, site->x, (struct clamp){threshold, limit});
    if (threshold == 0 && slope == 0)
        return above;
    struct value *below = qrt_build_with_number(graph, name, COMPUTE_SUBTRACT, site->x, threshold);
    return qrt_build_compute(
        graph, name, COMPUTE_SELECT,
        INPUTS(qrt_build_with_number(graph, name, COMPUTE_GREATER, site->x, threshold), above,
               qrt_build_with_number(graph, name, COMPUTE_MULTIPLY, below, slope)));
}

static struct value *translate_relu(struct site *site) {
    return rectify(site, qrt_keras_real(site, "threshold", 0),
                   qrt_keras_real(site, "negative_slope", 0),
                   qrt_keras_real(site, "max_value", INFINITY));
}

static struct value *translate_thresholded(struct site *site) {
    return rectify(site, qrt_keras_real(site, "theta", 1), 0, INFINITY);
}

static struct value *translate_leaky(struct site *site) {
    return leak(site, qrt_keras_real(site, "negative_slope", qrt_keras_real(site, "alpha", 0.3F)));
}

/* The shape of its slopes shows which axes share them. */
static struct value *translate_prelu(struct site *site) {
    qrt_keras_setting(site, "shared_axes");
    struct value *below = qrt_build_clamp(site->graph, qrt_keras_part(site, "below"), site->x,
                                          (struct clamp){-INFINITY, 0});
    below = qrt_keras_compute(site, COMPUTE_MULTIPLY, below, qrt_keras_weight(site, "alpha"));
    return qrt_keras_compute(site, COMPUTE_ADD, rectify(site, 0, 0, INFINITY), below);
}

static struct value *translate_elu(struct site *site) {
    return qrt_build_elu(site->graph, site->name, site->x, qrt_keras_real(site, "alpha", 1));
}

struct value *qrt_keras_translate_softmax(struct site *site) {
    if (site->mask)
        return REFUSE(site, "a softmax under a mask is not supported; " EXPORT_ADVICE);
    return qrt_build_softmax(site->graph, site->name, site->x, qrt_keras_integer(site, "axis", -1),
                             site->variant);
}

static const struct variable slopes[] = {{.name = "alpha"}, {0}};

const struct layer_kind qrt_keras_activation_layers[] = {
    {"Activation", translate_activation, .flags = KEEPS_MASK},
    {"ELU", translate_elu, .flags = KEEPS_MASK},
    {"LeakyReLU", translate_leaky, .flags = KEEPS_MASK},
    {"PReLU", translate_prelu, .flags = KEEPS_MASK, .variables = slopes},
    {"ReLU", translate_relu, .flags = KEEPS_MASK},
    {"Softmax", qrt_keras_translate_softmax, .flags = KEEPS_MASK},
    {"ThresholdedReLU", translate_thresholded, .flags = KEEPS_MASK},
    {0},
};

/* The layers that scale, shift and normalise. */
#include "calib/ops/transformer.h"
#include "importers/keras/site.h"

#define KERAS_EPSILON 1e-7

/* Reshapes a constant that has an element for each index of `axes`, so that it broadcasts against
 * the input. A single number and NULL stay as they are. False if it does not fit. */
static bool spread(const struct site *site, const bool *axes, struct value **constant) {
    if (!*constant)
        return true;
    struct array array = qrt_value_array(site->graph, *constant);
    struct shape shape = site->x->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (!axes[axis] || qrt_array_elements(&array) == 1)
            shape.dims[axis] = DIM_ONE;
    *constant = qrt_build_reshape(site->graph, (*constant)->name, *constant, shape);
    return *constant &&
           ((*constant)->data || FAIL(site, "the sizes that it normalises should be fixed"));
}

static bool read_axes(struct site *site, bool axes[QRT_MAX_RANK]) {
    return qrt_keras_axes(site, "axis", site->x->shape.rank, axes);
}

static struct value *scale_and_shift(const struct site *site, struct value *scale,
                                     struct value *shift) {
    struct value *scaled = qrt_keras_compute(site, COMPUTE_MULTIPLY, site->x, scale);
    return qrt_build_compute(site->graph, qrt_keras_part(site, "shifted"), COMPUTE_ADD,
                             INPUTS(scaled, shift));
}

static struct value *translate_batch_norm(struct site *site) {
    struct graph *graph = site->graph;
    struct value *gamma = qrt_keras_weight(site, "gamma"), *beta = qrt_keras_weight(site, "beta");
    struct value *mean = qrt_keras_weight(site, "mean"), *variance = qrt_keras_weight(site, "var");
    bool axes[QRT_MAX_RANK];
    if (qrt_keras_always_trains(site) && qrt_keras_flag(site, "trainable"))
        return REFUSE(site, "it is called with training=True, so each sample depends on its batch; "
                            "call it without that, and save the model again");
    if (!read_axes(site, axes) || !spread(site, axes, &gamma) || !spread(site, axes, &beta) ||
        !spread(site, axes, &mean) || !spread(site, axes, &variance))
        return NULL;
    gamma = gamma ? gamma : qrt_build_scalar(graph, qrt_keras_part(site, "gamma"), 1);
    beta = beta ? beta : qrt_build_scalar(graph, qrt_keras_part(site, "beta"), 0);
    struct batch_norm norm = {gamma, beta, mean, variance, qrt_keras_real(site, "epsilon", 1e-3F)};
    return qrt_build_batch_norm(graph, site->name, site->x, norm);
}

/* From its settings, or else as adapted. */
static struct value *statistic(struct site *site, const char *key, const char *variable) {
    json_t *given = qrt_keras_setting(site, key);
    return given ? qrt_keras_operand(site, given, QRT_F32) : qrt_keras_weight(site, variable);
}

static struct value *translate_normalization(struct site *site) {
    struct value *mean = statistic(site, "mean", "mean"),
                 *variance = statistic(site, "variance", "var");
    bool axes[QRT_MAX_RANK];
    if (!mean || !variance || !mean->data || !variance->data)
        return REFUSE(site, "it should have both a mean and a variance");
    if (!read_axes(site, axes) || !spread(site, axes, &mean) || !spread(site, axes, &variance))
        return NULL;
    struct value *deviation = qrt_build_with_number(
        site->graph, qrt_keras_part(site, "deviation"), COMPUTE_MAX,
        qrt_build_unary(site->graph, qrt_keras_part(site, "root"), UNARY_SQRT, variance),
        KERAS_EPSILON);
    if (qrt_keras_flag(site, "invert"))
        return scale_and_shift(site, deviation, mean);
    return qrt_keras_compute(site, COMPUTE_DIVIDE,
                             qrt_keras_compute(site, COMPUTE_SUBTRACT, site->x, mean), deviation);
}

static struct value *translate_rescaling(struct site *site) {
    return scale_and_shift(site, qrt_keras_operand(site, qrt_keras_setting(site, "scale"), QRT_F32),
                           qrt_keras_operand(site, qrt_keras_setting(site, "offset"), QRT_F32));
}

static struct norm_layer read_norm(struct site *site) {
    return (struct norm_layer){site->x, qrt_keras_weight(site, "gamma"),
                               qrt_keras_weight(site, "beta"), site->variant,
                               qrt_keras_real(site, "epsilon", 1e-3F)};
}

static struct value *translate_layer_norm(struct site *site) {
    struct norm_layer norm = read_norm(site);
    bool axes[QRT_MAX_RANK];
    return read_axes(site, axes) && spread(site, axes, &norm.gain) &&
                   spread(site, axes, &norm.shift)
               ? qrt_build_norm(site->graph, site->name, &norm, axes)
               : NULL;
}

static struct value *translate_group_norm(struct site *site) {
    struct norm_layer norm = read_norm(site);
    int64_t groups = qrt_keras_integer(site, "groups", 32);
    int axis = 0;
    if (!qrt_find_axis(site->graph, qrt_keras_integer(site, "axis", -1), site->x->shape.rank,
                       &axis))
        return NULL;
    if (site->mask)
        return REFUSE(site, "its statistics under a mask are not supported; " EXPORT_ADVICE);
    return qrt_build_group_norm(site->graph, site->name, &norm, axis,
                                groups == -1 ? qrt_value_dim(site->graph, site->x, axis) : groups);
}

struct value *qrt_keras_to_unit(const struct site *site, struct value *x, const bool *axes) {
    struct unit_norm norm = {.guard = COMPUTE_MAX,
                             .epsilon = site->model->version == 2 ? 1e-12 : 1e-24};
    for (int axis = 0; axis < QRT_MAX_RANK; axis++)
        norm.axes[axis] = axes[axis];
    return qrt_build_unit_norm(site->graph, site->name, x, norm);
}

static struct value *translate_unit_norm(struct site *site) {
    bool axes[QRT_MAX_RANK];
    return read_axes(site, axes) ? qrt_keras_to_unit(site, site->x, axes) : NULL;
}

/* Of keras.applications' ConvNeXt. */
static struct value *translate_layer_scale(struct site *site) {
    struct value *gamma = qrt_keras_weight(site, "gamma");
    qrt_keras_setting(site, "init_values");
    qrt_keras_expect(site, "projection_dim", gamma, 0);
    return qrt_keras_compute(site, COMPUTE_MULTIPLY, site->x, gamma);
}

static const struct variable gain[] = {{.name = "gamma"}, {0}};
static const struct variable gain_and_shift[] = {
    {"gamma", .condition = "scale"}, {"beta", .condition = "center"}, {0}};
static const struct variable batch_norm[] = {{"gamma", .condition = "scale"},
                                             {"beta", .condition = "center"},
                                             {"mean", .statistic = true},
                                             {"var", .statistic = true},
                                             {0}};
static const struct variable adapted[] = {{"mean", "!mean", .statistic = true},
                                          {"var", "!mean", .statistic = true},
                                          {"count", "!mean", .statistic = true},
                                          {0}};

const struct layer_kind qrt_keras_norm_layers[] = {
    {"BatchNormalization", translate_batch_norm, .flags = KEEPS_MASK, .variables = batch_norm},
    {"BatchNormalizationV1", translate_batch_norm, .flags = KEEPS_MASK, .variables = batch_norm},
    {"GroupNormalization", translate_group_norm, true, KEEPS_MASK, .variables = gain_and_shift},
    {"LayerNormalization", translate_layer_norm, true, KEEPS_MASK, .variables = gain_and_shift},
    {"LayerScale", translate_layer_scale, .variables = gain},
    {"Normalization", translate_normalization, .flags = KEEPS_MASK, .variables = adapted},
    {"RMSNormalization", translate_layer_norm, false, .variables = gain},
    {"Rescaling", translate_rescaling, .flags = KEEPS_MASK},
    {"SyncBatchNormalization", translate_batch_norm, .flags = KEEPS_MASK, .variables = batch_norm},
    {"UnitNormalization", translate_unit_norm, .flags = KEEPS_MASK},
    {0},
};

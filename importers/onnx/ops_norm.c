/* Norms. */
#include "calib/ops/transformer.h"
#include "importers/onnx/translate.h"

#include <float.h>

static struct norm_layer read_layer(struct site *site, bool centered) {
    return (struct norm_layer){site->inputs[0], site->inputs[1], centered ? site->inputs[2] : NULL,
                               centered, qrt_onnx_real(site, "epsilon", 1e-5F)};
}

/* LayerNormalization's further outputs: the mean, and the inverse of the deviation. */
static bool add_statistics(struct site *site, const struct norm_layer *layer,
                           const struct reduce_attributes *average) {
    struct graph *graph = site->graph;
    const char *name = qrt_part_name(graph, site->name, "statistics");
    struct value *mean = qrt_build(graph, &qrt_op_reduce, name, average, INPUTS(layer->x));
    site->outputs[1] = mean;
    if (site->node->n_outputs < 3)
        return mean;
    struct value *y = qrt_build_binary(graph, name, BINARY_SUBTRACT, layer->x, mean);
    y = qrt_build(graph, &qrt_op_reduce, name, average,
                  INPUTS(qrt_build_binary(graph, name, BINARY_MULTIPLY, y, y)));
    y = qrt_build_binary(graph, name, BINARY_ADD, y, qrt_build_scalar(graph, name, layer->epsilon));
    y = qrt_build_unary(graph, name, UNARY_SQRT, y);
    y = qrt_build_binary(graph, name, BINARY_DIVIDE, qrt_build_scalar(graph, name, 1), y);
    site->outputs[2] = y;
    return y;
}

static struct value *translate_layer_norm(struct site *site) {
    struct norm_layer layer = read_layer(site, site->variant);
    struct reduce_attributes average = {.function = REDUCE_MEAN};
    int first = 0;
    qrt_onnx_require(site, "stash_type", ONNX_F32);
    if (!qrt_onnx_input_axis(site, -1, &first))
        return NULL;
    for (int axis = first; axis < layer.x->shape.rank; axis++)
        average.axes[axis] = true;
    if (layer.centered && site->node->n_outputs > 1 && !add_statistics(site, &layer, &average))
        return NULL;
    return qrt_build_norm(site->graph, site->name, &layer, average.axes);
}

static struct value *translate_instance_norm(struct site *site) {
    struct norm_layer layer = read_layer(site, true);
    return qrt_build_group_norm(site->graph, site->name, &layer, 1,
                                qrt_onnx_elements(site, layer.gain));
}

/* Before opset 21 the gain and the shift are given for each group. */
static struct value *for_each_channel(struct site *site, struct value *vector, int64_t groups) {
    struct graph *graph = site->graph;
    const struct value *x = site->inputs[0];
    int64_t channels = x->shape.rank > 1 ? qrt_value_dim(graph, x, 1) : 0;
    if (vector->shape.rank != 1 || qrt_value_dim(graph, vector, 0) != groups || groups < 1 ||
        channels <= groups || channels % groups != 0)
        return vector;
    const char *name = qrt_part_name(graph, vector->name, "channels");
    struct shape column = {2, {vector->shape.dims[0], DIM_ONE}};
    return qrt_build_binary(graph, name, BINARY_ADD, qrt_build_reshape(graph, name, vector, column),
                            qrt_build_zeros(graph, name, channels / groups));
}

static struct value *translate_group_norm(struct site *site) {
    struct norm_layer layer = read_layer(site, true);
    int64_t groups = qrt_onnx_integer(site, "num_groups", 0);
    qrt_onnx_require(site, "stash_type", ONNX_F32);
    if (site->opset < 21) {
        layer.gain = for_each_channel(site, layer.gain, groups);
        layer.shift = for_each_channel(site, layer.shift, groups);
    }
    if (!layer.gain || !layer.shift)
        return NULL;
    return qrt_build_group_norm(site->graph, site->name, &layer, 1, groups);
}

static struct value *translate_batch_norm(struct site *site) {
    struct value *x = site->inputs[0];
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

static struct value *translate_lp_normalization(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0];
    int64_t power = qrt_onnx_integer(site, "p", 2);
    struct reduction reduction = {power == 1 ? REDUCTION_L1 : REDUCTION_L2, .keeps_axes = true};
    int axis = 0;
    if (power != 1 && power != 2)
        return REFUSE(site, "its p must be 1 or 2");
    if (!qrt_onnx_input_axis(site, -1, &axis))
        return NULL;
    reduction.axes[axis] = true;
    struct value *norm =
        qrt_build_clamp(graph, site->name, qrt_build_reduce(graph, site->name, x, reduction),
                        (struct clamp){FLT_MIN, INFINITY});
    return qrt_build_binary(graph, site->name, BINARY_DIVIDE, x, norm);
}

static struct value *translate_lrn(struct site *site) {
    struct local_norm norm = {1, qrt_onnx_integer(site, "size", 0),
                              qrt_onnx_real(site, "alpha", 1e-4F),
                              qrt_onnx_real(site, "beta", 0.75F), qrt_onnx_real(site, "bias", 1)};
    return qrt_build_local_norm(site->graph, site->name, site->inputs[0], norm);
}

const struct translator qrt_onnx_norm_ops[] = {
    {"LayerNormalization", translate_layer_norm, 2, 3, true, 0},
    {"RMSNormalization", translate_layer_norm, 2, 2, false, 0},
    {"InstanceNormalization", translate_instance_norm, 3, 3, 0, 0},
    {"GroupNormalization", translate_group_norm, 3, 3, 0, 0},
    {"BatchNormalization", translate_batch_norm, 5, 5, 0, "Evaluation mode; stored statistics."},
    {"LpNormalization", translate_lp_normalization, 1, 1, 0, 0},
    {"LRN", translate_lrn, 1, 1, 0, 0},
    {0},
};

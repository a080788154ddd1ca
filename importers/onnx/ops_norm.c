/* The norms that take their statistics from the input. */
#include "calib/ops/transformer.h"
#include "importers/onnx/translate.h"

enum { STASH_FLOAT = 1 };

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
    y = qrt_build(graph, &qrt_op_unary, name, &(struct unary_params){.function = UNARY_SQRT},
                  INPUTS(y));
    y = qrt_build_binary(graph, name, BINARY_DIVIDE, qrt_build_scalar(graph, name, 1), y);
    site->outputs[2] = y;
    return y;
}

static struct value *translate_layer_norm(struct site *site) {
    struct norm_layer layer = read_layer(site, site->variant);
    struct reduce_attributes average = {.function = REDUCE_MEAN};
    int first = 0;
    qrt_onnx_require(site, "stash_type", STASH_FLOAT);
    if (!qrt_find_axis(site->graph, qrt_onnx_integer(site, "axis", -1), layer.x->shape.rank,
                       &first))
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
    qrt_onnx_require(site, "stash_type", STASH_FLOAT);
    if (site->opset < 21) {
        layer.gain = for_each_channel(site, layer.gain, groups);
        layer.shift = for_each_channel(site, layer.shift, groups);
    }
    if (!layer.gain || !layer.shift)
        return NULL;
    return qrt_build_group_norm(site->graph, site->name, &layer, 1, groups);
}

const struct translator qrt_onnx_norm_ops[] = {
    {"LayerNormalization", translate_layer_norm, 2, 3, true, 0},
    {"RMSNormalization", translate_layer_norm, 2, 2, false, 0},
    {"InstanceNormalization", translate_instance_norm, 3, 3, 0, 0},
    {"GroupNormalization", translate_group_norm, 3, 3, 0, 0},
    {0},
};

#include "calib/observe/layer.h"

#include "calib/ops/recurrent.h"

#include <string.h>

struct layer {
    struct onednn *onednn;
    /* A dense layer is a plain GEMM on the weights where they lie: sentences change its shape with
     * every sample, and a primitive would reorder the weights each time. */
    struct layer_geometry geometry;
    struct layer_weights plain;
    dnnl_primitive_t convolution;
    dnnl_memory_t input, weights, bias, output;
};

/* The hidden states in a recurrent node's output, which are all its rows but the cell state's. */
static struct layer_geometry hidden_rows(const struct node *node, const int64_t *dims) {
    const struct recurrent_attributes *recurrent = node->attributes;
    qrt_shape all = qrt_shape_evaluate(&node->outputs[0]->shape, dims), hidden = all;
    hidden.dims[!recurrent->time_major] -= recurrent->cell.kind == CELL_LSTM;
    return (struct layer_geometry){.batch = hidden.dims[0],
                                   .input = {1, all.dims[1]},
                                   .output = {1, hidden.dims[1]},
                                   .groups = 1,
                                   .channels = all.dims[2],
                                   .window = {.size = {1, 1}, .stride = {1, 1}}};
}

struct layer_geometry qrt_layer_geometry(const struct node *node, const int64_t *dims) {
    if (node->op->rule == RULE_RECURRENT)
        return hidden_rows(node, dims);
    qrt_shape input = qrt_shape_evaluate(&node->inputs[WEIGHTED_INPUT]->shape, dims);
    qrt_shape output = qrt_shape_evaluate(&node->outputs[0]->shape, dims);
    struct layer_geometry geometry = {
        .batch = 1,
        .input = {1, 1},
        .groups = 1,
        .channels = input.dims[input.rank - 1],
        .outputs = output.dims[output.rank - 1],
        .window = {.size = {1, 1}, .stride = {1, 1}},
    };
    if (node->op != &qrt_op_conv) {
        for (size_t axis = 0; axis + 1 < input.rank; axis++)
            geometry.input[1] *= input.dims[axis];
        geometry.dense = true;
        geometry.output[0] = 1;
        geometry.output[1] = geometry.input[1];
        return geometry;
    }
    const struct conv_attributes *conv = node->attributes;
    geometry.batch = input.dims[0];
    geometry.groups = conv->groups;
    for (int axis = 0; axis < 2; axis++) {
        geometry.input[axis] = input.dims[1 + axis];
        geometry.output[axis] = output.dims[1 + axis];
        geometry.window.size[axis] = conv->window.size[axis];
        geometry.window.stride[axis] = conv->window.stride[axis];
        geometry.window.dilation[axis] = conv->window.dilation[axis] - 1;
        geometry.window.before[axis] = dims[conv->padding.before[axis]];
        geometry.window.after[axis] = dims[conv->padding.after[axis]];
    }
    return geometry;
}

onednn_layout qrt_layer_weights_layout(struct onednn *onednn, const struct layer_geometry *geometry,
                                       bool any) {
    int64_t groups = geometry->groups;
    dnnl_dim_t dims[] = {groups, geometry->outputs / groups, geometry->channels / groups,
                         geometry->window.size[0], geometry->window.size[1]};
    if (groups == 1)
        return qrt_onednn_layout(onednn, 4, dims + 1, any ? dnnl_format_tag_any : dnnl_ohwi);
    return qrt_onednn_layout(onednn, 5, dims, any ? dnnl_format_tag_any : dnnl_gohwi);
}

static onednn_layout image_layout(struct onednn *onednn, int64_t batch, int64_t channels,
                                  const int64_t size[2]) {
    dnnl_dim_t dims[] = {batch, channels, size[0], size[1]};
    return qrt_onednn_layout(onednn, 4, dims, dnnl_nhwc);
}

struct layer *qrt_layer_create(struct onednn *onednn, const struct layer_geometry *geometry,
                               struct layer_weights weights) {
    struct layer *layer = NEW(onednn->region, struct layer, 1);
    *layer = (struct layer){onednn, *geometry, .plain = weights};
    if (geometry->dense)
        return layer;
    struct onednn_convolution convolution = {
        .input = image_layout(onednn, geometry->batch, geometry->channels, geometry->input),
        .weights = qrt_layer_weights_layout(onednn, geometry, true),
        .bias = qrt_onednn_layout(onednn, 1, &geometry->outputs, dnnl_a),
        .output = image_layout(onednn, geometry->batch, geometry->outputs, geometry->output),
        .window = geometry->window,
    };
    layer->convolution = qrt_onednn_convolution(onednn, &convolution);
    layer->input = qrt_onednn_memory(onednn, convolution.input, DNNL_MEMORY_NONE);
    layer->output = qrt_onednn_memory(onednn, convolution.output, DNNL_MEMORY_NONE);
    layer->bias = qrt_onednn_memory(onednn, convolution.bias, (void *)weights.bias);
    layer->weights =
        qrt_onednn_copy(onednn, weights.weights, qrt_layer_weights_layout(onednn, geometry, false),
                        qrt_onednn_chosen(onednn, layer->convolution, dnnl_query_weights_md));
    return layer;
}

static void run_dense(const struct layer *layer, const float *input, float *output) {
    int64_t rows = layer->geometry.output[1], columns = layer->geometry.outputs;
    int64_t depth = layer->geometry.channels;
    for (int64_t row = 0; row < rows; row++)
        memcpy(output + row * columns, layer->plain.bias, (size_t)columns * sizeof *output);
    qrt_onednn_note(layer->onednn, dnnl_sgemm('N', 'T', rows, columns, depth, 1, input, depth,
                                              layer->plain.weights, depth, 1, output, columns));
}

void qrt_layer_run(const struct layer *layer, const float *input, float *output) {
    if (layer->geometry.dense) {
        run_dense(layer, input, output);
        return;
    }
    qrt_onednn_note(layer->onednn, dnnl_memory_set_data_handle(layer->input, (void *)input));
    qrt_onednn_note(layer->onednn, dnnl_memory_set_data_handle(layer->output, output));
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_SRC, layer->input},
                                   {DNNL_ARG_WEIGHTS, layer->weights},
                                   {DNNL_ARG_BIAS, layer->bias},
                                   {DNNL_ARG_DST, layer->output}};
    qrt_onednn_run(layer->onednn, layer->convolution, arguments, COUNT_OF(arguments));
}

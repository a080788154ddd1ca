/* Convolution, pooling and resize. */
#include "importers/onnx/export/writer.h"

static bool is_fixed(const struct graph *graph, const struct padding *padding, int64_t pads[4]) {
    for (int axis = 0; axis < 2; axis++) {
        pads[axis] = qrt_dim_value(graph->dims, padding->before[axis]);
        pads[2 + axis] = qrt_dim_value(graph->dims, padding->after[axis]);
    }
    return pads[0] >= 0 && pads[1] >= 0 && pads[2] >= 0 && pads[3] >= 0;
}

/* For padding that no attribute can give. */
static const char *pad_image(struct onnx_writer *writer, const char *image,
                             const struct padding *padding, float value) {
    const char *pads = SIZES(writer, DIM_ZERO, DIM_ZERO, padding->before[0], padding->before[1],
                             DIM_ZERO, DIM_ZERO, padding->after[0], padding->after[1]);
    return OP(writer, "Pad", image, pads, REAL(writer, value));
}

static void set_window(struct onnx_writer *writer, const struct window *window,
                       const int64_t *pads) {
    qrt_onnx_set_integers(writer, "kernel_shape", LIST(int64_t, window->size[0], window->size[1]));
    qrt_onnx_set_integers(writer, "strides", LIST(int64_t, window->stride[0], window->stride[1]));
    if (window->dilation[0] > 1 || window->dilation[1] > 1)
        qrt_onnx_set_integers(writer, "dilations",
                              LIST(int64_t, window->dilation[0], window->dilation[1]));
    if (pads)
        qrt_onnx_set_integers(writer, "pads", pads, 4);
}

static struct held write_conv(struct onnx_writer *writer, const struct node *node) {
    const struct conv_attributes *conv = node->attributes;
    const struct value *input = node->inputs[WEIGHTED_INPUT];
    struct held image = {qrt_onnx_layer_input(writer, node, CHANNELS_FIRST), CHANNELS_FIRST, NULL};
    int64_t pads[4];
    bool fixed = is_fixed(writer->graph, &conv->padding, pads);
    if (!fixed) {
        image.name = pad_image(writer, image.name, &conv->padding, 0);
        image = qrt_onnx_round(writer, image, input->quantization);
    }
    const char *weights = qrt_onnx_layer_weights(writer, node, CHANNELS_FIRST);
    const char *y = OP(writer, "Conv", image.name, weights, qrt_onnx_layer_bias(writer, node));
    set_window(writer, &conv->window, fixed ? pads : NULL);
    qrt_onnx_set_integer(writer, "group", conv->groups);
    return (struct held){y, CHANNELS_FIRST, NULL};
}

/* Pooling. */

struct pool_form {
    int64_t pads[4];
    bool pads_first; /* With a node of its own. */
    bool ceil_mode, count_padding;
};

/* Runtimes disagree on the last window of ceil_mode. More padding at the end says the same, unless
 * the first padding counts in an average. */
static struct pool_form pool_form_of(const struct graph *graph, const struct node *node) {
    const struct pool_attributes *pool = node->attributes;
    struct pool_form form = {.ceil_mode = pool->ceil_mode};
    form.pads_first = !is_fixed(graph, &pool->padding, form.pads);
    for (int i = 0; i < 4; i++) {
        form.pads_first |= form.pads[i] >= pool->window.size[i % 2];
        form.count_padding |=
            node->op == &qrt_op_average_pool && pool->count_padding && form.pads[i];
    }
    if (!form.ceil_mode || form.pads_first || form.count_padding)
        return form;
    struct pool_form floored = form;
    floored.ceil_mode = false;
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = qrt_value_dim(graph, node->inputs[0], 1 + axis);
        int64_t reach =
            (qrt_value_dim(graph, node->outputs[0], 1 + axis) - 1) * pool->window.stride[axis] +
            (pool->window.size[axis] - 1) * (int64_t)pool->window.dilation[axis] + 1;
        floored.pads[2 + axis] = max_i64(reach - size - form.pads[axis], 0);
        if (size < 0 || floored.pads[2 + axis] >= pool->window.size[axis])
            return form;
    }
    return floored;
}

static const char *pool_obstacle(const struct graph *graph, const struct node *node) {
    struct pool_form form = pool_form_of(graph, node);
    bool neutral = node->op == &qrt_op_max_pool || form.count_padding;
    return form.pads_first && (form.ceil_mode || !neutral)
               ? "pooling whose padding varies or is as wide as its window"
               : NULL;
}

static struct held write_pool(struct onnx_writer *writer, const struct node *node) {
    const struct pool_attributes *pool = node->attributes;
    struct pool_form form = pool_form_of(writer->graph, node);
    bool is_max = node->op == &qrt_op_max_pool;
    const char *x = qrt_onnx_read(writer, node->inputs[0], CHANNELS_FIRST);
    if (form.pads_first)
        x = pad_image(writer, x, &pool->padding, is_max ? -INFINITY : 0);
    x = OP(writer, is_max ? "MaxPool" : "AveragePool", x);
    set_window(writer, &pool->window, form.pads_first ? NULL : form.pads);
    if (form.ceil_mode)
        qrt_onnx_set_integer(writer, "ceil_mode", 1);
    if (form.count_padding)
        qrt_onnx_set_integer(writer, "count_include_pad", 1);
    return (struct held){x, CHANNELS_FIRST, NULL};
}

/* Resize. It takes either sizes, or scales from which the sizes follow. */

static bool needs_scales(const struct graph *graph, const struct node *node) {
    const struct resize_attributes *resize = node->attributes;
    for (int axis = 0; axis < 2; axis++) {
        float from = (float)qrt_value_dim(graph, node->inputs[0], 1 + axis);
        float to = (float)qrt_dim_value(graph->dims, resize->size[axis]);
        if (resize->mode.scale[axis] != 0 && (from < 0 || resize->mode.scale[axis] != to / from))
            return true;
    }
    return false;
}

static const char *resize_obstacle(const struct graph *graph, const struct node *node) {
    const struct resize_attributes *resize = node->attributes;
    const struct resize_params *mode = &resize->mode;
    if (mode->coordinates == RESIZE_TF_HALF_PIXEL_FOR_NEAREST &&
        (mode->function != RESIZE_NEAREST || mode->rounding != RESIZE_FLOOR))
        return "resize with tf_half_pixel_for_nn that does not round down";
    for (int axis = 0; axis < 2 && needs_scales(graph, node); axis++) {
        int64_t from = qrt_value_dim(graph, node->inputs[0], 1 + axis);
        bool follows = mode->scale[axis] == 0
                           ? resize->size[axis] == node->inputs[0]->shape.dims[1 + axis]
                           : from < 0 || (int64_t)((float)from * mode->scale[axis]) ==
                                             qrt_dim_value(graph->dims, resize->size[axis]);
        if (!follows)
            return "resize whose size does not follow from its scale";
    }
    return NULL;
}

static struct held write_resize(struct onnx_writer *writer, const struct node *node) {
    static const char *const coordinates[] = {"half_pixel", "half_pixel_symmetric",
                                              "pytorch_half_pixel", "align_corners", "asymmetric"};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil"};
    struct resize_params mode = ((const struct resize_attributes *)node->attributes)->mode;
    if (mode.coordinates == RESIZE_TF_HALF_PIXEL_FOR_NEAREST) {
        mode.coordinates = RESIZE_HALF_PIXEL;
        mode.rounding = RESIZE_HALF_UP;
    }
    const char *x = qrt_onnx_read(writer, node->inputs[0], CHANNELS_FIRST);
    if (needs_scales(writer->graph, node)) {
        float *scales = NEW(writer->region, float, 4);
        for (int axis = 0; axis < 4; axis++)
            scales[axis] = axis >= 2 && mode.scale[axis - 2] != 0 ? mode.scale[axis - 2] : 1;
        x = OP(writer, "Resize", x, NULL, qrt_onnx_emit_along(writer, scales, 4, 0, 1));
    } else {
        struct shape shape = qrt_onnx_held_shape(&node->outputs[0]->shape, CHANNELS_FIRST);
        x = OP(writer, "Resize", x, NULL, NULL, qrt_onnx_emit_dims(writer, shape.dims, 4));
    }
    qrt_onnx_set_text(writer, "mode", mode.function == RESIZE_NEAREST ? "nearest" : "linear");
    qrt_onnx_set_text(writer, "coordinate_transformation_mode", coordinates[mode.coordinates]);
    qrt_onnx_set_text(writer, "nearest_mode", roundings[mode.rounding]);
    return (struct held){x, CHANNELS_FIRST, NULL};
}

const struct op_writer qrt_onnx_image_writers[] = {
    {&qrt_op_conv, write_conv, NULL},
    {&qrt_op_max_pool, write_pool, pool_obstacle},
    {&qrt_op_average_pool, write_pool, pool_obstacle},
    {&qrt_op_resize, write_resize, resize_obstacle},
    {0},
};

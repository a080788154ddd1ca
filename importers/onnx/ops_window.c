/* Convolutions and pools. A 1-D op is a 2-D one on an image of height 1. */
#include "importers/onnx/translate.h"

#include <inttypes.h>

enum { MAX_WINDOW = 1 << 16 };

enum auto_pad { PAD_EXPLICIT, PAD_VALID, PAD_SAME_UPPER, PAD_SAME_LOWER };

/* Height, then width. */
struct geometry {
    int axes; /* How many the model has: 1 or 2. */
    struct window window;
    enum auto_pad auto_pad;
    int64_t before[2], after[2];
};

struct list_rule {
    const char *name;
    int64_t lists; /* How many entries there are for each axis. */
    int64_t least, most;
};

/* Overwrites the last `axes` entries of each pair in `values`, if the attribute is there. */
static bool read_list(struct site *site, int axes, struct list_rule rule, int64_t *values) {
    struct integers list = qrt_onnx_integers(site, rule.name);
    if (!list.items)
        return true;
    if (list.count != rule.lists * axes)
        return FAIL(site, "its %s must have %" PRId64 " entries, but has %" PRId64, rule.name,
                    rule.lists * axes, list.count);
    for (int64_t i = 0; i < list.count; i++) {
        if (list.items[i] < rule.least || list.items[i] > rule.most)
            return FAIL(site, "its %s must lie in %" PRId64 "..%" PRId64 ", but one is %" PRId64,
                        rule.name, rule.least, rule.most, list.items[i]);
        values[i / axes * 2 + 2 - axes + i % axes] = list.items[i];
    }
    return true;
}

/* `kernel` is the weights in the graph's layout, or NULL for a pool. */
static bool read_geometry(struct site *site, const struct value *kernel,
                          struct geometry *geometry) {
    int axes = geometry->axes = site->inputs[0]->shape.rank - 2;
    int64_t size[2] = {1, 0}, stride[2] = {1, 1}, dilation[2] = {1, 1}, pads[4] = {0};
    if (!read_list(site, axes, (struct list_rule){"kernel_shape", 1, 1, MAX_WINDOW}, size) ||
        !read_list(site, axes, (struct list_rule){"strides", 1, 1, MAX_WINDOW}, stride) ||
        !read_list(site, axes, (struct list_rule){"dilations", 1, 1, MAX_WINDOW}, dilation) ||
        !read_list(site, axes, (struct list_rule){"pads", 2, 0, MAX_WINDOW}, pads))
        return false;
    bool sized = size[1] != 0;
    if (!kernel && !sized)
        return FAIL(site, "it has no kernel_shape");
    geometry->auto_pad = (enum auto_pad)qrt_onnx_choice(
        site, "auto_pad", CHOICES("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"));
    for (int axis = 0; axis < 2; axis++) {
        int64_t taps = kernel ? qrt_value_dim(site->graph, kernel, 1 + axis) : size[axis];
        if (sized && taps != size[axis])
            return FAIL(site, "its kernel_shape says %" PRId64 " where its weights have %" PRId64,
                        size[axis], taps);
        geometry->window.size[axis] = (uint32_t)taps;
        geometry->window.stride[axis] = (uint32_t)stride[axis];
        geometry->window.dilation[axis] = (uint32_t)dilation[axis];
        geometry->before[axis] = geometry->auto_pad == PAD_EXPLICIT ? pads[axis] : 0;
        geometry->after[axis] = geometry->auto_pad == PAD_EXPLICIT ? pads[2 + axis] : 0;
    }
    return true;
}

static struct padding find_padding(struct graph *graph, const struct value *image,
                                   const struct geometry *geometry) {
    if (geometry->auto_pad >= PAD_SAME_UPPER)
        return qrt_same_padding(graph, image, &geometry->window,
                                geometry->auto_pad == PAD_SAME_LOWER);
    struct padding padding;
    for (int axis = 0; axis < 2; axis++) {
        padding.before[axis] = qrt_dim(graph->dims, geometry->before[axis]);
        padding.after[axis] = qrt_dim(graph->dims, geometry->after[axis]);
    }
    return padding;
}

/* Convolutions. */

struct conv_parts {
    struct value *image, *weights; /* Both channels-last. */
    struct geometry geometry;
    int64_t groups;
};

static bool read_conv(struct site *site, struct conv_parts *conv) {
    struct value *x = site->inputs[0], *weights = site->inputs[1];
    if (!qrt_onnx_check_constant(site, 1, "weights") || !qrt_onnx_check_constant(site, 2, "bias"))
        return false;
    if (weights->shape.rank != x->shape.rank || weights->type != QRT_F32 ||
        qrt_onnx_elements(site, weights) == 0)
        return FAIL(site, "its weights must be floats of its input's %d dimensions, but are %s",
                    x->shape.rank, qrt_shape_name(site->graph, &weights->shape));
    conv->image = qrt_build_to_image(site->graph, x);
    conv->weights = conv->image ? qrt_build_to_image(site->graph, weights) : NULL;
    if (!conv->weights)
        return false;
    conv->groups = qrt_onnx_integer(site, "group", 1);
    int64_t rows = qrt_value_dim(site->graph, weights, 0);
    if (conv->groups < 1 || rows % conv->groups != 0)
        return FAIL(site, "%" PRId64 " groups do not divide %" PRId64 " channels", conv->groups,
                    rows);
    return read_geometry(site, conv->weights, &conv->geometry);
}

static struct value *read_bias(struct site *site, int64_t outputs) {
    struct graph *graph = site->graph;
    const float *checked = NULL;
    if (!site->inputs[2])
        return qrt_build_zeros(graph, qrt_part_name(graph, site->name, "bias"), outputs);
    if (!qrt_onnx_input_reals(site, 2, "bias", outputs, &checked))
        return NULL;
    return qrt_build_reshape(graph, site->inputs[2]->name, site->inputs[2],
                             (struct shape){1, {qrt_dim(graph->dims, outputs)}});
}

static struct value *translate_conv(struct site *site) {
    struct conv_parts conv;
    if (!read_conv(site, &conv))
        return NULL;
    struct conv_attributes attributes = {
        conv.geometry.window, find_padding(site->graph, conv.image, &conv.geometry), conv.groups};
    struct value *bias = read_bias(site, qrt_value_dim(site->graph, conv.weights, 0));
    struct value *y = qrt_build(site->graph, &qrt_op_conv, site->name, &attributes,
                                INPUTS(conv.image, conv.weights, bias));
    return qrt_build_from_image(site->graph, site->name, y, conv.geometry.axes + 2);
}

static bool find_crop(struct site *site, const struct geometry *geometry,
                      struct transposed_conv *layer) {
    int64_t extra[2] = {0, 0}, wanted[2] = {0, 0};
    int axes = geometry->axes;
    if (!read_list(site, axes, (struct list_rule){"output_padding", 1, 0, MAX_WINDOW}, extra) ||
        !read_list(site, axes, (struct list_rule){"output_shape", 1, 1, INT32_MAX}, wanted))
        return false;
    for (int axis = 0; axis < 2; axis++) {
        int64_t before = geometry->before[axis], after = geometry->after[axis];
        if (wanted[axis] || geometry->auto_pad >= PAD_SAME_UPPER) {
            int64_t stride = layer->window.stride[axis];
            int64_t size = qrt_value_dim(site->graph, layer->image, 1 + axis);
            if (wanted[axis] && size < 0)
                return FAIL(site, "its output_shape needs an input of a fixed size; use --shape");
            int64_t total = qrt_window_reach(&layer->window, axis) + extra[axis] - stride +
                            (wanted[axis] ? size * stride - wanted[axis] : 0);
            int64_t half = max_i64(total, 0) / 2;
            before = geometry->auto_pad == PAD_SAME_UPPER ? half : max_i64(total, 0) - half;
            after = total - before;
        }
        layer->crop_before[axis] = before;
        layer->crop_after[axis] = after - extra[axis];
    }
    return true;
}

static struct value *translate_conv_transpose(struct site *site) {
    struct conv_parts conv;
    if (!read_conv(site, &conv))
        return NULL;
    struct transposed_conv layer = {
        .image = conv.image,
        .weights = qrt_build_swap_channels(site->graph, conv.weights, conv.groups),
        .bias = read_bias(site, conv.groups * qrt_value_dim(site->graph, conv.weights, 3)),
        .window = conv.geometry.window,
        .groups = conv.groups,
    };
    if (!find_crop(site, &conv.geometry, &layer))
        return NULL;
    return qrt_build_from_image(site->graph, site->name,
                                qrt_build_transposed_conv(site->graph, site->name, &layer),
                                conv.geometry.axes + 2);
}

/* Pools. */

static struct value *translate_pool(struct site *site) {
    struct value *image = qrt_build_to_image(site->graph, site->inputs[0]);
    struct geometry geometry;
    if (!image || !read_geometry(site, NULL, &geometry))
        return NULL;
    bool averages = site->variant == POOL_AVERAGE;
    struct pool_attributes pool = {
        .window = geometry.window,
        .padding = find_padding(site->graph, image, &geometry),
        .ceil_mode = qrt_onnx_integer(site, "ceil_mode", 0) && geometry.auto_pad < PAD_SAME_UPPER,
        .count_padding = averages && qrt_onnx_integer(site, "count_include_pad", 0),
    };
    if (!averages)
        qrt_onnx_ignore(site, "storage_order"); /* It concerns only the indices. */
    struct value *y = qrt_build(site->graph, averages ? &qrt_op_average_pool : &qrt_op_max_pool,
                                site->name, &pool, INPUTS(image));
    return qrt_build_from_image(site->graph, site->name, y, geometry.axes + 2);
}

const struct translator qrt_onnx_window_ops[] = {
    {"Conv", translate_conv, 2, 3, 0, "1-D and 2-D; stored weights and bias."},
    {"ConvTranspose", translate_conv_transpose, 2, 3, 0,
     "1-D and 2-D; stored weights and bias. `output_shape` needs a fixed input size."},
    {"MaxPool", translate_pool, 1, 1, POOL_MAX, "1-D and 2-D floats; one output."},
    {"AveragePool", translate_pool, 1, 1, POOL_AVERAGE, "1-D and 2-D floats; one output."},
    {0},
};

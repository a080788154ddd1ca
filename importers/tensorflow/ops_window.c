/* Convolutions and pools. SAME puts an odd pixel at the end. */
#include "importers/tensorflow/translate.h"

#include <inttypes.h>

enum padding_kind { PADDING_VALID, PADDING_SAME, PADDING_EXPLICIT };
enum { LARGEST_STEP = 1 << 16 };

/* The height and width of a list that has a number for each axis. An absent list is all ones. */
static bool read_pair(struct tf_site *site, const char *role, struct integers list,
                      uint32_t pair[2]) {
    bool first = qrt_tf_channels_first(site);
    if (list.count > 0 && (list.count != 4 || list.items[0] != 1 || list.items[first ? 1 : 3] != 1))
        return TF_FAIL(site, "its %s must be four numbers, with 1 for the batch and the channels",
                       role);
    for (int axis = 0; axis < 2; axis++) {
        int64_t number = list.count ? list.items[1 + first + axis] : 1;
        if (number < 1 || number > LARGEST_STEP)
            return TF_FAIL(site, "its %s hold %" PRId64 ", which is out of range", role, number);
        pair[axis] = (uint32_t)number;
    }
    return true;
}

static bool read_attribute_pair(struct tf_site *site, const char *name, uint32_t pair[2]) {
    return read_pair(site, name, qrt_tf_integers(site, name), pair);
}

static enum padding_kind read_padding_kind(struct tf_site *site) {
    qrt_tf_attribute(site, "explicit_paddings");
    return (enum padding_kind)qrt_tf_choice(site, "padding", "VALID SAME EXPLICIT");
}

static bool read_padding(struct tf_site *site, const struct value *image,
                         const struct window *window, struct padding *padding) {
    enum padding_kind kind = read_padding_kind(site);
    struct integers given = qrt_tf_integers(site, "explicit_paddings");
    *padding = kind == PADDING_SAME ? qrt_same_padding(site->graph, image, window, false)
                                    : (struct padding){0};
    if (kind != PADDING_EXPLICIT)
        return true;
    if (given.count != 8)
        return TF_FAIL(site, "its explicit_paddings must be eight numbers");
    const int64_t *pair = given.items + (qrt_tf_channels_first(site) ? 4 : 2);
    for (int axis = 0; axis < 2; axis++, pair += 2) {
        if (min_i64(pair[0], pair[1]) < 0 || max_i64(pair[0], pair[1]) > LARGEST_STEP)
            return TF_FAIL(site, "its explicit_paddings are out of range");
        padding->before[axis] = qrt_dim(site->graph->dims, pair[0]);
        padding->after[axis] = qrt_dim(site->graph->dims, pair[1]);
    }
    return true;
}

/* Convolutions. A filter is [height][width][inputs][outputs]. */

static bool read_conv_window(struct tf_site *site, const struct value *filter,
                             struct window *window) {
    if (!qrt_tf_check_rank(site, filter, 4) ||
        !read_attribute_pair(site, "strides", window->stride) ||
        !read_attribute_pair(site, "dilations", window->dilation))
        return false;
    if (!filter->data || filter->type != QRT_F32)
        return TF_FAIL(site, "its filter, '%s', must be floats stored in the model", filter->name);
    for (int axis = 0; axis < 4; axis++)
        if (filter->shape.dims[axis] == DIM_ZERO)
            return TF_FAIL(site, "its filter, '%s', is empty", filter->name);
    for (int axis = 0; axis < 2; axis++) {
        window->size[axis] = (uint32_t)qrt_value_dim(site->graph, filter, axis);
        if (site->node->dilation[axis])
            window->dilation[axis] = (uint32_t)min_i64(site->node->dilation[axis], LARGEST_STEP);
    }
    return true;
}

static struct value *zero_bias(struct tf_site *site, const struct value *weights) {
    return qrt_build_zeros(site->graph, qrt_part_name(site->graph, site->name, "bias"),
                           qrt_value_dim(site->graph, weights, 0));
}

/* The variant says that it is depthwise: the filter's last axis then is a multiplier. */
static struct value *translate_conv(struct tf_site *site) {
    struct graph *graph = site->graph;
    struct value *image = qrt_tf_to_image(site, site->inputs[0]), *filter = site->inputs[1];
    struct conv_attributes conv;
    if (!image || !read_conv_window(site, filter, &conv.window) ||
        !read_padding(site, image, &conv.window, &conv.padding))
        return NULL;
    const dim_id *size = filter->shape.dims;
    conv.groups = site->variant ? qrt_value_dim(graph, filter, 2)
                                : qrt_value_dim(graph, image, 3) / qrt_value_dim(graph, filter, 2);
    conv.groups = max_i64(conv.groups, 1);
    if (site->variant)
        filter = qrt_build_reshape(
            graph, filter->name, filter,
            (struct shape){4,
                           {size[0], size[1], DIM_ONE, qrt_dim_product(graph->dims, size + 2, 2)}});
    filter = qrt_build_transpose(graph, site->inputs[1]->name, filter,
                                 (struct permutation){{3, 0, 1, 2}});
    if (!filter)
        return NULL;
    return qrt_tf_from_image(site, qrt_build(graph, &qrt_op_conv, site->name, &conv,
                                             INPUTS(image, filter, zero_bias(site, filter))));
}

/* The gradient of a convolution with respect to its input, whose shape it is given. */
static struct value *translate_transposed_conv(struct tf_site *site) {
    struct graph *graph = site->graph;
    struct transposed_conv layer = {qrt_tf_to_image(site, site->inputs[2]), .groups = 1};
    enum padding_kind kind = read_padding_kind(site);
    struct shape shape;
    if (kind == PADDING_EXPLICIT)
        site->rejected = "padding";
    if (!layer.image || !read_conv_window(site, site->inputs[1], &layer.window) ||
        !qrt_value_shape(graph, site->inputs[0], "output shape", &shape))
        return NULL;
    if (qrt_tf_channels_first(site) && shape.rank == 4)
        shape = qrt_permute_shape(&shape, &qrt_to_channels_last);
    layer.weights = qrt_build_transpose(graph, site->inputs[1]->name, site->inputs[1],
                                        (struct permutation){{2, 0, 1, 3}});
    if (!layer.weights || !qrt_find_tf_crops(graph, &layer, shape, kind == PADDING_SAME))
        return NULL;
    layer.bias = zero_bias(site, layer.weights);
    return qrt_tf_from_image(site, qrt_build_transposed_conv(graph, site->name, &layer));
}

/* Pools. The variant says that it averages, which leaves the padding out. */

static struct value *translate_pool(struct tf_site *site) {
    struct value *image = qrt_tf_to_image(site, site->inputs[0]);
    struct integers sizes = qrt_tf_integers(site, "ksize"),
                    strides = qrt_tf_integers(site, "strides");
    struct pool_attributes pool = {.window.dilation = {1, 1}};
    if (site->input_count > 2 &&
        (!qrt_value_integers(site->graph, site->inputs[1], "ksize", &sizes) ||
         !qrt_value_integers(site->graph, site->inputs[2], "strides", &strides)))
        return NULL;
    if (!image || !read_pair(site, "ksize", sizes, pool.window.size) ||
        !read_pair(site, "strides", strides, pool.window.stride) ||
        !read_padding(site, image, &pool.window, &pool.padding))
        return NULL;
    const struct op *op = site->variant ? &qrt_op_average_pool : &qrt_op_max_pool;
    return qrt_tf_from_image(site, qrt_build(site->graph, op, site->name, &pool, INPUTS(image)));
}

/* Each window's pixels, along the channels: one gather for each axis. */
static struct value *translate_patches(struct tf_site *site) {
    struct graph *graph = site->graph;
    struct dim_table *dims = graph->dims;
    struct value *x = qrt_tf_to_image(site, site->inputs[0]);
    struct window window;
    struct padding padding;
    if (!x || !read_attribute_pair(site, "ksizes", window.size) ||
        !read_attribute_pair(site, "strides", window.stride) ||
        !read_attribute_pair(site, "rates", window.dilation) ||
        !read_padding(site, x, &window, &padding))
        return NULL;
    x = qrt_build_pad(graph, site->name, x,
                      &(struct pads){.before = {DIM_ZERO, padding.before[0], padding.before[1]},
                                     .after = {DIM_ZERO, padding.after[0], padding.after[1]}});
    for (int axis = 1; x && axis >= 0; axis--) {
        dim_id room = qrt_dim_subtract(dims, x->shape.dims[1 + axis],
                                       qrt_dim(dims, qrt_window_reach(&window, axis)));
        dim_id count = qrt_dim_divide(dims, room, qrt_dim(dims, window.stride[axis]));
        struct shape shape = {
            2, {qrt_dim_add(dims, count, DIM_ONE), qrt_dim(dims, window.size[axis])}};
        struct value *starts = qrt_build_positions(graph, site->name, &shape, 0);
        struct value *taps = qrt_build_positions(graph, site->name, &shape, 1);
        struct value *indices =
            TF_COMPUTE(site, ADD, TF_WITH(site, MULTIPLY, starts, window.stride[axis]),
                       TF_WITH(site, MULTIPLY, taps, window.dilation[axis]));
        x = qrt_build_gather(graph, site->name, x, indices, 1 + axis);
    }
    x = qrt_build_transpose(graph, site->name, x, (struct permutation){{0, 1, 3, 2, 4, 5}});
    if (!x)
        return NULL;
    const dim_id *size = x->shape.dims;
    return TF_RESHAPE(site, x, size[0], size[1], size[2], qrt_dim_product(dims, size + 3, 3));
}

const struct tf_translator qrt_tf_window_ops[] = {
    {"Conv2D", translate_conv, 2, false},
    {"DepthwiseConv2dNative", translate_conv, 2, true},
    {"Conv2DBackpropInput", translate_transposed_conv, 3, 0},
    {"MaxPool", translate_pool, 1, false},
    {"MaxPoolV2", translate_pool, 3, false},
    {"AvgPool", translate_pool, 1, true},
    {"ExtractImagePatches", translate_patches, 1, 0},
    {0},
};

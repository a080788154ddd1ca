/* Convolutions and pools. A 1-D layer is a 2-D one on an image of height 1. */
#include "importers/common/channels_first.h"
#include "importers/openvino/translate.h"

#include <inttypes.h>

enum { MAX_WINDOW = 1 << 16 };
enum auto_pad { PAD_EXPLICIT, PAD_NOT_SET, PAD_VALID, PAD_SAME_UPPER, PAD_SAME_LOWER };
enum { UNGROUPED, GROUPED };

/* Height, then width. */
struct geometry {
    struct window window;
    enum auto_pad auto_pad;
    uint32_t before[2], after[2];
};

/* An attribute with an entry for each spatial axis, or none. Each is `least` by default. */
static void read_pair(struct site *site, const char *name, uint32_t least, uint32_t pair[2]) {
    struct integers list = qrt_ir_integers(site, name);
    bool fits = list.count == site->inputs[0]->shape.rank - 2;
    for (int64_t i = 0; i < list.count; i++)
        fits = fits && list.items[i] >= least && list.items[i] <= MAX_WINDOW;
    qrt_ir_require(site, name, fits || list.count == 0);
    pair[0] = fits && list.count == 2 ? (uint32_t)list.items[0] : least;
    pair[1] = fits ? (uint32_t)list.items[list.count - 1] : least;
}

/* `kernel` is the weights in the graph's layout, or NULL for a pool. */
static struct geometry read_geometry(struct site *site, const struct value *kernel) {
    struct geometry geometry = {
        .auto_pad = (enum auto_pad)qrt_ir_choice(
            site, "auto_pad", CHOICES("explicit", "notset", "valid", "same_upper", "same_lower"))};
    read_pair(site, "kernel", 1, geometry.window.size);
    read_pair(site, "strides", 1, geometry.window.stride);
    read_pair(site, "dilations", 1, geometry.window.dilation);
    for (int axis = 0; kernel && axis < 2; axis++)
        geometry.window.size[axis] = (uint32_t)qrt_value_dim(site->graph, kernel, 1 + axis);
    if (geometry.auto_pad < PAD_VALID) {
        read_pair(site, "pads_begin", 0, geometry.before);
        read_pair(site, "pads_end", 0, geometry.after);
    } else {
        qrt_ir_text(site, "pads_begin");
        qrt_ir_text(site, "pads_end");
    }
    return geometry;
}

static struct padding padding_of(struct graph *graph, const struct value *image,
                                 const struct geometry *g) {
    struct dim_table *dims = graph->dims;
    if (g->auto_pad >= PAD_SAME_UPPER)
        return qrt_same_padding(graph, image, &g->window, g->auto_pad == PAD_SAME_LOWER);
    return (struct padding){{qrt_dim(dims, g->before[0]), qrt_dim(dims, g->before[1])},
                            {qrt_dim(dims, g->after[0]), qrt_dim(dims, g->after[1])}};
}

/* Convolutions. */

/* Channels-last, with the groups' axis merged into the next. */
static struct value *read_kernel(struct site *site, int64_t *groups) {
    struct graph *graph = site->graph;
    struct value *weights = site->inputs[1];
    const struct shape *given = &weights->shape;
    bool grouped = site->variant == GROUPED;
    if (!qrt_check_constant(graph, weights, "weights"))
        return NULL;
    if (given->rank != site->inputs[0]->shape.rank + grouped || weights->type != QRT_F32 ||
        qrt_dim_product(graph->dims, given->dims, given->rank) == DIM_ZERO)
        return REFUSE(site, "its weights must be floats that suit its input, but are %s",
                      qrt_shape_name(graph, given));
    *groups = grouped ? qrt_value_dim(graph, weights, 0) : 1;
    struct shape merged = {given->rank - grouped,
                           {qrt_dim_product(graph->dims, given->dims, 1 + grouped)}};
    for (int axis = 1; axis < merged.rank; axis++)
        merged.dims[axis] = given->dims[axis + grouped];
    return qrt_build_to_image(graph, qrt_build_reshape(graph, weights->name, weights, merged));
}

static struct value *no_bias(struct site *site, const struct value *kernel) {
    return qrt_build_zeros(site->graph, qrt_part_name(site->graph, site->name, "bias"),
                           qrt_value_dim(site->graph, kernel, 0));
}

static struct value *from_image(struct site *site, struct value *image) {
    return qrt_build_from_image(site->graph, site->name, image, site->inputs[0]->shape.rank);
}

static struct value *translate_conv(struct site *site) {
    struct conv_attributes conv;
    struct value *image = qrt_build_to_image(site->graph, site->inputs[0]);
    struct value *kernel = image ? read_kernel(site, &conv.groups) : NULL;
    if (!kernel)
        return NULL;
    struct geometry geometry = read_geometry(site, kernel);
    conv.window = geometry.window;
    conv.padding = padding_of(site->graph, image, &geometry);
    qrt_ir_text(site, "output_padding"); /* Old converters write it here too, as zeros. */
    return from_image(site, qrt_build(site->graph, &qrt_op_conv, site->name, &conv,
                                      INPUTS(image, kernel, no_bias(site, kernel))));
}

/* A given output size is reached at the far edge, or under auto_pad at both, where "upper" crops
 * the odd pixel at the near one. With no size, auto_pad crops nothing. */
static bool find_crops(struct site *site, const struct geometry *geometry,
                       struct transposed_conv *layer) {
    struct dim_table *dims = site->graph->dims;
    struct dim_list wanted = {0};
    uint32_t extra[2];
    read_pair(site, "output_padding", 0, extra);
    if (site->inputs[2] && !qrt_value_dims(site->graph, site->inputs[2], "output size", &wanted))
        return false;
    if (wanted.count && wanted.count != site->inputs[0]->shape.rank - 2)
        return FAIL(site, "its output size has %" PRId64 " entries", wanted.count);
    for (int axis = 0; axis < 2; axis++) {
        int64_t before = geometry->before[axis], after = geometry->after[axis];
        if (axis >= 2 - wanted.count) {
            int64_t stride = layer->window.stride[axis];
            dim_id spread =
                qrt_dim_multiply(dims, layer->image->shape.dims[1 + axis], qrt_dim(dims, stride));
            struct dim_range excess = qrt_dim_bounds(
                dims, qrt_dim_subtract(dims, spread, wanted.items[axis + wanted.count - 2]));
            if (excess.min != excess.max)
                return FAIL(site, "its output size needs an input of a fixed size; use --shape");
            int64_t total =
                excess.min - stride + qrt_window_reach(&layer->window, axis) + extra[axis];
            if (geometry->auto_pad >= PAD_SAME_UPPER)
                before = (max_i64(total, 0) + (geometry->auto_pad == PAD_SAME_UPPER)) / 2;
            after = total - before;
        }
        layer->crop_before[axis] = before;
        layer->crop_after[axis] = after - extra[axis];
    }
    return true;
}

static struct value *translate_transposed_conv(struct site *site) {
    struct transposed_conv layer = {.image = qrt_build_to_image(site->graph, site->inputs[0])};
    struct value *kernel = layer.image ? read_kernel(site, &layer.groups) : NULL;
    layer.weights = kernel ? qrt_build_swap_channels(site->graph, kernel, layer.groups) : NULL;
    if (!layer.weights)
        return NULL;
    struct geometry geometry = read_geometry(site, kernel);
    layer.window = geometry.window;
    layer.bias = no_bias(site, layer.weights);
    if (!find_crops(site, &geometry, &layer))
        return NULL;
    return from_image(site, qrt_build_transposed_conv(site->graph, site->name, &layer));
}

/* Pools. */

enum rounding { ROUND_FLOOR, ROUND_CEIL, ROUND_CEIL_TORCH };

/* Plain "ceil" also keeps a last window that holds nothing but padding, which the graph drops. */
static bool adds_empty_window(struct graph *graph, const struct value *image,
                              const struct geometry *g) {
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = qrt_value_dim(graph, image, 1 + axis), stride = g->window.stride[axis];
        int64_t reach = qrt_window_reach(&g->window, axis), inside = size + g->before[axis];
        if (size < 0 ? g->after[axis] + stride > reach
                     : round_up(max_i64(inside + g->after[axis] - reach, 0), stride) >= inside)
            return true;
    }
    return false;
}

/* Under plain "ceil", an average that counts its padding also counts what lies beyond that. */
static void pad_to_whole_windows(struct dim_table *dims, const struct value *image,
                                 struct pool_attributes *pool) {
    for (int axis = 0; axis < 2; axis++) {
        dim_id stride = qrt_dim(dims, pool->window.stride[axis]),
               *after = &pool->padding.after[axis];
        dim_id padded = qrt_dim_add(dims, qrt_dim_add(dims, pool->padding.before[axis], *after),
                                    image->shape.dims[1 + axis]);
        dim_id lack =
            qrt_dim_subtract(dims, qrt_dim(dims, qrt_window_reach(&pool->window, axis)), padded);
        dim_id whole = qrt_dim_multiply(dims, qrt_dim_divide(dims, lack, stride), stride);
        *after = qrt_dim_add(dims, *after, qrt_dim_subtract(dims, lack, whole));
    }
    pool->ceil_mode = false;
}

static struct value *translate_pool(struct site *site) {
    struct value *image = qrt_build_to_image(site->graph, site->inputs[0]);
    if (!image)
        return NULL;
    bool averages = site->variant == POOL_AVERAGE;
    struct geometry geometry = read_geometry(site, NULL);
    int rounding = qrt_ir_choice(site, "rounding_type", CHOICES("floor", "ceil", "ceil_torch"));
    struct pool_attributes pool = {
        .window = geometry.window,
        .padding = padding_of(site->graph, image, &geometry),
        .ceil_mode = rounding != ROUND_FLOOR && geometry.auto_pad < PAD_SAME_UPPER,
        .count_padding = !qrt_ir_flag(site, "exclude-pad", false) && averages,
    };
    if (pool.ceil_mode && rounding == ROUND_CEIL &&
        adds_empty_window(site->graph, image, &geometry))
        return REFUSE(site, "rounding up can give it a last window with no input in it, which is "
                            "not supported");
    if (pool.ceil_mode && rounding == ROUND_CEIL && pool.count_padding)
        pad_to_whole_windows(site->graph->dims, image, &pool);
    /* These two concern only the indices, and the third repeats the layer's type. */
    qrt_ir_text(site, "index_element_type");
    qrt_ir_text(site, "axis");
    qrt_ir_text(site, "pool-method");
    return from_image(site,
                      qrt_build(site->graph, averages ? &qrt_op_average_pool : &qrt_op_max_pool,
                                site->name, &pool, INPUTS(image)));
}

static struct value *translate_adaptive_pool(struct site *site) {
    struct graph *graph = site->graph;
    struct value *image = qrt_build_to_image(graph, site->inputs[0]);
    struct integers sizes;
    qrt_ir_text(site, "index_element_type");
    if (!image || !qrt_ir_input_integers(site, 1, "output size", &sizes))
        return NULL;
    if (sizes.count != site->inputs[0]->shape.rank - 2)
        return REFUSE(site, "its output size has %" PRId64 " entries", sizes.count);
    bool averages = site->variant == POOL_AVERAGE;
    int64_t wanted[2] = {sizes.count == 2 ? sizes.items[0] : 1, sizes.items[sizes.count - 1]};
    if (wanted[0] == 1 && wanted[1] == 1) {
        struct reduction all = {
            averages ? REDUCTION_MEAN : REDUCTION_MAX, {false, true, true}, true};
        return from_image(site, qrt_build_reduce(graph, site->name, image, all));
    }
    struct pool_attributes pool = {.window.dilation = {1, 1}};
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = qrt_value_dim(graph, image, 1 + axis);
        if (wanted[axis] < 1 || size < 1 || size % wanted[axis] != 0)
            return REFUSE(site, "its output size must divide its input's, which is %s",
                          qrt_shape_name(graph, &site->inputs[0]->shape));
        pool.window.size[axis] = pool.window.stride[axis] = (uint32_t)(size / wanted[axis]);
    }
    return from_image(site, qrt_build(graph, averages ? &qrt_op_average_pool : &qrt_op_max_pool,
                                      site->name, &pool, INPUTS(image)));
}

const struct translator qrt_ir_window_ops[] = {
    {"Convolution", translate_conv, 2, 2, UNGROUPED},
    {"GroupConvolution", translate_conv, 2, 2, GROUPED},
    {"ConvolutionBackpropData", translate_transposed_conv, 2, 3, UNGROUPED},
    {"GroupConvolutionBackpropData", translate_transposed_conv, 2, 3, GROUPED},
    {"MaxPool", translate_pool, 1, 1, POOL_MAX},
    {"AvgPool", translate_pool, 1, 1, POOL_AVERAGE},
    {"AdaptiveMaxPool", translate_adaptive_pool, 2, 2, POOL_MAX},
    {"AdaptiveAvgPool", translate_adaptive_pool, 2, 2, POOL_AVERAGE},
    {0},
};

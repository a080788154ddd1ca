/* Convolution and pooling. A row's variant is its number of spatial axes. */
#include "importers/keras/site.h"

enum padding_mode { VALID, SAME, CAUSAL };

static struct window read_window(struct site *site, const char *size_key) {
    int64_t size[2], stride[2], dilation[2];
    struct window window;
    qrt_keras_pair(site, size_key, 1, size);
    qrt_keras_pair(site, "strides", 1, stride);
    qrt_keras_pair(site, "dilation_rate", 1, dilation);
    for (int axis = 0; axis < 2; axis++) {
        window.size[axis] = (uint32_t)size[axis];
        window.stride[axis] = (uint32_t)stride[axis];
        window.dilation[axis] = (uint32_t)dilation[axis];
    }
    return window;
}

static struct padding read_padding(struct site *site, const struct value *image,
                                   const struct window *window) {
    enum padding_mode mode = qrt_keras_choice(site, "padding", CHOICES("valid", "same", "causal"));
    struct padding padding = {0};
    if (mode == CAUSAL)
        padding.before[1] = qrt_dim(site->graph->dims, qrt_window_reach(window, 1) - 1);
    return mode == SAME ? qrt_same_padding(site->graph, image, window, false) : padding;
}

/* A kernel as [height][width][a][b]. */
static struct value *read_kernel(struct site *site, const char *name) {
    struct value *kernel = qrt_keras_weight(site, name);
    if (!qrt_keras_expect_rank(site, kernel, 2 + site->variant))
        return NULL;
    return qrt_build_rank(site->graph, kernel, 4);
}

static struct value *read_bias(const struct site *site, const struct value *weights, bool wanted) {
    struct value *bias = wanted ? qrt_keras_weight(site, "bias") : NULL;
    if (bias || !weights)
        return bias;
    return qrt_build_zeros(site->graph, qrt_keras_part(site, "bias"),
                           qrt_value_dim(site->graph, weights, 0));
}

/* `kernel` is [height][width][channels / groups][outputs]. */
static struct value *convolve(struct site *site, struct value *image, struct value *kernel,
                              const struct conv_attributes *conv, bool last) {
    struct value *weights = qrt_build_transpose(site->graph, qrt_keras_part(site, "weights"),
                                                kernel, (struct permutation){{3, 0, 1, 2}});
    return qrt_build(site->graph, &qrt_op_conv,
                     last ? site->name : qrt_keras_part(site, "depthwise"), conv,
                     INPUTS(image, weights, read_bias(site, weights, last)));
}

/* Softmax, as an activation, is along Keras's last axis. */
static struct value *finish(struct site *site, struct value *image) {
    return qrt_keras_activate(site, qrt_keras_from_image(site, image));
}

static struct value *translate_conv(struct site *site) {
    struct value *image = qrt_keras_to_image(site, site->x), *kernel = read_kernel(site, "kernel");
    if (!image || !kernel)
        return NULL;
    struct conv_attributes conv = {read_window(site, "kernel_size"),
                                   .groups = qrt_keras_integer(site, "groups", 1)};
    conv.padding = read_padding(site, image, &conv.window);
    qrt_keras_expect(site, "filters", kernel, 3);
    return finish(site, convolve(site, image, kernel, &conv, true));
}

/* Its kernel is [height][width][channels][multiplier]. */
static struct value *convolve_depthwise(struct site *site, bool last) {
    struct graph *graph = site->graph;
    struct value *image = qrt_keras_to_image(site, site->x),
                 *kernel = read_kernel(site, "depthwise");
    if (!image || !kernel)
        return NULL;
    struct conv_attributes conv = {read_window(site, "kernel_size"),
                                   .groups = qrt_value_dim(graph, kernel, 2)};
    conv.padding = read_padding(site, image, &conv.window);
    qrt_keras_expect(site, "depth_multiplier", kernel, 3);
    qrt_keras_setting(site, "groups"); /* Keras 2 writes it, and makes no use of it. */
    struct shape shape = kernel->shape;
    shape.dims[3] = qrt_dim_multiply(graph->dims, shape.dims[2], shape.dims[3]);
    shape.dims[2] = DIM_ONE;
    return convolve(site, image, qrt_build_reshape(graph, kernel->name, kernel, shape), &conv,
                    last);
}

static struct value *translate_depthwise(struct site *site) {
    return finish(site, convolve_depthwise(site, true));
}

static struct value *translate_separable(struct site *site) {
    static const struct conv_attributes pointwise = {{{1, 1}, {1, 1}, {1, 1}}, .groups = 1};
    struct value *image = convolve_depthwise(site, false), *kernel = read_kernel(site, "kernel");
    if (!image || !kernel)
        return NULL;
    qrt_keras_expect(site, "filters", kernel, 3);
    return finish(site, convolve(site, image, kernel, &pointwise, true));
}

/* It is the gradient of a convolution, and so crops what that would pad. */
static struct value *translate_transposed(struct site *site) {
    struct value *kernel = read_kernel(site, "kernel");
    struct transposed_conv layer = {qrt_keras_to_image(site, site->x),
                                    .window = read_window(site, "kernel_size"), .groups = 1};
    if (!layer.image || !kernel)
        return NULL;
    qrt_keras_expect(site, "filters", kernel, 2);
    qrt_keras_setting(site, "groups");
    layer.weights =
        qrt_build_transpose(site->graph, kernel->name, kernel, (struct permutation){{2, 0, 1, 3}});
    layer.bias = read_bias(site, layer.weights, true);
    bool same = qrt_keras_choice(site, "padding", CHOICES("valid", "same"));
    bool given = qrt_keras_setting(site, "output_padding");
    int64_t extra[2];
    qrt_keras_pair(site, "output_padding", 0, extra);
    for (int axis = 0; axis < 2; axis++) {
        int64_t reach = qrt_window_reach(&layer.window, axis),
                overlap = reach - layer.window.stride[axis];
        int64_t total = given  ? (same ? reach / 2 * 2 : 0) - extra[axis]
                        : same ? overlap
                               : min_i64(overlap, 0);
        layer.crop_before[axis] = max_i64(total, 0) / 2;
        layer.crop_after[axis] = total - layer.crop_before[axis];
    }
    return finish(site, qrt_build_transposed_conv(site->graph, site->name, &layer));
}

static struct value *pool(struct site *site, const struct op *op) {
    struct value *image = qrt_keras_to_image(site, site->x);
    if (!image)
        return NULL;
    struct pool_attributes attributes = {.window = read_window(site, "pool_size")};
    for (int axis = 0; axis < 2 && !qrt_keras_setting(site, "strides"); axis++)
        attributes.window.stride[axis] = attributes.window.size[axis];
    attributes.padding = read_padding(site, image, &attributes.window);
    return qrt_keras_from_image(site,
                                qrt_build(site->graph, op, site->name, &attributes, INPUTS(image)));
}

static struct value *translate_max_pool(struct site *site) {
    return pool(site, &qrt_op_max_pool);
}

static struct value *translate_average_pool(struct site *site) {
    return pool(site, &qrt_op_average_pool);
}

static struct value *pool_all(struct site *site, enum reduction_function function,
                              struct value *x) {
    struct reduction reduction = {function, {false, true, true}, qrt_keras_flag(site, "keepdims")};
    struct value *pooled =
        qrt_build_reduce(site->graph, site->name, qrt_keras_to_image(site, x), reduction);
    return reduction.keeps_axes ? qrt_keras_from_image(site, pooled) : pooled;
}

static struct value *translate_global_max(struct site *site) {
    return pool_all(site, REDUCTION_MAX, site->x);
}

static struct value *translate_global_average(struct site *site) {
    if (!site->mask || site->variant != 1)
        return pool_all(site, REDUCTION_MEAN, site->x);
    bool first = qrt_keras_channels_first(site);
    struct value *kept =
        qrt_build_cast(site->graph, qrt_keras_part(site, "kept"),
                       qrt_keras_unsqueeze(site, site->mask, first ? 1 : 2), QRT_F32);
    struct value *sum =
        pool_all(site, REDUCTION_SUM, qrt_keras_compute(site, COMPUTE_MULTIPLY, site->x, kept));
    return qrt_keras_compute(site, COMPUTE_DIVIDE, sum, pool_all(site, REDUCTION_SUM, kept));
}

static const struct variable plain[] = {{.name = "kernel"}, {"bias", .condition = "use_bias"}, {0}};
static const struct variable depthwise[] = {
    {.name = "depthwise"}, {"bias", .condition = "use_bias"}, {0}};
static const struct variable separable[] = {
    {.name = "depthwise"}, {.name = "kernel"}, {"bias", .condition = "use_bias"}, {0}};

const struct layer_kind qrt_keras_window_layers[] = {
    {"AveragePooling1D", translate_average_pool, .variant = 1},
    {"AveragePooling2D", translate_average_pool, .variant = 2},
    {"Conv1D", translate_conv, 1, .variables = plain},
    {"Conv2D", translate_conv, 2, .variables = plain},
    {"Conv1DTranspose", translate_transposed, 1, .variables = plain},
    {"Conv2DTranspose", translate_transposed, 2, .variables = plain},
    {"DepthwiseConv1D", translate_depthwise, 1, .variables = depthwise},
    {"DepthwiseConv2D", translate_depthwise, 2, .variables = depthwise},
    {"GlobalAveragePooling1D", translate_global_average, .variant = 1},
    {"GlobalAveragePooling2D", translate_global_average, .variant = 2},
    {"GlobalMaxPooling1D", translate_global_max, .variant = 1},
    {"GlobalMaxPooling2D", translate_global_max, .variant = 2},
    {"MaxPooling1D", translate_max_pool, .variant = 1},
    {"MaxPooling2D", translate_max_pool, .variant = 2},
    {"SeparableConv1D", translate_separable, 1, .variables = separable},
    {"SeparableConv2D", translate_separable, 2, .variables = separable},
    {0},
};

/* Convolutions, pools, resizes and products. Images are channels-last already. */
#include "calib/ops/transformer.h"
#include "importers/tflite/translate.h"

#include <inttypes.h>
#include <string.h>

/* The options of all ops with a window begin alike. Each pair has its width first. */
enum { OPTION_PADDING, OPTION_STRIDES, OPTION_OWN = 3 };
enum { MAX_WINDOW = 1 << 16 };

static bool set_pair(struct tflite_site *site, uint32_t pair[2], int64_t height, int64_t width) {
    pair[0] = (uint32_t)height;
    pair[1] = (uint32_t)width;
    return (min_i64(height, width) >= 1 && max_i64(height, width) <= MAX_WINDOW) ||
           qrt_fail(site->graph->error,
                    "a window cannot have a size, stride or dilation of %" PRId64 "x%" PRId64,
                    height, width);
}

static bool read_pair(struct tflite_site *site, uint32_t pair[2], int field, int64_t fallback) {
    return set_pair(site, pair, qrt_flat_integer(site->op->options, field + 1, 4, fallback),
                    qrt_flat_integer(site->op->options, field, 4, fallback));
}

static bool check_image(struct tflite_site *site, const struct value *x) {
    return x && (x->shape.rank == 4 ||
                 qrt_fail(site->graph->error, "'%s' should have 4 dimensions, but is %s", x->name,
                          qrt_shape_name(site->graph, &x->shape)));
}

static bool read_padding(struct tflite_site *site, const struct window *window,
                         struct padding *padding) {
    int kind = byte_option(site, OPTION_PADDING);
    if (!check_image(site, site->inputs[0]))
        return false;
    if (kind == PADDING_SAME)
        *padding = qrt_same_padding(site->graph, site->inputs[0], window, false);
    return kind <= PADDING_VALID ||
           qrt_fail(site->graph->error, "its padding, number %d, is not supported", kind);
}

/* Weighted layers. */

struct layer_inputs {
    int data, weights, bias;
};

/* An integer bias counts in the product of the other two's scales, whatever its own say. */
static struct value *read_bias(struct tflite_site *site, struct layer_inputs inputs,
                               int64_t outputs) {
    struct graph *graph = site->graph;
    struct value *bias = site->inputs[inputs.bias];
    if (!bias)
        return qrt_build_zeros(graph, part_name(site, "bias"), outputs);
    bias = qrt_build_reshape(graph, bias->name, bias,
                             (struct shape){1, {qrt_dim(graph->dims, outputs)}});
    struct model_grid data = input_tensor(site, inputs.data)->grid;
    struct model_grid weights = input_tensor(site, inputs.weights)->grid;
    if (!bias || bias->type == QRT_F32 || data.count != 1)
        return bias;
    float *scales = NEW(graph->region, float, weights.count);
    for (int64_t c = 0; c < weights.count; c++)
        scales[c] = data.scales[0] * weights.scales[c];
    return qrt_build_dequantize(graph, part_name(site, "bias"), bias,
                                &(struct model_grid){weights.count, .scales = scales});
}

static bool read_kernel(struct tflite_site *site, const struct value *weights,
                        struct window *window) {
    if (!check_image(site, weights))
        return false;
    struct array array = qrt_value_array(site->graph, weights);
    if (!weights->data || weights->type != QRT_F32 || qrt_array_elements(&array) == 0)
        return qrt_fail(site->graph->error, "its weights, '%s', must be real numbers in the model",
                        weights->name);
    return set_pair(site, window->size, array.shape.dims[1], array.shape.dims[2]);
}

/* A depthwise layer's weights are [1][height][width][outputs], and it has one more option. */
static struct value *translate_conv(struct tflite_site *site) {
    struct graph *graph = site->graph;
    bool depthwise = site->variant;
    int activation = OPTION_OWN + depthwise;
    struct value *image = site->inputs[0], *weights = site->inputs[1];
    struct conv_attributes conv = {0};
    if (!read_kernel(site, weights, &conv.window) ||
        !read_pair(site, conv.window.stride, OPTION_STRIDES, 0) ||
        !read_pair(site, conv.window.dilation, activation + 1, 1) ||
        !read_padding(site, &conv.window, &conv.padding))
        return NULL;
    if (depthwise)
        weights =
            qrt_build_transpose(graph, weights->name, weights, (struct permutation){{3, 1, 2, 0}});
    conv.groups = max_i64(qrt_value_dim(graph, image, 3) / qrt_value_dim(graph, weights, 3), 1);
    struct value *bias =
        read_bias(site, (struct layer_inputs){0, 1, 2}, qrt_value_dim(graph, weights, 0));
    return qrt_tflite_activate(
        site, qrt_build(graph, &qrt_op_conv, site->name, &conv, INPUTS(image, weights, bias)),
        activation);
}

static struct value *build_transposed(struct tflite_site *site, struct layer_inputs inputs,
                                      struct window window, struct shape shape, bool same) {
    struct graph *graph = site->graph;
    struct transposed_conv layer = {site->inputs[inputs.data], site->inputs[inputs.weights],
                                    .window = window, .groups = 1};
    layer.window.dilation[0] = layer.window.dilation[1] = 1;
    if (!read_kernel(site, layer.weights, &layer.window) ||
        !qrt_find_tf_crops(graph, &layer, shape, same))
        return NULL;
    layer.bias = read_bias(site, inputs, qrt_value_dim(graph, layer.weights, 0));
    if (layer.bias && (!layer.bias->data || layer.bias->type != QRT_F32))
        return TFLITE_REFUSE(site, "its bias must be real numbers in the model");
    return qrt_build_transposed_conv(graph, site->name, &layer);
}

static struct value *translate_transposed_conv(struct tflite_site *site) {
    struct window window;
    struct shape shape;
    if (!read_pair(site, window.stride, OPTION_STRIDES, 0) ||
        !qrt_value_shape(site->graph, site->inputs[0], "output shape", &shape))
        return NULL;
    bool same = byte_option(site, OPTION_PADDING) == PADDING_SAME;
    return qrt_tflite_activate(
        site, build_transposed(site, (struct layer_inputs){2, 1, 3}, window, shape, same),
        OPTION_OWN);
}

/* MediaPipe's. Its options are a C struct, and its output's shape is only in the file. */
static struct value *translate_transposed_conv_bias(struct tflite_site *site) {
    enum { C_PADDING_SAME = 1 };
    struct {
        int32_t padding, stride_width, stride_height;
    } options;
    struct flat_integers sizes = output_tensor(site)->shape;
    if (site->op->custom_options.size < sizeof options || sizes.count != 4)
        return TFLITE_REFUSE(site, "it lacks its options or its output's shape");
    memcpy(&options, site->op->custom_options.data, sizeof options);
    struct window window;
    struct shape shape = {.rank = 4};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = qrt_dim(site->graph->dims, sizes.items[axis]);
    return set_pair(site, window.stride, options.stride_height, options.stride_width)
               ? build_transposed(site, (struct layer_inputs){0, 1, 2}, window, shape,
                                  options.padding == C_PADDING_SAME)
               : NULL;
}

static struct value *translate_fully_connected(struct tflite_site *site) {
    enum { ACTIVATION, WEIGHTS_FORMAT, KEEPS_AXES };
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0], *weights = site->inputs[1];
    int64_t outputs = qrt_value_dim(graph, weights, 0);
    if (byte_option(site, WEIGHTS_FORMAT) != 0 || weights->shape.rank != 2 || outputs < 1)
        return TFLITE_REFUSE(site, "its weights must be a plain matrix");
    struct shape rows = {2, {qrt_dim(graph->dims, -1), weights->shape.dims[1]}};
    if (!byte_option(site, KEEPS_AXES))
        x = qrt_build_open_reshape(graph, part_name(site, "rows"), x, rows, false);
    struct value *bias = read_bias(site, (struct layer_inputs){0, 1, 2}, outputs);
    if (!bias)
        return NULL;
    if (weights->origin && !qrt_tflite_is_quantized(input_tensor(site, 0)) &&
        qrt_tflite_is_quantized(input_tensor(site, 1))) {
        struct weight_origin origin = {weights->origin->count, weights->origin->scales, true};
        weights->origin = qrt_duplicate(graph->region, &origin, sizeof origin);
    }
    if (weights->data && bias->data)
        x = qrt_build(graph, &qrt_op_dense, site->name, NULL, INPUTS(x, weights, bias));
    else
        x = qrt_build_binary(
            graph, part_name(site, "bias"), BINARY_ADD,
            qrt_build_matmul(graph, site->name, x, qrt_build_flip(graph, weights->name, weights)),
            bias);
    return qrt_tflite_activate(site, x, ACTIVATION);
}

static struct value *translate_batch_matmul(struct tflite_site *site) {
    struct value *sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] = byte_option(site, i)
                       ? qrt_build_flip(site->graph, part_name(site, "flipped"), site->inputs[i])
                       : site->inputs[i];
    return qrt_build_matmul(site->graph, site->name, sides[0], sides[1]);
}

/* Pools and resizes. */

/* A mean over whole images has a faster step than a pool has. */
static bool covers_image(const struct tflite_site *site, const struct pool_attributes *pool) {
    return qrt_is_unpadded(&pool->padding) &&
           qrt_value_dim(site->graph, site->inputs[0], 1) == pool->window.size[0] &&
           qrt_value_dim(site->graph, site->inputs[0], 2) == pool->window.size[1];
}

enum { POOL_L2 = POOL_AVERAGE + 1 };

static struct value *translate_pool(struct tflite_site *site) {
    struct graph *graph = site->graph;
    struct pool_attributes pool = {.window.dilation = {1, 1}};
    if (!read_pair(site, pool.window.size, OPTION_OWN, 0) ||
        !read_pair(site, pool.window.stride, OPTION_STRIDES, 0) ||
        !read_padding(site, &pool.window, &pool.padding))
        return NULL;
    struct value *x = site->inputs[0];
    if (site->variant == POOL_L2)
        x = qrt_build_binary(graph, part_name(site, "squares"), BINARY_MULTIPLY, x, x);
    if (site->variant == POOL_MAX)
        x = qrt_build(graph, &qrt_op_max_pool, site->name, &pool, INPUTS(x));
    else if (covers_image(site, &pool))
        x = qrt_build(graph, &qrt_op_reduce, site->name,
                      &(struct reduce_attributes){REDUCE_MEAN, {false, true, true}}, INPUTS(x));
    else
        x = qrt_build(graph, &qrt_op_average_pool, site->name, &pool, INPUTS(x));
    if (site->variant == POOL_L2)
        x = qrt_build_unary(graph, part_name(site, "root"), UNARY_SQRT, x);
    return qrt_tflite_activate(site, x, OPTION_OWN + 2);
}

/* A bilinear resize's options follow two that are no longer used. */
static struct value *translate_resize(struct tflite_site *site) {
    int first = site->variant == RESIZE_LINEAR ? 2 : 0;
    struct tf_resize resize = {(enum resize_function)site->variant, byte_option(site, first),
                               byte_option(site, first + 1)};
    return qrt_build_tf_resize(site->graph, site->name, site->inputs[0], site->inputs[1], resize);
}

const struct tflite_translator qrt_tflite_layer_ops[] = {
    {"CONV_2D", translate_conv, 2, 3, false},
    {"DEPTHWISE_CONV_2D", translate_conv, 2, 3, true},
    {"TRANSPOSE_CONV", translate_transposed_conv, 3, 4, 0},
    {"custom Convolution2DTransposeBias", translate_transposed_conv_bias, 3, 3, 0},
    {"FULLY_CONNECTED", translate_fully_connected, 2, 3, 0},
    {"BATCH_MATMUL", translate_batch_matmul, 2, 2, 0},
    {"MAX_POOL_2D", translate_pool, 1, 1, POOL_MAX},
    {"AVERAGE_POOL_2D", translate_pool, 1, 1, POOL_AVERAGE},
    {"L2_POOL_2D", translate_pool, 1, 1, POOL_L2},
    {"RESIZE_BILINEAR", translate_resize, 2, 2, RESIZE_LINEAR},
    {"RESIZE_NEAREST_NEIGHBOR", translate_resize, 2, 2, RESIZE_NEAREST},
    {0},
};

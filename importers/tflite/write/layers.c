/* All that is written as a convolution. A dense layer is one with a 1x1 window, since older
 * runtimes give FULLY_CONNECTED no scale for each output. A scale and shift is a depthwise one,
 * which rounds once where MUL and ADD would round twice, and their constants too. */
#include "calib/quantize/rounding.h"
#include "importers/tflite/write/writer.h"

enum { WEIGHT_LIMIT = 127 };

/* Leaves half of an int32 to the products. */
#define BIAS_LIMIT 0x1p30
/* What one unit of a sum is worth in steps of the output. XNNPACK refuses what lies beyond. */
#define SMALLEST_MULTIPLIER 0x1p-30
#define LARGEST_MULTIPLIER 255.0

struct layer {
    struct lite image;
    qrt_shape weights_shape; /* [outputs][height][width][channels of a group] */
    struct layer_integers weights;
    struct window window;
    enum tflite_padding padding;
    bool depthwise;
    qrt_shape shape; /* Of the output. */
    struct grid grid;
    struct clamp clamp;
};

/* The layer's constants, as the file has them. */
struct layer_constants {
    const int8_t *integers;
    int32_t *bias;
    float *weight_scales, *bias_scales;
};

/* An output's weights get another scale if its bias would overflow, or its multiplier is absurd. */
static struct layer_constants fit_constants(struct region *region, const struct layer *layer) {
    const int64_t *dims = layer->weights_shape.dims;
    int64_t outputs = dims[0], length = dims[1] * dims[2] * dims[3];
    struct layer_constants constants = {layer->weights.integers, NEW(region, int32_t, outputs),
                                        NEW(region, float, outputs), NEW(region, float, outputs)};
    int8_t *changed = NULL;
    double input_scale = layer->image.grid.scale, step = layer->grid.scale;
    for (int64_t o = 0; o < outputs; o++) {
        double bias = layer->weights.bias[o];
        double own = input_scale * layer->weights.scales[o];
        double unit = fmax(fmax(own, SMALLEST_MULTIPLIER * step), fabs(bias) / BIAS_LIMIT);
        unit = fmin(unit, LARGEST_MULTIPLIER * step);
        if (unit != own) {
            if (!changed)
                constants.integers = changed =
                    qrt_duplicate(region, constants.integers, (size_t)(outputs * length));
            for (int64_t k = o * length; k < (o + 1) * length; k++)
                changed[k] =
                    (int8_t)fmax(-WEIGHT_LIMIT, fmin(rint(changed[k] * own / unit), WEIGHT_LIMIT));
        }
        constants.bias[o] = (int32_t)fmax(-BIAS_LIMIT, fmin(rint(bias / unit), BIAS_LIMIT));
        constants.weight_scales[o] = (float)(unit / input_scale);
        constants.bias_scales[o] = (float)(input_scale * constants.weight_scales[o]);
    }
    return constants;
}

/* A depthwise layer's weights are [1][height][width][outputs]. */
static struct draft_tensor weights_tensor(struct region *region, const struct layer *layer,
                                          const struct layer_constants *constants) {
    const int64_t *dims = layer->weights_shape.dims;
    int64_t outputs = dims[0], taps = dims[1] * dims[2];
    struct draft_tensor tensor = {
        "weights",
        TFLITE_S8,
        layer->weights_shape,
        {(const uint8_t *)constants->integers, (size_t)(outputs * taps * dims[3])},
        .scales = constants->weight_scales,
        .scale_count = outputs};
    if (!layer->depthwise)
        return tensor;
    uint8_t *moved = NEW(region, uint8_t, tensor.data.size);
    for (int64_t i = 0; i < outputs * taps; i++)
        moved[i % taps * outputs + i / taps] = tensor.data.data[i];
    tensor.data.data = moved;
    tensor.shape = (qrt_shape){4, {1, dims[1], dims[2], outputs}};
    tensor.axis = 3;
    return tensor;
}

static struct lite add_layer(struct lite_writer *writer, const struct layer *layer) {
    enum { GROUPED_VERSION = 6 };
    struct layer_constants constants = fit_constants(writer->region, layer);
    int64_t outputs = layer->weights_shape.dims[0], channels = layer->image.shape.dims[3];
    struct lite weights =
        qrt_lite_add_tensor(writer, weights_tensor(writer->region, layer, &constants), NO_GRID);
    struct bytes bias_data = {(const uint8_t *)constants.bias, (size_t)outputs * sizeof(int32_t)};
    struct lite bias = qrt_lite_add_tensor(writer,
                                           (struct draft_tensor){"bias",
                                                                 TFLITE_I32,
                                                                 {1, {outputs}},
                                                                 bias_data,
                                                                 .scales = constants.bias_scales,
                                                                 .scale_count = outputs},
                                           NO_GRID);

    const struct window *window = &layer->window;
    enum tflite_activation activation = qrt_lite_activation(layer->clamp);
    struct lite_op op = {layer->depthwise ? TFL_DEPTHWISE_CONV_2D : TFL_CONV_2D, layer->shape,
                         layer->grid,
                         .options = {layer->padding, window->stride[1], window->stride[0]}};
    double *option = op.options + 3;
    if (layer->depthwise)
        *option++ = (double)outputs / (double)channels;
    else if (layer->weights_shape.dims[3] != channels)
        op.version = GROUPED_VERSION;
    *option++ = activation;
    *option++ = window->dilation[1];
    *option = window->dilation[0];
    struct lite y = qrt_lite_op(writer, op, LITES(layer->image, weights, bias));
    return qrt_lite_finish_clamp(writer, y, layer->clamp, activation);
}

/* Weights. */

static struct layer_integers round_to_nearest(struct region *region, struct array weights) {
    int64_t outputs = weights.shape.dims[0], length = qrt_array_elements(&weights) / outputs;
    int8_t *integers = NEW(region, int8_t, outputs * length);
    float *scales = NEW(region, float, outputs);
    for (int64_t o = 0; o < outputs; o++) {
        const float *row = (const float *)weights.data + o * length;
        for (int64_t k = 0; k < length; k++)
            scales[o] = fmaxf(scales[o], fabsf(row[k]) / WEIGHT_LIMIT);
        for (int64_t k = 0; scales[o] > 0 && k < length; k++)
            integers[o * length + k] = (int8_t)rintf(row[k] / scales[o]);
    }
    return (struct layer_integers){integers, scales, NULL};
}

/* The real numbers that int8 weights stand for. */
static struct array restore(const struct lite_writer *writer, const struct value *weights) {
    struct array reals = qrt_array_create(writer->region, QRT_F32, lite_shape(writer, weights));
    int64_t count = qrt_array_elements(&reals), length = count / reals.shape.dims[0];
    for (int64_t i = 0; i < count; i++) {
        struct grid grid = qrt_channel_grid(weights->quantization, i / length);
        ((float *)reals.data)[i] =
            (float)(((const int8_t *)weights->data)[i] - grid.zero_point) * grid.scale;
    }
    return reals;
}

/* A model that came quantized may have weights with a zero point, or with -128 among them. */
static struct layer_integers planned_weights(struct lite_writer *writer, const struct node *node) {
    const struct value *weights = node->inputs[WEIGHTED_WEIGHTS];
    struct array integers = qrt_value_array(writer->graph, weights);
    float *scales = NEW(writer->region, float, integers.shape.dims[0]);
    bool symmetric = !memchr(integers.data, INT8_MIN, (size_t)qrt_array_elements(&integers));
    for (int64_t o = 0; o < integers.shape.dims[0]; o++) {
        scales[o] = qrt_channel_grid(weights->quantization, o).scale;
        symmetric &= qrt_channel_grid(weights->quantization, o).zero_point == 0;
    }
    struct layer_integers result = {integers.data, scales, NULL};
    if (!symmetric) {
        result = round_to_nearest(writer->region, restore(writer, weights));
        qrt_name_list_add(writer->region, &writer->own_layers, writer->name);
    }
    return result;
}

/* For a layer that the plan leaves in float. */
static struct layer_integers own_weights(struct lite_writer *writer, const struct node *node,
                                         struct grid input) {
    const struct value *exact = node->inputs[WEIGHTED_WEIGHTS];
    const float *bias = node->inputs[WEIGHTED_BIAS]->data;
    uint32_t id = node->outputs[0]->id;
    if (id < writer->original_values && writer->statistics) {
        struct rounding_problem problem = {node->op->weight_layout(writer->graph, node),
                                           {exact->data, bias},
                                           writer->statistics->layers[id],
                                           qrt_given_quantization(writer->region, input),
                                           writer->settings};
        struct region *scratch = qrt_region_child(writer->region);
        struct rounded_weights rounded =
            qrt_round_weights(qrt_rounder_create(scratch, &problem), 0, writer->region);
        qrt_region_clear(scratch);
        qrt_name_list_add(writer->region, &writer->own_layers, writer->name);
        return (struct layer_integers){rounded.integers, rounded.grid.scales, rounded.bias};
    }
    struct layer_integers *nearest = &writer->values[exact->id].nearest;
    if (!nearest->integers) {
        *nearest = round_to_nearest(writer->region, qrt_value_array(writer->graph, exact));
        qrt_name_list_add(writer->region, &writer->own_layers, writer->name);
    }
    return (struct layer_integers){nearest->integers, nearest->scales, bias};
}

/* The steps of an unrolled layer find its plan by their weights, which another layer may share. */
static struct layer_integers weights_for(struct lite_writer *writer, const struct node *node,
                                         struct grid input) {
    bool original = node->outputs[0]->id < writer->original_values;
    const struct value *key = original ? node->outputs[0] : node->inputs[WEIGHTED_WEIGHTS];
    const struct node *planned = writer->values[key->id].in_plan;
    if (!planned || !planned->inputs[WEIGHTED_WEIGHTS]->quantization)
        return own_weights(writer, node, input);
    struct layer_integers weights = planned_weights(writer, planned);
    weights.bias = (original ? planned : node)->inputs[WEIGHTED_BIAS]->data;
    return weights;
}

/* The ops. */

static qrt_shape as_image(qrt_shape shape) {
    if (shape.rank == 4)
        return shape;
    qrt_shape rows = qrt_lite_around(&shape, (int)shape.rank - 1);
    return (qrt_shape){4, {1, 1, rows.dims[0], rows.dims[1]}};
}

static struct layer pointwise_layer(struct lite x, qrt_shape shape, struct grid grid,
                                    struct clamp clamp) {
    return (struct layer){.image = lite_view(x, as_image(x.shape)),
                          .window = {{1, 1}, {1, 1}, {1, 1}},
                          .padding = PADDING_VALID,
                          .shape = as_image(shape),
                          .grid = grid,
                          .clamp = clamp};
}

static void write_weighted(struct lite_writer *writer, const struct node *node) {
    struct lite_target target = qrt_lite_target(writer, node);
    struct layer layer = pointwise_layer(qrt_lite_read(writer, node->inputs[WEIGHTED_INPUT]),
                                         lite_shape(writer, target.value),
                                         qrt_lite_grid(writer, target.value), target.clamp);
    qrt_shape weights = lite_shape(writer, node->inputs[WEIGHTED_WEIGHTS]);
    layer.weights = weights_for(writer, node, layer.image.grid);
    layer.weights_shape = (qrt_shape){4, {weights.dims[0], 1, 1, weights.dims[1]}};
    if (node->op == &qrt_op_conv) {
        const struct conv_attributes *conv = node->attributes;
        struct lite_windows windows = {&conv->window, &conv->padding, layer.shape, 0, true};
        layer.weights_shape = weights;
        layer.window = conv->window;
        layer.depthwise = node->op->weight_layout(writer->graph, node).depthwise;
        layer.padding = qrt_lite_pad_windows(writer, &layer.image, &windows);
    }
    qrt_lite_bind(writer, target.value, add_layer(writer, &layer));
}

static const char *weighted_obstacle(const struct graph *graph, const struct node *node,
                                     const int64_t *dims) {
    (void)dims;
    for (int i = WEIGHTED_WEIGHTS; i < WEIGHTED_OPERAND_COUNT; i++) {
        struct array constant = qrt_value_array(graph, node->inputs[i]);
        for (int64_t k = 0, count = qrt_array_elements(&constant); k < count; k++)
            if (!isfinite(((const float *)constant.data)[k]))
                return "weights that are not finite";
    }
    return NULL;
}

static struct layer_integers
affine_weights(struct region *region, const struct affine_attributes *affine, int64_t channels) {
    int8_t *integers = NEW(region, int8_t, channels);
    float *scales = NEW(region, float, channels), *bias = NEW(region, float, channels);
    for (int64_t c = 0; c < channels; c++) {
        float weight = affine->scales[c % affine->count];
        integers[c] = weight < 0 ? -WEIGHT_LIMIT : WEIGHT_LIMIT;
        scales[c] = fabsf(weight) / WEIGHT_LIMIT;
        bias[c] = affine->shifts[c % affine->count];
    }
    return (struct layer_integers){integers, scales, bias};
}

struct lite qrt_lite_affine(struct lite_writer *writer, struct lite x,
                            const struct affine_attributes *affine, struct clamp clamp,
                            struct grid grid) {
    const struct permutation swap = {{0, 2, 1}};
    bool moves = affine->count > 1 && affine->axis != (int)x.shape.rank - 1;
    struct lite rows = x;
    if (moves)
        rows =
            qrt_lite_transpose(writer, lite_view(x, qrt_lite_around(&x.shape, affine->axis)), swap);
    struct layer layer = pointwise_layer(rows, rows.shape, grid, clamp);
    layer.depthwise = true;
    layer.weights_shape = (qrt_shape){4, {layer.shape.dims[3], 1, 1, 1}};
    layer.weights = affine_weights(writer->region, affine, layer.shape.dims[3]);
    rows = lite_view(add_layer(writer, &layer), rows.shape);
    return lite_view(moves ? qrt_lite_transpose(writer, rows, swap) : rows, x.shape);
}

/* Where nothing else decides, one scale and shift can keep the stored numbers, and lose nothing. */
static struct grid affine_grid(struct lite_writer *writer, const struct node *node,
                               struct grid input) {
    const struct affine_attributes *affine = node->attributes;
    const struct value *output = node->outputs[0];
    float scale = input.scale * affine->scales[0];
    float zero = rintf((float)input.zero_point - affine->shifts[0] / scale);
    bool keeps =
        affine->count == 1 && isnormal(scale) && scale > 0 && zero >= 0 && zero <= UINT8_MAX;
    return keeps && !writer->values[output->id].planned && !qrt_lite_heir(writer, output)
               ? (struct grid){scale, (int32_t)zero}
               : qrt_lite_grid(writer, qrt_lite_target(writer, node).value);
}

static void write_affine(struct lite_writer *writer, const struct node *node) {
    if (qrt_lite_write_table(writer, node))
        return;
    const struct affine_attributes *affine = node->attributes;
    struct lite_target target = qrt_lite_target(writer, node);
    struct lite x = qrt_lite_read(writer, node->inputs[0]);
    struct grid grid = affine_grid(writer, node, x.grid);
    qrt_lite_bind(writer, target.value, qrt_lite_affine(writer, x, affine, target.clamp, grid));
}

const struct lite_form qrt_lite_layer_forms[] = {
    {&qrt_op_conv, write_weighted, weighted_obstacle},
    {&qrt_op_dense, write_weighted, weighted_obstacle},
    {&qrt_op_affine, write_affine, NULL},
    {0},
};

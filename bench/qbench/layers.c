#include "bench/qbench/layers.h"

#include "bench/qbench/subject.h"
#include "calib/ops/build.h"

#include <inttypes.h>
#include <string.h>

const char *qrt_layer_family(const struct bench_layer *layer) {
    static const char *const families[] = {[LAYER_CONV] = "conv",
                                           [LAYER_MATMUL] = "matmul",
                                           [LAYER_FLOAT_MATMUL] = "fp32 matmul",
                                           [LAYER_MAX_POOL] = "pooling",
                                           [LAYER_AVERAGE_POOL] = "pooling",
                                           [LAYER_GLOBAL_POOL] = "pooling",
                                           [LAYER_NEAREST] = "resize",
                                           [LAYER_BILINEAR] = "resize"};
    return layer_is_depthwise(layer) ? "depthwise" : families[layer->op];
}

static const char *window_text(struct region *region, const struct bench_layer *layer) {
    const struct window *window = &layer->window;
    const char *text =
        qrt_format(region, "%ux%u/%u", window->size[0], window->size[1], window->stride[0]);
    if (window->dilation[0] > 1)
        text = qrt_format(region, "%s dilated %u", text, window->dilation[0]);
    if (layer->groups > 1 && !layer_is_depthwise(layer))
        text = qrt_format(region, "%s in %" PRId64 " groups", text, layer->groups);
    return qrt_format(region, "%s%s", text, layer->residual ? " + residual" : "");
}

const char *qrt_layer_text(struct region *region, const struct bench_layer *layer) {
    int64_t dims[] = {layer->batch, layer->input[0], layer->input[1], layer->channels};
    int skipped = layer->batch > 1 ? 0 : layer->input[0] > 1 ? 1 : 2;
    struct shape_text input = qrt_shape_text(4 - skipped, dims + skipped);
    switch (layer->op) {
    case LAYER_CONV:
        return qrt_format(region, "%s to %" PRId64 ", %s", input.text, layer->outputs,
                          window_text(region, layer));
    case LAYER_MATMUL:
    case LAYER_FLOAT_MATMUL:
        return qrt_format(region, "%s to %" PRId64, input.text, layer->outputs);
    case LAYER_GLOBAL_POOL:
        return qrt_format(region, "%s, global average", input.text);
    case LAYER_MAX_POOL:
    case LAYER_AVERAGE_POOL:
        return qrt_format(region, "%s, %s %s", input.text,
                          layer->op == LAYER_MAX_POOL ? "max" : "average",
                          window_text(region, layer));
    default:
        return qrt_format(region, "%s to %s, %s", input.text, qrt_shape_text(2, layer->output).text,
                          layer->op == LAYER_NEAREST ? "nearest" : "bilinear");
    }
}

int64_t qrt_layer_padding_after(const struct bench_layer *layer, int axis) {
    int64_t reach = (layer->output[axis] - 1) * layer->window.stride[axis] +
                    qrt_window_reach(&layer->window, axis);
    return max_i64(reach - layer->before[axis] - layer->input[axis], 0);
}

/* Undoes the view that merges a thin input's window into its channels. */
static void unmerge(struct bench_layer *layer, int64_t pixel_stride) {
    int64_t channels = layer->channels;
    for (int64_t other = pixel_stride; other > 0;) { /* Their greatest common divisor. */
        int64_t rest = channels % other;
        channels = other;
        other = rest;
    }
    layer->window.size[1] = (uint32_t)(layer->channels / channels);
    layer->window.stride[1] = (uint32_t)(pixel_stride / channels);
    layer->input[1] = (layer->output[1] - 1) * layer->window.stride[1] + layer->window.size[1];
    layer->channels = channels;
}

/* The input holds its padding, so the layer has none. */
static bool read_conv(const struct bound_step *bound, struct bench_layer *layer) {
    const struct conv_params *params = bound->step.params;
    int64_t pixel_stride = bound->step.inputs[CONV_INPUT]->strides[2];
    layer->window = params->window;
    layer->groups = params->groups;
    layer->bound = (int)params->weight_bound;
    if (layer->input[1] > 1 && pixel_stride > 0 && pixel_stride < layer->channels)
        unmerge(layer, pixel_stride);
    bool pointwise = layer->window.size[0] * layer->window.size[1] == 1 && layer->groups == 1 &&
                     memcmp(layer->input, layer->output, sizeof layer->input) == 0;
    bool floats = bound->code == STEP_FLOAT_CONV;
    layer->op = floats                              ? LAYER_FLOAT_MATMUL
                : pointwise && layer->input[0] == 1 ? LAYER_MATMUL
                                                    : LAYER_CONV;
    layer->residual = layer->op == LAYER_CONV && bound->step.inputs[CONV_RESIDUAL];
    if (layer->op != LAYER_CONV) {
        layer->input[1] = layer->output[1] = layer->batch * layer->input[0] * layer->input[1];
        layer->batch = layer->input[0] = layer->output[0] = 1;
    }
    return pointwise || !floats;
}

static void read_pool(const struct step *step, struct bench_layer *layer) {
    const struct pool_params *params = step->params;
    layer->op = params->function == POOL_MAX ? LAYER_MAX_POOL : LAYER_AVERAGE_POOL;
    layer->window = params->window;
    for (int axis = 0; axis < 2; axis++)
        layer->before[axis] = step->dims[params->before[axis]];
}

/* False for a step that no peer has. */
static bool read_step(const struct bound_step *bound, struct bench_layer *layer) {
    const struct tensor *input = bound->step.inputs[0], *output = bound->step.outputs[0];
    if (bound->skipped || !input || !output || input->rank != 4 ||
        (input->type != QRT_U8 && bound->code != STEP_FLOAT_CONV))
        return false;
    bool reduced = output->rank != 4;
    *layer = (struct bench_layer){
        .batch = input->shape[0],
        .input = {input->shape[1], input->shape[2]},
        .channels = input->shape[3],
        .output = {reduced ? 1 : output->shape[1], reduced ? 1 : output->shape[2]},
        .outputs = output->shape[output->rank - 1],
        .groups = 1,
    };
    switch (bound->code) {
    case STEP_CONV:
    case STEP_DEPTHWISE:
    case STEP_FLOAT_CONV:
        return read_conv(bound, layer);
    case STEP_POOL:
        read_pool(&bound->step, layer);
        return true;
    case STEP_REDUCE:
        layer->op = LAYER_GLOBAL_POOL;
        layer->window = (struct window){{layer->input[0], layer->input[1]}, {1, 1}, {1, 1}};
        return ((const struct reduce_params *)bound->step.params)->function == REDUCE_MEAN &&
               !bound->step.inputs[REDUCE_SUBTRAHEND];
    case STEP_RESIZE:
        layer->op = ((const struct resize_params *)bound->step.params)->function == RESIZE_NEAREST
                        ? LAYER_NEAREST
                        : LAYER_BILINEAR;
        return true;
    default:
        return false;
    }
}

struct bench_layers qrt_layers_of(struct region *region, const qrt_context *context) {
    struct bench_layers layers = {0};
    struct texts seen = {0};
    for (size_t i = 0; i < context->binding.plan->step_count; i++) {
        const struct bound_step *bound = &context->binding.steps[i];
        struct bench_layer layer;
        if (!read_step(bound, &layer))
            continue;
        const char *key =
            qrt_format(region, "%d %d %s", layer.op, layer.bound, qrt_layer_text(region, &layer));
        if (qrt_text_find(seen, key) >= 0)
            continue;
        layer.source = bound->name;
        APPEND(region, seen.items, seen.count, key);
        APPEND(region, layers.items, layers.count, layer);
    }
    return layers;
}

static struct array synthetic(struct region *region, qrt_type type, qrt_shape shape,
                              uint64_t seed) {
    struct array array = qrt_array_create(region, type, shape);
    qrt_fill_synthetic(&array, seed);
    return array;
}

struct layer_data qrt_layer_data(struct region *region, const struct bench_layer *layer) {
    bool floats = layer->op == LAYER_FLOAT_MATMUL;
    qrt_shape input = {4, {layer->batch, layer->input[0], layer->input[1], layer->channels}};
    qrt_shape output = {4, {layer->batch, layer->output[0], layer->output[1], layer->outputs}};
    qrt_shape weights = {4,
                         {layer->outputs, layer->window.size[0], layer->window.size[1],
                          layer->channels / layer->groups}};
    struct layer_data data = {.input = synthetic(region, floats ? QRT_F32 : QRT_U8, input, 1)};
    if (!layer_has_weights(layer))
        return data;
    if (layer->residual)
        data.residual = synthetic(region, QRT_U8, output, 2);
    data.weights = synthetic(region, floats ? QRT_F32 : QRT_S8, weights, 3);
    data.scales = NEW(region, float, layer->outputs);
    data.bias = NEW(region, float, layer->outputs);

    /* A lane sums G weights, so a G-th of the range honours the bound. Depthwise layers take 2,
     * which costs neither contender any time, and keeps oneDNN's sums from saturating. */
    int divisor = layer_is_depthwise(layer) ? 2 : layer->bound ? layer->bound : 1;
    int64_t count = qrt_array_elements(&data.weights);
    for (int64_t i = 0; !floats && i < count; i++)
        ((int8_t *)data.weights.data)[i] /= divisor;
    for (int64_t i = 0; i < layer->outputs; i++) /* These spread the outputs over their range. */
        data.scales[i] =
            (float)(divisor * (1 + i % 2)) / 200 / sqrtf((float)count / (float)layer->outputs);
    return data;
}

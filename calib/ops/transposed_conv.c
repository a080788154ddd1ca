/* A transposed conv as a plain one. Output pixel q * stride + phase reads input pixels q, q - 1,
 * ... through the taps that fall on its phase. So a conv of stride 1 computes every phase as a
 * channel, [group][row phase][column phase][output], and a depth-to-space spreads them out. */
#include "calib/ops/build.h"

#include <string.h>

static int64_t divide_down(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

struct tap_place {
    int64_t phase, tap;
};

static struct tap_place place_tap(const struct window *transposed, const struct window *plain,
                                  int axis, int64_t tap) {
    int64_t offset = tap * transposed->dilation[axis];
    int64_t stride = transposed->stride[axis];
    return (struct tap_place){offset % stride, plain->size[axis] - 1 - offset / stride};
}

static int64_t phase_count(const struct window *window) {
    return (int64_t)window->stride[0] * window->stride[1];
}

static struct value *phase_weights(struct graph *graph, const struct transposed_conv *layer,
                                   const struct window *plain) {
    const struct window *window = &layer->window;
    int64_t outputs = qrt_value_dim(graph, layer->weights, 0);
    int64_t depth = qrt_value_dim(graph, layer->weights, 3);
    int64_t width = outputs / layer->groups, phases = phase_count(window);
    struct array weights =
        qrt_array_create(graph->region, QRT_F32,
                         (qrt_shape){4, {outputs * phases, plain->size[0], plain->size[1], depth}});
    const float *from = layer->weights->data;
    for (int64_t output = 0; output < outputs; output++)
        for (int64_t y = 0; y < window->size[0]; y++)
            for (int64_t x = 0; x < window->size[1]; x++, from += depth) {
                struct tap_place row = place_tap(window, plain, 0, y);
                struct tap_place column = place_tap(window, plain, 1, x);
                int64_t phase = row.phase * window->stride[1] + column.phase;
                int64_t channel = (output / width * phases + phase) * width + output % width;
                int64_t tap = (channel * plain->size[0] + row.tap) * plain->size[1] + column.tap;
                memcpy((float *)weights.data + tap * depth, from, (size_t)depth * sizeof *from);
            }
    return qrt_graph_constant(graph, qrt_part_name(graph, layer->weights->name, "phases"), weights);
}

static struct value *phase_bias(struct graph *graph, const struct transposed_conv *layer) {
    int64_t outputs = qrt_value_dim(graph, layer->bias, 0);
    int64_t width = outputs / layer->groups, phases = phase_count(&layer->window);
    struct array bias =
        qrt_array_create(graph->region, QRT_F32, (qrt_shape){1, {outputs * phases}});
    const float *from = layer->bias->data;
    for (int64_t channel = 0; channel < outputs * phases; channel++)
        ((float *)bias.data)[channel] = from[channel / (phases * width) * width + channel % width];
    return qrt_graph_constant(graph, qrt_part_name(graph, layer->bias->name, "phases"), bias);
}

static struct value *spread_phases(struct graph *graph, const char *name, struct value *phases,
                                   const struct transposed_conv *layer) {
    struct dim_table *dims = graph->dims;
    const dim_id *size = phases->shape.dims;
    dim_id rows = qrt_dim(dims, layer->window.stride[0]);
    dim_id columns = qrt_dim(dims, layer->window.stride[1]);
    dim_id outputs = layer->weights->shape.dims[0], groups = qrt_dim(dims, layer->groups);
    dim_id width = qrt_dim_divide(dims, outputs, groups);
    struct rearrangement spread = {
        .split = {7, {size[0], size[1], size[2], groups, rows, columns, width}},
        .order = {{0, 1, 4, 2, 5, 3, 6}},
        .joined = {4,
                   {size[0], qrt_dim_multiply(dims, size[1], rows),
                    qrt_dim_multiply(dims, size[2], columns), outputs}},
    };
    return qrt_build_rearrange(graph, qrt_part_name(graph, name, "spread"), phases, &spread);
}

struct value *qrt_build_transposed_conv(struct graph *graph, const char *name,
                                        const struct transposed_conv *layer) {
    if (!layer->image || !layer->weights || !layer->bias)
        return NULL;
    struct dim_table *dims = graph->dims;
    struct conv_attributes conv = {.window = {.stride = {1, 1}, .dilation = {1, 1}},
                                   .groups = layer->groups};
    struct span kept[2];
    for (int axis = 0; axis < 2; axis++) {
        int64_t stride = layer->window.stride[axis], reach = qrt_window_reach(&layer->window, axis);
        int64_t before = layer->crop_before[axis], after = layer->crop_after[axis];
        int64_t history = (reach - 1) / stride; /* The earlier pixels that an output reads. */
        int64_t first = min_i64(divide_down(before, stride), history);
        conv.window.size[axis] = (uint32_t)(history + 1);
        conv.padding.before[axis] = qrt_dim(dims, history - first);
        conv.padding.after[axis] =
            qrt_dim(dims, max_i64(divide_down(reach - after - 1, stride), 0));
        dim_id spread =
            qrt_dim_multiply(dims, layer->image->shape.dims[1 + axis], qrt_dim(dims, stride));
        kept[axis].start = qrt_dim(dims, before - first * stride);
        kept[axis].size = qrt_dim_add(dims, spread, qrt_dim(dims, reach - stride - before - after));
    }
    struct value *weights = phase_weights(graph, layer, &conv.window);
    weights->origin = layer->weights->origin;
    struct value *bias = phase_bias(graph, layer);
    struct value *y =
        qrt_build(graph, &qrt_op_conv, name, &conv, INPUTS(layer->image, weights, bias));
    y = y ? spread_phases(graph, name, y, layer) : NULL;
    if (!y)
        return NULL;
    struct slice_attributes crop = qrt_whole_slice(&y->shape);
    for (int axis = 0; axis < 2; axis++) {
        crop.start[1 + axis] = kept[axis].start;
        crop.size[1 + axis] = kept[axis].size;
    }
    return qrt_build(graph, &qrt_op_slice, qrt_part_name(graph, name, "crop"), &crop, INPUTS(y));
}

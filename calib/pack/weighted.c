#include "calib/pack/weighted.h"

#include "calib/graph/quantization.h"
#include "kernels/depthwise/weights.h"
#include "kernels/float_gemm/weights.h"
#include "kernels/gemm/weights.h"

#include <inttypes.h>

struct layer {
    struct lowering *lowering;
    struct region *region;
    const struct node *node;
    struct weight_layout layout;
    /* A depthwise layer is packed as one group. */
    int64_t groups, padded_columns;
    struct gemm_shape shape;
    struct conv_params params;
    struct step_draft step;
};

/* Where an output's constants lie when each group is padded to whole blocks. */
static int64_t padded_index(const struct layer *layer, int64_t output) {
    return output / layer->shape.columns * layer->padded_columns + output % layer->shape.columns;
}

static void set_vector(struct layer *layer, enum conv_operand operand, qrt_type type,
                       int64_t length, const void *data) {
    layer->step.inputs[operand] = qrt_emit_vector(layer->lowering, type, length, data);
}

static void pack_float_depthwise(struct layer *layer) {
    const float *weights = layer->node->inputs[WEIGHTED_WEIGHTS]->data;
    int64_t channels = layer->layout.outputs;
    int64_t taps = layer->shape.taps;
    float *packed = NEW(layer->region, float, taps *channels);
    for (int64_t c = 0; c < channels; c++)
        for (int64_t tap = 0; tap < taps; tap++)
            packed[tap * channels + c] = weights[c * taps + tap];
    layer->step.code = STEP_FLOAT_DEPTHWISE;
    set_vector(layer, CONV_WEIGHTS, QRT_F32, taps * channels, packed);
    set_vector(layer, CONV_CONSTANTS, QRT_F32, channels, layer->node->inputs[WEIGHTED_BIAS]->data);
}

static void pack_float_gemm(struct layer *layer) {
    const float *weights = layer->node->inputs[WEIGHTED_WEIGHTS]->data;
    const float *bias = layer->node->inputs[WEIGHTED_BIAS]->data;
    struct gemm_shape shape = layer->shape;
    int64_t group_count = qrt_float_gemm_packed_count(shape);
    float *packed = NEW(layer->region, float, layer->groups *group_count);
    for (int64_t group = 0; group < layer->groups; group++)
        qrt_float_gemm_pack(shape, weights + group * shape.columns * shape.taps * shape.depth,
                            packed + group * group_count);
    float *padded_bias = NEW(layer->region, float, layer->groups * layer->padded_columns);
    for (int64_t output = 0; output < layer->layout.outputs; output++)
        padded_bias[padded_index(layer, output)] = bias[output];
    layer->step.code = STEP_FLOAT_CONV;
    set_vector(layer, CONV_WEIGHTS, QRT_F32, layer->groups * group_count, packed);
    set_vector(layer, CONV_CONSTANTS, QRT_F32, layer->groups * layer->padded_columns, padded_bias);
}

static void pack_depthwise(struct layer *layer) {
    const uint32_t *size = layer->params.window.size;
    struct depthwise_shape shape = {layer->layout.outputs, size[0], size[1]};
    int64_t bytes = qrt_depthwise_packed_bytes(shape);
    int8_t *packed = NEW(layer->region, int8_t, bytes);
    qrt_depthwise_pack(shape, layer->node->inputs[WEIGHTED_WEIGHTS]->data, packed);
    layer->step.code = STEP_DEPTHWISE;
    set_vector(layer, CONV_WEIGHTS, QRT_S8, bytes, packed);
}

/* The bound is read from the integers, so a plan never claims one that its weights break. */
static void pack_gemm(struct layer *layer) {
    const int8_t *weights = layer->node->inputs[WEIGHTED_WEIGHTS]->data;
    struct gemm_shape shape = layer->shape;
    int64_t group_bytes = gemm_packed_bytes(shape);
    int8_t *packed = NEW(layer->region, int8_t, layer->groups * group_bytes);
    int64_t bound = GEMM_MAX_BOUND;
    for (int64_t group = 0; group < layer->groups; group++) {
        int8_t *part = packed + group * group_bytes;
        qrt_gemm_pack(shape, weights + group * shape.columns * shape.taps * shape.depth, part);
        bound = min_i64(bound, qrt_gemm_weight_bound(shape, part));
    }
    layer->step.code = STEP_CONV;
    layer->params.weight_bound = (uint32_t)bound;
    set_vector(layer, CONV_WEIGHTS, QRT_S8, layer->groups * group_bytes, packed);
}

static void pack_weight_zeros(struct layer *layer) {
    const struct quantization *grids = layer->node->inputs[WEIGHTED_WEIGHTS]->quantization;
    int64_t count = layer->groups * layer->padded_columns;
    int32_t *zeros = NEW(layer->region, int32_t, count);
    bool any = false;
    for (int64_t output = 0; output < layer->layout.outputs; output++) {
        zeros[padded_index(layer, output)] = qrt_channel_grid(grids, output).zero_point;
        any = any || qrt_channel_grid(grids, output).zero_point != 0;
    }
    if (any)
        set_vector(layer, CONV_WEIGHT_ZEROS, QRT_I32, count, zeros);
}

static int64_t sum_weights(const struct layer *layer, int64_t output) {
    const struct value *weights = layer->node->inputs[WEIGHTED_WEIGHTS];
    int64_t depth = layer->shape.taps * layer->shape.depth;
    int64_t sum = -depth * qrt_channel_grid(weights->quantization, output).zero_point;
    for (int64_t k = 0; k < depth; k++)
        sum += ((const int8_t *)weights->data)[output * depth + k];
    return sum;
}

/* For a dense layer, whose weights have no zero points. */
static void pack_row_grids(struct layer *layer) {
    int32_t *sums = NEW(layer->region, int32_t, layer->padded_columns);
    for (int64_t output = 0; output < layer->layout.outputs; output++)
        sums[output] = (int32_t)sum_weights(layer, output);
    set_vector(layer, CONV_WEIGHT_ZEROS, QRT_I32, layer->padded_columns, sums);
    const struct row_grids *grids =
        qrt_row_grids(layer->lowering, layer->node->inputs[WEIGHTED_INPUT]);
    layer->step.inputs[CONV_ROW_SCALES] = grids->scales;
    layer->step.inputs[CONV_ROW_ZEROS] = grids->zero_points;
}

/* Fills the constants of kernels/requantize.h. The bias stays a float, so it cannot clip. */
static bool pack_channels(struct layer *layer, const struct quantization *target,
                          qrt_error *error) {
    const struct node *node = layer->node;
    const struct quantization *input = node->inputs[WEIGHTED_INPUT]->quantization;
    const struct value *weights = node->inputs[WEIGHTED_WEIGHTS];
    const float *bias = node->inputs[WEIGHTED_BIAS]->data;
    int64_t block_count = layer->groups * layer->padded_columns / CHANNEL_BLOCK;
    struct channel_block *blocks = NEW(layer->region, struct channel_block, block_count);
    double input_scale = qrt_largest_scale(input);

    for (int64_t output = 0; output < layer->layout.outputs; output++) {
        struct grid weight = qrt_channel_grid(weights->quantization, output);
        struct grid out = qrt_channel_grid(target, output);
        struct grid residual = {0};
        if (node->epilogue.has_residual)
            residual = qrt_channel_grid(node->inputs[node->input_count - 1]->quantization, output);

        struct channel_block *block = &blocks[padded_index(layer, output) / CHANNEL_BLOCK];
        int64_t n = padded_index(layer, output) % CHANNEL_BLOCK;
        block->initial[n] = (int32_t)(-sum_weights(layer, output) * input->zero_points[0]);
        block->scale[n] = (float)(input_scale * weight.scale / out.scale);
        block->residual_scale[n] = residual.scale / out.scale;
        block->offset[n] = (float)((double)bias[output] / out.scale + out.zero_point -
                                   (double)block->residual_scale[n] * residual.zero_point);
        if (!isfinite(block->scale[n]) || !isfinite(block->offset[n]))
            return qrt_fail(error,
                            "channel %" PRId64
                            " cannot be requantized: its bias is %g, its weights' "
                            "scale %g and its output's %g; leave the node in float with --exclude",
                            output, bias[output], weight.scale, out.scale);
    }
    set_vector(layer, CONV_CONSTANTS, QRT_U8, block_count * (int64_t)sizeof *blocks, blocks);
    return true;
}

/* The depthwise kernels take no zero points. Few channels need one, as their weights less it mostly
 * fit s8. So a plain convolution with diagonal weights computes those again, up to a block at once.
 */
static bool redo_channels(const struct layer *whole, const struct quantization *target,
                          int64_t first, int64_t count, qrt_error *error) {
    struct dim_table *dims = whole->lowering->dims;
    int64_t multiplier = whole->layout.outputs / whole->layout.groups, taps = whole->shape.taps;
    int64_t source = first / multiplier, depth = (first + count - 1) / multiplier - source + 1;
    struct value weights = *whole->node->inputs[WEIGHTED_WEIGHTS];
    struct value bias = *whole->node->inputs[WEIGHTED_BIAS];
    int8_t *diagonal = NEW(whole->region, int8_t, count * taps * depth);
    for (int64_t i = 0; i < count * taps * depth; i++) {
        int64_t output = first + i / (taps * depth), tap = i / depth % taps;
        diagonal[i] = output / multiplier == source + i % depth
                          ? ((const int8_t *)weights.data)[output * taps + tap]
                          : (int8_t)weights.quantization->zero_points[output];
    }
    weights.data = diagonal;
    weights.quantization = qrt_quantization_part(whole->region, weights.quantization, first, count);
    bias.data = (const float *)bias.data + first;
    struct node node = *whole->node;
    node.inputs = (struct value *[]){whole->node->inputs[WEIGHTED_INPUT], &weights, &bias};

    struct layer layer = *whole;
    layer.node = &node;
    layer.layout = (struct weight_layout){count, 1, depth, taps, depth, false};
    layer.padded_columns = CHANNEL_BLOCK;
    layer.shape = (struct gemm_shape){count, taps, depth};
    layer.params.groups = 1;
    layer.step.params = &layer.params;
    struct view *views[] = {&layer.step.inputs[CONV_INPUT], &layer.step.outputs[0]};
    for (int i = 0; i < 2; i++) {
        struct shape shape = views[i]->shape;
        shape.dims[3] = qrt_dim(dims, i ? count : depth);
        dim_id origin[4] = {[3] = qrt_dim(dims, i ? first : source)};
        *views[i] = qrt_view_window(dims, *views[i], origin, &shape);
    }
    pack_gemm(&layer);
    pack_weight_zeros(&layer);
    if (!pack_channels(&layer, qrt_quantization_part(whole->region, target, first, count), error))
        return false;
    qrt_emit(layer.lowering, layer.step);
    return true;
}

static bool redo_offset_channels(const struct layer *layer, const struct quantization *target,
                                 qrt_error *error) {
    const struct quantization *grids = layer->node->inputs[WEIGHTED_WEIGHTS]->quantization;
    for (int64_t first = 0, count = 0; first < layer->layout.outputs; first += max_i64(count, 1)) {
        count = qrt_channel_grid(grids, first).zero_point ? CHANNEL_BLOCK : 0;
        count = min_i64(count, layer->layout.outputs - first);
        while (count > 0 && qrt_channel_grid(grids, first + count - 1).zero_point == 0)
            count--;
        if (count > 0 && !redo_channels(layer, target, first, count, error))
            return false;
    }
    return true;
}

bool qrt_emit_weighted(struct lowering *lowering, struct view input, struct window window,
                       const struct shape *output, qrt_error *error) {
    const struct node *node = lowering->node;
    const struct epilogue *epilogue = &node->epilogue;
    struct weight_layout layout = node->op->weight_layout(lowering->graph, node);
    int64_t groups = layout.depthwise ? 1 : layout.groups;
    struct layer layer = {
        .lowering = lowering,
        .region = lowering->graph->region,
        .node = node,
        .layout = layout,
        .groups = groups,
        .padded_columns = round_up(layout.outputs / groups, CHANNEL_BLOCK),
        .shape = {layout.outputs / groups, layout.taps, layout.depth},
        .params = {.window = window, .groups = (uint32_t)layout.groups},
        .step = {.params = &layer.params, .inputs = {input}},
    };
    const struct quantization *target =
        epilogue->table ? epilogue->table_input : node->outputs[0]->quantization;
    qrt_stored_clamp(target, epilogue->clamp, &layer.params.clamp);

    if (input.type == QRT_F32) {
        (layout.depthwise ? pack_float_depthwise : pack_float_gemm)(&layer);
    } else {
        (layout.depthwise ? pack_depthwise : pack_gemm)(&layer);
        bool per_row = has_row_grids(node->inputs[WEIGHTED_INPUT]);
        if (!layout.depthwise)
            (per_row ? pack_row_grids : pack_weight_zeros)(&layer);
        if (!pack_channels(&layer, target, error))
            return false;
    }
    if (epilogue->table)
        set_vector(&layer, CONV_TABLE, QRT_U8, UINT8_MAX + 1, epilogue->table);
    if (epilogue->has_residual) {
        struct view residual = qrt_read(lowering, node->inputs[node->input_count - 1]);
        layer.step.inputs[CONV_RESIDUAL] =
            qrt_as_rows(lowering, qrt_as_shape(lowering, residual, output));
    }
    layer.step.outputs[0] = qrt_write_as(lowering, node->outputs[0], output);
    qrt_emit(lowering, layer.step);
    return !layout.depthwise || redo_offset_channels(&layer, target, error);
}

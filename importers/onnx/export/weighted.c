/* The operands of a convolution or dense layer, in the form that runtimes fuse into int8. */
#include "importers/onnx/export/writer.h"

#include "calib/quantize/bias.h"

struct stored_weights {
    struct array array;
    const struct quantization *grids; /* NULL for floats. */
    bool fusable;
};

/* ONNX Runtime's convolution wants one zero point for all outputs. A model that came with one gets
 * one again here, where its importer had made it 0 for the outputs that allowed it. */
static struct stored_weights weights_of(const struct onnx_writer *writer, const struct node *node) {
    const struct value *value = node->inputs[WEIGHTED_WEIGHTS];
    struct stored_weights weights = {qrt_value_array(writer->graph, value), value->quantization,
                                     value->quantization};
    bool mixed = false;
    for (int64_t c = 0; weights.grids && c < weights.grids->count; c++)
        mixed |= weights.grids->zero_points[c] != weights.grids->zero_points[0];
    if (!mixed)
        return weights;
    int64_t count = qrt_array_elements(&weights.array), length = count / weights.grids->count;
    const int8_t *old = value->data;
    const int32_t *zero_points = weights.grids->zero_points;
    int64_t low = 0, high = 0;
    for (int64_t i = 0; i < count; i++) {
        low = min_i64(low, old[i] - zero_points[i / length]);
        high = max_i64(high, old[i] - zero_points[i / length]);
    }
    weights.fusable = high - low <= UINT8_MAX;
    if (!weights.fusable)
        return weights;
    int32_t shared = (int32_t)(low < INT8_MIN ? INT8_MIN - low : min_i64(INT8_MAX - high, 0));
    int8_t *moved = weights.array.data = NEW(writer->region, int8_t, count);
    for (int64_t i = 0; i < count; i++)
        moved[i] = (int8_t)(old[i] - zero_points[i / length] + shared);
    struct quantization *grids = qrt_duplicate(writer->region, weights.grids, sizeof *grids);
    grids->zero_points = NEW(writer->region, int32_t, grids->count);
    for (int64_t c = 0; c < grids->count; c++)
        grids->zero_points[c] = shared;
    weights.grids = grids;
    return weights;
}

static bool follows_rounding(const struct onnx_writer *writer, const struct value *value) {
    while (!writer->values[value->id].grid && value->producer &&
           (qrt_only_moves(value->producer) || value->producer->op == &qrt_op_clamp))
        value = value->producer->inputs[0];
    return writer->values[value->id].grid;
}

/* ONNX Runtime rounds the float weights of any layer that it finds between two roundings, however
 * coarsely. A Clip with no limits keeps such a layer in float. */
const char *qrt_onnx_layer_input(struct onnx_writer *writer, const struct node *node,
                                 struct permutation order) {
    const struct value *input = node->inputs[WEIGHTED_INPUT];
    const char *x = qrt_onnx_read(writer, input, order);
    return follows_rounding(writer, input) && !weights_of(writer, node).fusable
               ? OP(writer, "Clip", x)
               : x;
}

const char *qrt_onnx_layer_weights(struct onnx_writer *writer, const struct node *node,
                                   struct permutation order) {
    struct stored_weights weights = weights_of(writer, node);
    if (!weights.grids)
        return qrt_onnx_read(writer, node->inputs[WEIGHTED_WEIGHTS], order);
    qrt_shape shape = {1, {weights.grids->count}};
    struct array zero_points = qrt_array_create(writer->region, QRT_S8, shape);
    for (int64_t c = 0; c < weights.grids->count; c++)
        ((int8_t *)zero_points.data)[c] = (int8_t)weights.grids->zero_points[c];
    const char *integers = qrt_onnx_emit_array(
        writer, "weights", qrt_onnx_permute(writer->region, weights.array, order));
    const char *scales = qrt_onnx_emit_array(writer, "scales",
                                             (struct array){QRT_F32, shape, weights.grids->scales});
    const char *reals = OP(writer, "DequantizeLinear", integers, scales,
                           qrt_onnx_emit_array(writer, "zero_points", zero_points));
    qrt_onnx_set_integer(writer, "axis", qrt_onnx_place(order, 0));
    return reals;
}

const char *qrt_onnx_layer_bias(struct onnx_writer *writer, const struct node *node) {
    const struct value *reals = node->inputs[WEIGHTED_BIAS];
    if (!node->inputs[WEIGHTED_WEIGHTS]->quantization)
        return qrt_onnx_read(writer, reals, IN_ORDER);
    struct integer_bias bias = qrt_integer_bias(writer->graph, node);
    qrt_shape shape = qrt_value_array(writer->graph, reals).shape;
    const char *integers =
        qrt_onnx_emit_array(writer, "bias", (struct array){QRT_I32, shape, bias.integers});
    const char *y =
        OP(writer, "DequantizeLinear", integers,
           qrt_onnx_emit_array(writer, "bias_scales", (struct array){QRT_F32, shape, bias.scales}));
    qrt_onnx_set_integer(writer, "axis", 0);
    return y;
}

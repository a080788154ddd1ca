/* Grids. TensorFlow states one by the ends of its range, from which it works out the scale and then
 * rounds the zero point. So the ends are chosen for that arithmetic to give the plan's back. */
#include "calib/graph/quantization.h"
#include "importers/tensorflow/export/writer.h"

/* high - low is exactly the float nearest to 255 steps, and so its 255th part is the scale, for
 * every scale that is any float's 255th part. */
static struct clamp range_of(struct grid grid) {
    float span = UINT8_MAX * grid.scale;
    float high = (float)(UINT8_MAX - grid.zero_point) * grid.scale;
    float low = high - span;
    return (struct clamp){low, low + span};
}

struct tf_output qrt_tf_emit_rounding(struct tf_writer *writer, struct tf_output x,
                                      struct grid grid) {
    struct clamp range = range_of(grid);
    x = TF_BARE(writer, "FakeQuantWithMinMaxArgs", TF_F32, x);
    qrt_tf_set_real(writer, "min", range.low);
    qrt_tf_set_real(writer, "max", range.high);
    return x;
}

/* SCALED takes the larger of low / -128, which is exact, and high / 127, which must not pass it. */
static struct clamp symmetric_range(float scale) {
    float high = INT8_MAX * scale;
    return (struct clamp){INT8_MIN * scale, high / INT8_MAX > scale ? nextafterf(high, 0) : high};
}

struct tf_output qrt_tf_emit_weights(struct tf_writer *writer, const struct node *layer) {
    const struct value *weights = layer->inputs[WEIGHTED_WEIGHTS];
    const struct quantization *grids = weights->quantization;
    if (!grids)
        return qrt_tf_read_value(writer, weights);
    bool symmetric = true;
    for (int64_t row = 0; row < grids->count; row++)
        symmetric &= grids->zero_points[row] == 0;
    float *lows = NEW(writer->region, float, 2 * grids->count), *highs = lows + grids->count;
    for (int64_t row = 0; row < grids->count; row++) {
        struct grid grid = {grids->scales[row], grids->zero_points[row] - INT8_MIN};
        struct clamp range = symmetric ? symmetric_range(grid.scale) : range_of(grid);
        lows[row] = range.low;
        highs[row] = range.high;
    }
    qrt_shape rows = {1, {grids->count}};
    struct tf_output reals =
        TF_OP(writer, "Dequantize",
              qrt_tf_emit_array(writer, qrt_value_array(writer->graph, weights), TF_QUANTIZED_S8),
              qrt_tf_emit_reals(writer, lows, rows), qrt_tf_emit_reals(writer, highs, rows));
    qrt_tf_set_text(writer, "mode", symmetric ? "SCALED" : "MIN_COMBINED");
    qrt_tf_set_integer(writer, "axis", 0);
    return (struct tf_output){reals.name, TF_F32};
}

/* The ops of a model that arrived quantized. */

static struct grid grid_of(const struct node *node) {
    return ((const struct rounding_attributes *)node->attributes)->grid;
}

static int zero_point_as(struct grid grid, qrt_type type) {
    return grid.zero_point + (type == QRT_S8 ? INT8_MIN : 0);
}

/* Where the plan stores the output on a grid, the walk rounds it. */
static struct tf_output round_as_given(struct tf_writer *writer, const struct node *node,
                                       struct tf_output x) {
    return export_rounds(writer->model, node->outputs[0])
               ? x
               : qrt_tf_emit_rounding(writer, x, grid_of(node));
}

static struct tf_output write_fake_quantize(struct tf_writer *writer, const struct node *node) {
    return round_as_given(writer, node, qrt_tf_read(writer, node, 0));
}

static struct tf_output write_quantize(struct tf_writer *writer, const struct node *node) {
    struct grid grid = grid_of(node);
    qrt_type type = node->outputs[0]->type;
    struct tf_output x = qrt_tf_emit_rounding(writer, qrt_tf_read(writer, node, 0), grid);
    x = TF_OP(writer, "Round", TF_BY(writer, "RealDiv", x, grid.scale));
    return qrt_tf_emit_cast(writer, TF_BY(writer, "AddV2", x, zero_point_as(grid, type)),
                            qrt_tf_type_of(type));
}

static struct tf_output write_dequantize(struct tf_writer *writer, const struct node *node) {
    struct grid grid = grid_of(node);
    struct tf_output x = qrt_tf_emit_cast(writer, qrt_tf_read(writer, node, 0), TF_F32);
    x = TF_BY(writer, "Sub", x, zero_point_as(grid, node->inputs[0]->type));
    return round_as_given(writer, node, TF_BY(writer, "Mul", x, grid.scale));
}

/* Only the bytes of an embedding table are not real numbers already. */
static struct tf_output write_convert(struct tf_writer *writer, const struct node *node) {
    return qrt_tf_emit_cast(writer, qrt_tf_read(writer, node, 0), TF_F32);
}

const struct tf_op_writer qrt_tf_rounding_writers[] = {
    {&qrt_op_fake_quantize, write_fake_quantize, NULL},
    {&qrt_op_quantize, write_quantize, NULL},
    {&qrt_op_dequantize, write_dequantize, NULL},
    {&qrt_op_convert, write_convert, NULL},
    {0},
};

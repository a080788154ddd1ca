/* The grid of each tensor, and its clamps. */
#include "calib/quantize/range.h"
#include "calib/quantize/scales.h"
#include "importers/tflite/write/writer.h"

const struct tensor_statistics *qrt_lite_statistics(const struct lite_writer *writer,
                                                    const struct value *value) {
    const struct statistics *statistics =
        value->id < writer->original_values ? writer->statistics : writer->spelled_statistics;
    return statistics ? qrt_statistics_of(statistics, value) : NULL;
}

static bool holds_masks(const struct histogram *histogram) {
    for (int bin = FIRST_HUGE_BIN; bin <= FIRST_NON_FINITE_BIN; bin++)
        if (histogram->counts[SIDE_BINS + bin] > 0)
            return true;
    return false;
}

/* As the quantizer would choose it. */
static struct clamp observed_range(struct lite_writer *writer, const struct value *value) {
    const struct tensor_statistics *tensor = qrt_lite_statistics(writer, value);
    if (!tensor) {
        writer->rangeless = writer->rangeless ? writer->rangeless : value;
        return (struct clamp){-1, 1};
    }
    struct region *scratch = qrt_region_child(writer->region);
    struct distribution distribution = {tensor->histogram, .extremes = qrt_tensor_extremes(tensor)};
    const struct node **curve = NULL, *node = qrt_sole_consumer(value);
    for (; node && node->op->scalar; node = qrt_sole_consumer(node->outputs[0]))
        APPEND(scratch, curve, distribution.curve_length, node);
    distribution.curve = curve;
    struct clamp range = qrt_choose_range(&distribution, writer->settings->ranges, scratch).range;
    qrt_region_clear(scratch);
    if (qrt_made_by(value, &qrt_op_clamp)) {
        const struct clamp *limits = value->producer->attributes;
        range = (struct clamp){fmaxf(range.low, fminf(limits->low, 0)),
                               fminf(range.high, fmaxf(limits->high, 0))};
    }
    const struct lite_value *state = &writer->values[value->id];
    if (state->headroom > 0)
        range.high = range.low + state->headroom * (distribution.extremes.high - range.low);
    if (state->has_floor) {
        range.low = holds_masks(tensor->histogram) ? state->floor : fmaxf(range.low, state->floor);
        /* A score above all that were seen wins its row even where it saturates. */
        range.high = fminf(range.high, distribution.extremes.high);
    }
    return range;
}

static bool has_own_grid(const struct node *node) {
    return node && (node->op == &qrt_op_fake_quantize || node->op == &qrt_op_quantize ||
                    node->op == &qrt_op_dequantize);
}

/* As in the plan, a concat has its way with the parts that others read too. */
const struct node *qrt_lite_heir(const struct lite_writer *writer, const struct value *value) {
    for (int i = 0; i < value->use_count; i++) {
        const struct node *node = value->uses[i].node;
        if (node && node->op == &qrt_op_concat &&
            (value->use_count == 1 || writer->values[node->outputs[0]->id].planned))
            return node;
    }
    const struct node *node = qrt_sole_consumer(value);
    return node && (node->op == &qrt_op_clamp || qrt_only_moves(node) || has_own_grid(node)) ? node
                                                                                             : NULL;
}

struct grid qrt_lite_fit_grid(struct region *region, struct clamp range) {
    return qrt_channel_grid(qrt_fit_grid(region, &range, 1), 0);
}

/* The positive number by which a node multiplies all of its input, or 0. */
static float factor_of(const struct node *node) {
    if (!node || node->op != &qrt_op_affine)
        return 0;
    const struct affine_attributes *affine = node->attributes;
    return affine->count == 1 && affine->shifts[0] == 0 ? fmaxf(affine->scales[0], 0) : 0;
}

static struct grid choose_grid(struct lite_writer *writer, const struct value *value) {
    if (has_own_grid(value->producer))
        return ((const struct rounding_attributes *)value->producer->attributes)->grid;
    const struct node *heir = qrt_lite_heir(writer, value);
    if (heir)
        return qrt_lite_grid(writer, heir->outputs[0]);
    const struct node *next = qrt_sole_consumer(value);
    if (factor_of(next) > 0) { /* Then that keeps the stored numbers. */
        struct grid grid = qrt_lite_grid(writer, next->outputs[0]);
        return (struct grid){grid.scale / factor_of(next), grid.zero_point};
    }
    if (value->type != QRT_F32) /* Bytes that stand for themselves. */
        return (struct grid){1, value->type == QRT_S8 ? S8_OFFSET : 0};
    return qrt_lite_fit_grid(writer->region, observed_range(writer, value));
}

struct grid qrt_lite_grid(struct lite_writer *writer, const struct value *value) {
    struct grid *grid = &writer->values[value->id].grid;
    if (grid->scale == 0)
        *grid = choose_grid(writer, value);
    return *grid;
}

/* Clamps. */

/* The plan's differ from the model's where it has stretched the channels. */
struct clamp qrt_lite_limits(const struct lite_writer *writer, const struct node *clamp) {
    const struct node *planned = writer->values[clamp->outputs[0]->id].in_plan;
    return *(const struct clamp *)(planned ? planned : clamp)->attributes;
}

struct lite_target qrt_lite_target(const struct lite_writer *writer, const struct node *node) {
    const struct node *clamp = qrt_sole_clamp(node->outputs[0]);
    return clamp ? (struct lite_target){clamp->outputs[0], qrt_lite_limits(writer, clamp)}
                 : (struct lite_target){node->outputs[0], NO_CLAMP};
}

enum tflite_activation qrt_lite_activation(struct clamp clamp) {
    if (clamp.low == 0)
        return clamp.high == 6 ? ACTIVATION_RELU6 : ACTIVATION_RELU;
    return clamp.low == -1 && clamp.high == 1 ? ACTIVATION_RELU_N1_TO_1 : ACTIVATION_NONE;
}

static struct lite limit(struct lite_writer *writer, enum builtin kind, struct lite x, float real) {
    struct lite bound = qrt_lite_reals(writer, (struct array){QRT_F32, .data = &real}, x.grid);
    qrt_shape shape = x.shape.rank > 4 ? qrt_lite_around(&x.shape, 0) : x.shape;
    return lite_view(qrt_lite_op(writer, (struct lite_op){kind, shape, .grid = x.grid},
                                 LITES(lite_view(x, shape), bound)),
                     x.shape);
}

struct lite qrt_lite_finish_clamp(struct lite_writer *writer, struct lite x, struct clamp clamp,
                                  enum tflite_activation fused) {
    if (qrt_quantize_value(x.grid, clamp.low) > 0 && fused == ACTIVATION_NONE)
        x = limit(writer, TFL_MAXIMUM, x, clamp.low);
    if (qrt_quantize_value(x.grid, clamp.high) < UINT8_MAX &&
        (fused == ACTIVATION_NONE || fused == ACTIVATION_RELU))
        x = limit(writer, TFL_MINIMUM, x, clamp.high);
    return x;
}

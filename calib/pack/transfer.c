#include "calib/pack/transfer.h"

struct operand qrt_float_operand(struct lowering *lowering, const struct view *like) {
    return (struct operand){qrt_writer_temporary(lowering->writer, QRT_F32, like->shape), NULL};
}

struct stored_map qrt_emit_map(struct lowering *lowering, const struct quantization *from,
                               const struct affine_attributes *map, const struct quantization *to) {
    int64_t count = max_i64(max_i64(grid_count(from), grid_count(to)), map ? map->count : 1);
    float *scales = NEW(lowering->graph->region, float, count);
    float *offsets = NEW(lowering->graph->region, float, count);
    for (int64_t c = 0; c < count; c++) {
        struct grid input = qrt_channel_grid(from, c);
        struct grid output = qrt_channel_grid(to, c);
        double gain = map ? map->scales[c % map->count] : 1;
        double shift = map ? map->shifts[c % map->count] : 0;
        scales[c] = (float)(input.scale * gain / output.scale);
        /* From the rounded scale, so that a real zero stays exact wherever it can. */
        offsets[c] = (float)(shift / output.scale + output.zero_point -
                             (double)scales[c] * input.zero_point);
    }
    return (struct stored_map){qrt_emit_vector(lowering, QRT_F32, count, scales),
                               qrt_emit_vector(lowering, QRT_F32, count, offsets)};
}

void qrt_emit_transfer(struct lowering *lowering, struct operand from,
                       const struct affine_attributes *map, struct clamp clamp, struct operand to) {
    bool clamps = clamp.low != -INFINITY || clamp.high != INFINITY;
    if (!map && !clamps && from.view.type == to.view.type &&
        qrt_quantizations_equal(from.quantization, to.quantization)) {
        EMIT(lowering, STEP_COPY, NULL, to.view, from.view);
        return;
    }
    struct affine_params params;
    if (!qrt_stored_clamp(to.quantization, clamp, &params.clamp)) {
        struct operand between = qrt_float_operand(lowering, &to.view);
        qrt_emit_transfer(lowering, from, map, clamp, between);
        qrt_emit_transfer(lowering, between, NULL, NO_CLAMP, to);
        return;
    }
    if (map && map->count > 1) {
        struct permutation order = qrt_order_with_last(map->axis, to.view.shape.rank);
        from.view = qrt_view_transpose(from.view, &order);
        to.view = qrt_view_transpose(to.view, &order);
    }
    struct stored_map stored = qrt_emit_map(lowering, from.quantization, map, to.quantization);
    EMIT(lowering, STEP_AFFINE, &params, to.view, from.view, stored.scales, stored.offsets);
}

struct operand qrt_as_float(struct lowering *lowering, struct operand from) {
    struct operand result = qrt_float_operand(lowering, &from.view);
    qrt_emit_transfer(lowering, from, NULL, NO_CLAMP, result);
    return result;
}

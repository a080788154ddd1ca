/* The row quantizer, for whichever lanes were included before it. A row is read twice, the second
 * time from L1. */
#ifndef QRT_KERNELS_ROW_RANGE_BODY_H
#define QRT_KERNELS_ROW_RANGE_BODY_H

#include "kernels/lanes/lanes.h"
#include "kernels/row_range/row_range.h"

#define BYTE_RANGE ((struct clamp){0, UINT8_MAX})

struct row {
    const float *input, *multipliers;
    int64_t width;
};

ALWAYS_INLINE floats load_row(struct row row, int64_t x, int64_t count) {
    return load_floats(row.input + x, count) * load_floats(row.multipliers + x, count);
}

/* The lanes past a row's end load as 0, which every range holds. */
ALWAYS_INLINE struct clamp find_extremes(struct row row) {
    floats lows[BATCH_VECTORS] = {0}, highs[BATCH_VECTORS] = {0};
    int64_t x = 0;
    for (; x + BATCH <= row.width; x += BATCH) {
        UNROLL
        for (int v = 0; v < BATCH_VECTORS; v++) {
            floats t = load_row(row, x + v * LANES, LANES);
            lows[v] = smaller(t, lows[v]);
            highs[v] = larger(t, highs[v]);
        }
    }
    floats low = lows[0], high = highs[0];
    UNROLL
    for (int v = 1; v < BATCH_VECTORS; v++) {
        low = smaller(lows[v], low);
        high = larger(highs[v], high);
    }
    for (; x < row.width; x += LANES) {
        floats t = load_row(row, x, min_i64(row.width - x, LANES));
        low = smaller(t, low);
        high = larger(t, high);
    }

    float lanes[2][LANES];
    store_floats(lanes[0], larger(low, splat(-ROW_RANGE_LIMIT)), LANES);
    store_floats(lanes[1], smaller(high, splat(ROW_RANGE_LIMIT)), LANES);
    struct clamp range = {0, 0};
    for (int i = 0; i < LANES; i++) {
        range.low = lanes[0][i] < range.low ? lanes[0][i] : range.low;
        range.high = lanes[1][i] > range.high ? lanes[1][i] : range.high;
    }
    return range;
}

ALWAYS_INLINE void store_row(struct row row, floats inverse, floats zero_point, uint8_t *output) {
    int64_t x = 0;
    for (; x + BATCH <= row.width; x += BATCH) {
        floats batch[BATCH_VECTORS];
        UNROLL
        for (int v = 0; v < BATCH_VECTORS; v++)
            batch[v] = fused(load_row(row, x + v * LANES, LANES), inverse, zero_point);
        store_byte_batch(output + x, batch, BYTE_RANGE);
    }
    for (; x < row.width; x += LANES) {
        int64_t count = min_i64(row.width - x, LANES);
        store_bytes(output + x, fused(load_row(row, x, count), inverse, zero_point), count,
                    BYTE_RANGE);
    }
}

static void quantize_rows(const struct row_range_block *block) {
    for (int64_t y = 0; y < block->rows; y++) {
        struct row row = {block->input + y * block->input_stride, block->multipliers, block->width};
        struct clamp range = find_extremes(row);
        float scale = clamp_float((range.high - range.low) / UINT8_MAX,
                                  (struct clamp){1 / ROW_RANGE_LIMIT, INFINITY});
        float inverse = 1 / scale;
        uint8_t zero_point = round_to_u8(-range.low * inverse, BYTE_RANGE);
        block->scales[y] = scale;
        block->zero_points[y] = zero_point;
        store_row(row, splat(inverse), splat(zero_point), block->output + y * block->output_stride);
    }
}

#endif

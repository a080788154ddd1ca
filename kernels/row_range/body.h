/* The row quantizer, for whichever lanes were included before it. A row waits in L1 for its range,
 * whose chain of dependent operations runs beside the first pass over the next row. */
#ifndef QRT_KERNELS_ROW_RANGE_BODY_H
#define QRT_KERNELS_ROW_RANGE_BODY_H

#include "kernels/lanes/across.h"
#include "kernels/lanes/functions.h"
#include "kernels/row_range/row_range.h"

enum { PREFETCH_BYTES = 2048 };

struct row {
    const float *input, *multipliers;
    int64_t width;
    const struct soft_ramp *gelu; /* May be NULL. */
};

struct extremes {
    floats low, high;
};

/* Writes t to `kept`, for some vectors of `count` elements from x on. The lanes past a row's end
 * load as 0, which every range holds. */
ALWAYS_INLINE void take(struct row row, int64_t x, int vectors, int64_t count, float *kept,
                        struct extremes *extremes) {
    floats t[BATCH_VECTORS];
    EACH (vectors)
        t[v] = load_floats(row.input + x + v * LANES, count);
    if (row.gelu)
        apply_ramp(row.gelu, vectors, t);
    EACH (vectors) {
        t[v] *= load_floats(row.multipliers + x + v * LANES, count);
        store_floats(kept + x + v * LANES, t[v], LANES);
        extremes[v % 2].low = smaller(t[v], extremes[v % 2].low);
        extremes[v % 2].high = larger(t[v], extremes[v % 2].high);
    }
}

ALWAYS_INLINE struct clamp find_extremes(struct row row, float *kept) {
    struct extremes extremes[2] = {0};
    int64_t x = 0;
    for (; x + BATCH <= row.width; x += BATCH) {
        prefetch_batch(row.input + x, PREFETCH_BYTES);
        take(row, x, BATCH_VECTORS, LANES, kept, extremes);
    }
    for (; x < row.width; x += LANES)
        take(row, x, 1, min_i64(row.width - x, LANES), kept, extremes);
    floats low = smaller(extremes[0].low, extremes[1].low);
    floats high = larger(extremes[0].high, extremes[1].high);
    const floats limit = splat(ROW_RANGE_LIMIT);
    return (struct clamp){-first_lane(largest_across(smaller(-low, limit))),
                          first_lane(largest_across(smaller(high, limit)))};
}

ALWAYS_INLINE void store_row(const float *kept, int64_t width, floats inverse, floats zero_point,
                             uint8_t *output) {
    int64_t x = 0;
    for (; x + BATCH <= width; x += BATCH) {
        floats batch[BATCH_VECTORS];
        UNROLL
        for (int v = 0; v < BATCH_VECTORS; v++)
            batch[v] = fused(load_floats(kept + x + v * LANES, LANES), inverse, zero_point);
        store_byte_batch(output + x, batch, BYTE_RANGE);
    }
    for (; x < width; x += LANES)
        store_bytes(output + x, fused(load_floats(kept + x, LANES), inverse, zero_point),
                    min_i64(width - x, LANES), BYTE_RANGE);
}

static void quantize_rows(const struct row_range_block *given) {
    const struct row_range_block block = *given;
    const int64_t pitch = round_up(block.width, CHANNEL_BLOCK);
    const struct soft_ramp gelu = block.function == ROW_GELU_TANH ? gelu_tanh_ramp : gelu_ramp;
    float inverses[2] = {0};
    for (int64_t y = 0; y <= block.rows; y++) {
        if (y < block.rows) {
            struct row row = {block.input + y * block.input_stride, block.multipliers, block.width,
                              NULL};
            struct row activated = {row.input, row.multipliers, row.width, &gelu};
            float *kept = block.scratch + y % 2 * pitch;
            struct clamp range = block.function == ROW_PLAIN ? find_extremes(row, kept)
                                                             : find_extremes(activated, kept);
            block.scales[y] = clamp_float((range.high - range.low) / UINT8_MAX,
                                          (struct clamp){1 / ROW_RANGE_LIMIT, INFINITY});
            inverses[y % 2] = 1 / block.scales[y];
            block.zero_points[y] = round_to_u8(-range.low * inverses[y % 2], BYTE_RANGE);
        }
        if (y > 0)
            store_row(block.scratch + (y - 1) % 2 * pitch, block.width,
                      splat(inverses[(y - 1) % 2]), splat((float)block.zero_points[y - 1]),
                      block.output + (y - 1) * block.output_stride);
    }
}

#endif

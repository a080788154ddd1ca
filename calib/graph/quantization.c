#include "calib/graph/quantization.h"

struct grid qrt_channel_grid(const struct quantization *quantization, int64_t channel) {
    if (!quantization)
        return (struct grid){1, 0};
    int64_t index = quantization->count == 1 ? 0 : channel;
    return (struct grid){quantization->scales[index], quantization->zero_points[index]};
}

const struct quantization *qrt_given_quantization(struct region *region, struct grid grid) {
    struct quantization one = {1, qrt_duplicate(region, &grid.scale, sizeof grid.scale),
                               qrt_duplicate(region, &grid.zero_point, sizeof grid.zero_point),
                               .given = true};
    return qrt_duplicate(region, &one, sizeof one);
}

float qrt_largest_scale(const struct quantization *quantization) {
    float largest = 0;
    for (int64_t c = 0; c < quantization->count; c++)
        largest = fmaxf(largest, quantization->scales[c]);
    return largest;
}

const struct quantization *qrt_quantization_part(struct region *region,
                                                 const struct quantization *whole, int64_t first,
                                                 int64_t count) {
    if (grid_count(whole) == 1)
        return whole;
    struct quantization part = {count, whole->scales + first, whole->zero_points + first,
                                whole->given};
    return qrt_duplicate(region, &part, sizeof part);
}

bool qrt_quantizations_equal(const struct quantization *a, const struct quantization *b) {
    if (!a || !b)
        return a == b;
    if (a->count != b->count && a->count != 1 && b->count != 1)
        return false;
    for (int64_t c = 0; c < max_i64(a->count, b->count); c++)
        if (!grids_equal(qrt_channel_grid(a, c), qrt_channel_grid(b, c)))
            return false;
    return true;
}

uint8_t qrt_quantize_value(struct grid grid, float real) {
    return round_to_u8(real / grid.scale + (float)grid.zero_point, (struct clamp){0, UINT8_MAX});
}

bool qrt_stored_clamp(const struct quantization *quantization, struct clamp real,
                      struct clamp *stored) {
    *stored = real;
    for (int64_t c = 0; quantization && c < quantization->count; c++) {
        struct grid grid = qrt_channel_grid(quantization, c);
        struct clamp own = {qrt_quantize_value(grid, real.low),
                            qrt_quantize_value(grid, real.high)};
        if (c > 0 && (own.low != stored->low || own.high != stored->high))
            return false;
        *stored = own;
    }
    return true;
}

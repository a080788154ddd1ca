/* Quantizing each row on a grid of its own, which spans the row's values and 0.
 *
 *     t          = function(x) * multipliers[c]
 *     scale      = max((high - low) / 255, 1 / ROW_RANGE_LIMIT)
 *     zero_point = round(-low * (1 / scale))
 *     out        = round(fma(t, 1 / scale, zero_point))          both within 0..255
 *
 * `low` and `high` are the extremes of t, without NaN and within ROW_RANGE_LIMIT, so a scale is
 * always finite. As on any grid, a NaN is stored as 0 and infinity saturates. Extremes do not
 * depend on the order in which they are found, so every path gives the same bytes. */
#ifndef QRT_KERNELS_ROW_RANGE_ROW_RANGE_H
#define QRT_KERNELS_ROW_RANGE_ROW_RANGE_H

#include "kernels/requantize.h"

#define ROW_RANGE_LIMIT 0x1p60F

/* The GELUs are those of kernels/soft_ramp.h. These numbers are on disk: add at the end. */
enum row_function { ROW_PLAIN, ROW_GELU, ROW_GELU_TANH, ROW_FUNCTION_COUNT };

/* Strides are in elements. Nothing is read or written outside the rows. */
struct row_range_block {
    const float *input, *multipliers;
    uint8_t *output;
    float *scales;
    int32_t *zero_points;
    int64_t rows, width, input_stride, output_stride;
    enum row_function function;
    float *scratch; /* Two rows, each padded to CHANNEL_BLOCK. */
};

struct row_range_kernels {
    void (*quantize)(const struct row_range_block *block);
};

extern const struct row_range_kernels qrt_row_range_scalar, qrt_row_range_avx2,
    qrt_row_range_avx512, qrt_row_range_neon;

#endif

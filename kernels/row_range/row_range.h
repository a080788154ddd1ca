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

/* These numbers are on disk: add at the end. */
enum row_function { ROW_PLAIN, ROW_GELU, ROW_GELU_TANH, ROW_FUNCTION_COUNT };

/* A GELU that is about to be rounded to a byte needs few digits. With a = min(|x|, ROW_GELU_REACH),
 * it is fma(-a, p(a)^8, max(x, 0)), within 0.0001. These are p, highest power first. */
#define ROW_GELU_REACH 5.0F
enum { ROW_GELU_TERMS = 5 };
static const float row_gelu_series[2][ROW_GELU_TERMS] = {
    {0.000639601905F, 0.00189818059F, -0.0344660866F, -0.090680789F, 0.917004043F},
    {0.000472029657F, 0.0021779609F, -0.0343567409F, -0.0907880275F, 0.917004043F},
};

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

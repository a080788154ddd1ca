#include "kernels/lanes/scalar.h"

#include "kernels/float_gemm/float_gemm.h"

#include <string.h>

static void multiply_panel(const struct float_gemm_block *block, const struct float_row *row,
                           int64_t column) {
    const float *weights = block->weights + column * block->tap_count * block->depth;
    const int64_t count = min_i64(CHANNEL_BLOCK, block->end_column - column);
    float sums[CHANNEL_BLOCK];
    memcpy(sums, block->bias + column, sizeof sums);
    for (int64_t tap = 0; tap < block->tap_count; tap++) {
        const float *input = row->input + block->taps[tap];
        for (int64_t k = 0; k < block->depth; k++, weights += CHANNEL_BLOCK)
            for (int64_t n = 0; n < count; n++)
                sums[n] = fmaf(input[k], weights[n], sums[n]);
    }
    for (int64_t n = 0; n < count; n++) {
        float t = row->residual ? sums[n] + row->residual[column + n] : sums[n];
        row->output[column + n] = finish_floats(t, block->clamp);
    }
}

static void multiply(const struct float_gemm_block *block) {
    for (int64_t column = block->first_column; column < block->end_column; column += CHANNEL_BLOCK)
        for (int64_t row = 0; row < block->row_count; row++)
            multiply_panel(block, &block->rows[row], column);
}

const struct float_gemm_kernels qrt_float_gemm_scalar = {.run = multiply};

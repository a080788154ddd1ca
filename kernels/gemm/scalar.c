/* The portable gemm: one row by one panel at a time. */
#include "kernels/gemm/gemm.h"

#include <string.h>

static int32_t wrap(uint32_t value) {
    int32_t result;
    memcpy(&result, &value, sizeof result);
    return result;
}

void qrt_gemm_sum_rows(const struct gemm *gemm, const struct gemm_block *block, int32_t *sums) {
    struct gemm_place place = gemm_place_of(gemm, block->first_row);
    int64_t window_height = gemm->shape.taps / gemm->window_width;
    for (int64_t index = 0; index < block->rows; index++, gemm_advance(gemm, &place, 1)) {
        const uint8_t *row = gemm->input + gemm_offset(gemm->input_strides, place);
        uint32_t sum = 0;
        for (int64_t y = 0; y < window_height; y++)
            for (int64_t x = 0; x < gemm->window_width; x++)
                for (int64_t k = 0; k < gemm->shape.depth; k++)
                    sum += row[y * gemm->tap_line + x * gemm->tap_pixel + k];
        sums[index] = wrap(sum);
    }
}

void qrt_gemm_finish_row(const struct gemm *gemm, const struct gemm_block *block, int64_t index,
                         int64_t column, const int32_t sums[CHANNEL_BLOCK]) {
    const struct channel_block *constants = &gemm->constants[column / CHANNEL_BLOCK];
    struct gemm_place place = gemm_place_of(gemm, block->first_row + index);
    uint8_t *output = (uint8_t *)gemm->output + gemm_offset(gemm->output_strides, place);
    int64_t residual_offset = gemm_offset(gemm->residual_strides, place);
    int64_t count = min_i64(CHANNEL_BLOCK, block->first_column + block->columns - column);
    for (int64_t n = 0; n < count; n++) {
        uint32_t sum = (uint32_t)sums[n];
        if (block->row_terms)
            sum -= (uint32_t)block->row_terms[index] * (uint32_t)gemm->column_terms[column + n];
        float t = (float)wrap(sum);
        if (block->row_scales)
            t *= block->row_scales[index];
        t = fmaf(t, constants->scale[n], constants->offset[n]);
        if (gemm->float_residual)
            t += ((const float *)(gemm->residual + residual_offset))[column + n];
        else if (gemm->residual)
            t = fmaf(gemm->residual[residual_offset + column + n], constants->residual_scale[n], t);
        if (gemm->float_output)
            ((float *)output)[column + n] = clamp_float(t, gemm->clamp);
        else
            output[column + n] = round_to_u8(t, gemm->clamp);
    }
}

/* Keeps a sum for each byte of a quad, which vectorizes, and adds each column's four at the end. */
static void multiply_row(const struct gemm *gemm, const uint8_t *row, int64_t column,
                         int32_t sums[CHANNEL_BLOCK]) {
    const int8_t *weights = gemm_panel(gemm, column);
    uint32_t parts[GEMM_QUAD_BYTES] = {0};
    for (int64_t tap = 0; tap < gemm->shape.taps; tap++) {
        const uint8_t *input = row + gemm_tap_offset(gemm, tap);
        for (int64_t k = 0; k < gemm->shape.depth; k += 4, weights += GEMM_QUAD_BYTES) {
            uint8_t repeated[GEMM_QUAD_BYTES];
            for (int n = 0; n < CHANNEL_BLOCK; n++)
                memcpy(repeated + 4 * n, input + k, 4);
            for (int i = 0; i < GEMM_QUAD_BYTES; i++)
                parts[i] += (uint32_t)(int16_t)(repeated[i] * weights[i]);
        }
    }
    const int32_t *initial = gemm->constants[column / CHANNEL_BLOCK].initial;
    for (int n = 0; n < CHANNEL_BLOCK; n++) {
        const uint32_t *part = parts + 4 * n;
        sums[n] = wrap((uint32_t)initial[n] + part[0] + part[1] + part[2] + part[3]);
    }
}

static void run(const struct gemm *gemm, const struct gemm_block *block, void *scratch) {
    (void)scratch;
    int64_t end = block->first_column + block->columns;
    for (int64_t column = block->first_column; column < end; column += CHANNEL_BLOCK) {
        struct gemm_place place = gemm_place_of(gemm, block->first_row);
        for (int64_t index = 0; index < block->rows; index++, gemm_advance(gemm, &place, 1)) {
            int32_t sums[CHANNEL_BLOCK];
            multiply_row(gemm, gemm->input + gemm_offset(gemm->input_strides, place), column, sums);
            qrt_gemm_finish_row(gemm, block, index, column, sums);
        }
    }
}

const struct gemm_kernels qrt_gemm_scalar = {
    .name = "gemm_scalar",
    .tile_rows = 1,
    .tile_columns = CHANNEL_BLOCK,
    .macs_per_cycle = {3, 3, 3, 3},
    .run = run,
    .honours_bound = qrt_gemm_honours_bound,
};

#include "kernels/gemm/rows.h"

int64_t qrt_gemm_address_bytes(const struct gemm *gemm, int64_t rows) {
    (void)gemm;
    return round_up(3 * (rows + GEMM_SPARE_ROWS) * (int64_t)sizeof(uint8_t *), CACHE_LINE);
}

static void locate(const struct gemm *gemm, const struct gemm_block *block, const uint8_t *base,
                   struct gemm_strides strides, const uint8_t **addresses) {
    struct gemm_place place = gemm_place_of(gemm, block->first_row);
    for (int64_t left = block->rows; left > 0;) {
        int64_t run = min_i64(left, gemm->width - place.pixel);
        const uint8_t *first = base + gemm_offset(strides, place);
        for (int64_t i = 0; i < run; i++)
            *addresses++ = first + i * strides.pixel;
        gemm_advance(gemm, &place, run);
        left -= run;
    }
    for (int i = 0; i < GEMM_SPARE_ROWS; i++)
        addresses[i] = addresses[-1];
}

struct gemm_rows qrt_gemm_locate_rows(const struct gemm *gemm, const struct gemm_block *block,
                                      void *scratch) {
    int64_t count = block->rows + GEMM_SPARE_ROWS;
    const uint8_t **inputs = scratch, **residuals = inputs + count, **outputs = residuals + count;
    locate(gemm, block, gemm->input, gemm->input_strides, inputs);
    if (gemm->residual)
        locate(gemm, block, gemm->residual, gemm->residual_strides, residuals);
    locate(gemm, block, gemm->output, gemm->output_strides, outputs);
    return (struct gemm_rows){inputs, residuals, (uint8_t **)outputs};
}

struct gemm qrt_gemm_merge_taps(const struct gemm *gemm) {
    struct gemm merged = *gemm;
    if (gemm_taps_adjoin(gemm)) {
        merged.shape.taps /= gemm->window_width;
        merged.shape.depth *= gemm->window_width;
        merged.window_width = 1;
        merged.bound = 0; /* Its lanes were counted from the start of each tap. */
    }
    return merged;
}

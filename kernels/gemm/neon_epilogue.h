/* From a tile's sums, in registers, to outputs: for both Arm paths. A tile is one panel wide. */
#ifndef QRT_KERNELS_GEMM_NEON_EPILOGUE_H
#define QRT_KERNELS_GEMM_NEON_EPILOGUE_H

#include "kernels/gemm/tiles.h"

#include <arm_neon.h>
#include <string.h>

enum { PANEL_VECTORS = 4 };

ALWAYS_INLINE void scale_panel(float32x4_t t[PANEL_VECTORS],
                               const struct channel_block *constants) {
    UNROLL
    for (int i = 0; i < PANEL_VECTORS; i++)
        t[i] = vfmaq_f32(vld1q_f32(constants->offset + 4 * i), t[i],
                         vld1q_f32(constants->scale + 4 * i));
}

ALWAYS_INLINE void add_residual_panel(float32x4_t t[PANEL_VECTORS], const uint8_t *residual,
                                      const struct channel_block *constants) {
    uint8x16_t bytes = vld1q_u8(residual);
    uint16x8_t words[2] = {vmovl_u8(vget_low_u8(bytes)), vmovl_high_u8(bytes)};
    UNROLL
    for (int i = 0; i < PANEL_VECTORS; i++) {
        uint32x4_t whole =
            i % 2 ? vmovl_high_u16(words[i / 2]) : vmovl_u16(vget_low_u16(words[i / 2]));
        t[i] = vfmaq_f32(t[i], vcvtq_f32_u32(whole), vld1q_f32(constants->residual_scale + 4 * i));
    }
}

/* The conversion saturates and takes a NaN to 0, so all the clamping can be done on bytes. */
ALWAYS_INLINE uint8x16_t round_panel(const float32x4_t t[PANEL_VECTORS], struct clamp clamp) {
    int16x8_t first = vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(t[0])), vcvtnq_s32_f32(t[1]));
    int16x8_t second = vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(t[2])), vcvtnq_s32_f32(t[3]));
    uint8x16_t bytes = vqmovun_high_s16(vqmovun_s16(first), second);
    return vminq_u8(vmaxq_u8(bytes, vdupq_n_u8((uint8_t)clamp.low)),
                    vdupq_n_u8((uint8_t)clamp.high));
}

/* The epilogue in every form, for the patch's row `row`. `sums` include `initial`. */
void qrt_gemm_finish_row_neon(const struct gemm_patch *patch, int64_t row, const int32_t *sums);

/* A whole panel, to u8. */
ALWAYS_INLINE void finish_plain(int rows, struct gemm_patch patch,
                                int32x4_t sums[][PANEL_VECTORS]) {
    const struct channel_block *constants = gemm_patch_constants(&patch);
    struct clamp clamp = patch.gemm->clamp;
    bool residual = patch.gemm->residual;
    UNROLL
    for (int row = 0; row < rows; row++) {
        if (row >= patch.rows)
            continue;
        float32x4_t t[PANEL_VECTORS];
        UNROLL
        for (int i = 0; i < PANEL_VECTORS; i++)
            t[i] = vcvtq_f32_s32(sums[row][i]);
        scale_panel(t, constants);
        if (residual)
            add_residual_panel(t, patch.addresses.residuals[patch.index + row] + patch.column,
                               constants);
        vst1q_u8(patch.addresses.outputs[patch.index + row] + patch.column, round_panel(t, clamp));
    }
}

ALWAYS_INLINE void finish_tile(int rows, const struct gemm_patch *patch,
                               int32x4_t sums[][PANEL_VECTORS]) {
    if (patch->columns == CHANNEL_BLOCK && gemm_is_plain(patch->gemm, patch->block)) {
        finish_plain(rows, *patch, sums);
        return;
    }
    int32_t stored[GEMM_SPARE_ROWS][CHANNEL_BLOCK];
    UNROLL
    for (int i = 0; i < rows * PANEL_VECTORS; i++)
        vst1q_s32(stored[i / PANEL_VECTORS] + i % PANEL_VECTORS * 4,
                  sums[i / PANEL_VECTORS][i % PANEL_VECTORS]);
    for (int64_t row = 0; row < patch->rows; row++)
        qrt_gemm_finish_row_neon(patch, row, stored[row]);
}

#endif

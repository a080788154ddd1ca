/* The NEON gemm, exact for any weights: both operands are widened to int16 for smlal.
 * Registers: 4 rows by one panel of sums (16), 4 of weights, 2 of them widened, and 4 of inputs. */
#include "kernels/gemm/neon_epilogue.h"

enum { MAX_ROWS = 4 };

/* clamp_float. fmax and fmin would order the two zeros, which it does not. */
ALWAYS_INLINE float32x4_t clamp_panel_floats(float32x4_t t, struct clamp clamp) {
    float32x4_t low = vdupq_n_f32(clamp.low), high = vdupq_n_f32(clamp.high);
    t = vbslq_f32(vcgtq_f32(low, t), low, t);
    return vbslq_f32(vcltq_f32(high, t), high, t);
}

void qrt_gemm_finish_row_neon(const struct gemm_patch *patch, int64_t row, const int32_t *sums) {
    const struct gemm *gemm = patch->gemm;
    const struct gemm_block *block = patch->block;
    const struct channel_block *constants = gemm_patch_constants(patch);
    int64_t index = patch->index + row;
    float32x4_t t[PANEL_VECTORS];
    UNROLL
    for (int i = 0; i < PANEL_VECTORS; i++) {
        uint32x4_t sum = vreinterpretq_u32_s32(vld1q_s32(sums + 4 * i));
        if (block->row_terms)
            sum = vmlsq_n_u32(
                sum, vreinterpretq_u32_s32(vld1q_s32(gemm->column_terms + patch->column + 4 * i)),
                (uint32_t)block->row_terms[index]);
        t[i] = vcvtq_f32_s32(vreinterpretq_s32_u32(sum));
        if (block->row_scales)
            t[i] = vmulq_n_f32(t[i], block->row_scales[index]);
    }
    scale_panel(t, constants);
    for (int i = 0; gemm->float_residual && i < PANEL_VECTORS; i++)
        t[i] += vld1q_f32((const float *)patch->addresses.residuals[index] + patch->column + 4 * i);
    if (gemm->residual && !gemm->float_residual)
        add_residual_panel(t, patch->addresses.residuals[index] + patch->column, constants);

    uint8_t *output = patch->addresses.outputs[index];
    if (gemm->float_output) {
        UNROLL
        for (int i = 0; i < PANEL_VECTORS; i++)
            t[i] = clamp_panel_floats(t[i], gemm->clamp);
        memcpy((float *)output + patch->column, t, (size_t)patch->columns * sizeof(float));
    } else {
        uint8x16_t bytes = round_panel(t, gemm->clamp);
        memcpy(output + patch->column, &bytes, (size_t)patch->columns);
    }
}

/* One weight of each column, times input `lane` of each row. A lane must be a literal. */
#define ADD_LANE(lane)                                                                             \
    ALWAYS_INLINE void add_lane_##lane(int rows, const int16x4_t *inputs, int8x16_t weights,       \
                                       int32x4_t sums[][PANEL_VECTORS]) {                          \
        int16x8_t low = vmovl_s8(vget_low_s8(weights)), high = vmovl_high_s8(weights);             \
        UNROLL                                                                                     \
        for (int row = 0; row < rows; row++) {                                                     \
            sums[row][0] = vmlal_lane_s16(sums[row][0], vget_low_s16(low), inputs[row], lane);     \
            sums[row][1] = vmlal_high_lane_s16(sums[row][1], low, inputs[row], lane);              \
            sums[row][2] = vmlal_lane_s16(sums[row][2], vget_low_s16(high), inputs[row], lane);    \
            sums[row][3] = vmlal_high_lane_s16(sums[row][3], high, inputs[row], lane);             \
        }                                                                                          \
    }
ADD_LANE(0)
ADD_LANE(1)
ADD_LANE(2)
ADD_LANE(3)

/* ld4 deals a quad's weights out by k. */
ALWAYS_INLINE void add_quad(int rows, const uint8_t *const *inputs, int64_t k,
                            const int8_t *weights, int32x4_t sums[][PANEL_VECTORS]) {
    int8x16x4_t by_k = vld4q_s8(weights);
    int16x4_t quads[MAX_ROWS];
    UNROLL
    for (int row = 0; row < rows; row++)
        quads[row] = vget_low_s16(vreinterpretq_s16_u16(vmovl_u8(vld1_u8(inputs[row] + k))));
    add_lane_0(rows, quads, by_k.val[0], sums);
    add_lane_1(rows, quads, by_k.val[1], sums);
    add_lane_2(rows, quads, by_k.val[2], sums);
    add_lane_3(rows, quads, by_k.val[3], sums);
}

ALWAYS_INLINE void compute_tile(struct tile_size size, const struct register_tile *tile) {
    const struct gemm_patch *patch = &tile->patch;
    const uint8_t *inputs[MAX_ROWS];
    int32x4_t sums[MAX_ROWS][PANEL_VECTORS];
    UNROLL
    for (int row = 0; row < size.rows; row++) {
        inputs[row] = patch->addresses.inputs[patch->index + row];
        UNROLL
        for (int i = 0; i < PANEL_VECTORS; i++)
            sums[row][i] = vld1q_s32(gemm_patch_constants(patch)->initial + 4 * i);
    }
    const int8_t *weights = tile->weights;
    uintptr_t ahead = tile->ahead;
    struct tap_cursor tap = {0};
    do {
        int64_t k = tap.offset, end = k + patch->gemm->shape.depth;
        do {
            add_quad(size.rows, inputs, k, weights, sums);
            gemm_prefetch_far(ahead);
            ahead += tile->ahead_step;
            weights += GEMM_QUAD_BYTES;
            k += 4;
        } while (k < end);
        next_tap(patch->gemm, &tap);
    } while (weights != tile->weights + tile->panel_bytes);
    finish_tile(size.rows, patch, sums);
}

#define TILES(X) X(4, 1) X(3, 1) X(1, 1)
TILES(TILE_FUNCTION)

static void run(const struct gemm *gemm, const struct gemm_block *block, void *scratch) {
    static const struct tile_variant variants[] = {TILES(TILE_VARIANT)};
    static const struct tile_set set = {.variants = variants, .count = COUNT_OF(variants)};
    qrt_gemm_run_tiles(&set, gemm, block, scratch);
}

const struct gemm_kernels qrt_gemm_neon = {
    .name = "gemm_neon",
    .tile_rows = MAX_ROWS,
    .tile_columns = CHANNEL_BLOCK,
    .macs_per_cycle = {6, 6, 6, 6},
    .scratch_bytes = qrt_gemm_address_bytes,
    .run = run,
    .honours_bound = qrt_gemm_honours_bound,
};

/* tbl looks up 64 entries, and tbx leaves a byte alone whose index is out of range. */
#include "kernels/lookup/lookup.h"

#include <arm_neon.h>

ALWAYS_INLINE uint8x16_t look_up_16(const uint8x16x4_t *quarters, uint8x16_t x) {
    uint8x16_t found = vqtbl4q_u8(quarters[0], x);
    UNROLL
    for (int q = 1; q < 4; q++)
        found = vqtbx4q_u8(found, quarters[q], veorq_u8(x, vdupq_n_u8((uint8_t)(64 * q))));
    return found;
}

static void look_up(const struct lookup_block *block) {
    const struct lookup_block b = *block;
    uint8x16x4_t quarters[4];
    UNROLL
    for (int q = 0; q < 4; q++)
        quarters[q] = vld1q_u8_x4(b.table + 64 * q);

    const int64_t whole = b.width & -16;
    for (int64_t y = 0; y < b.rows; y++) {
        const uint8_t *input = b.input + y * b.input_stride;
        uint8_t *output = b.output + y * b.output_stride;
        for (int64_t x = 0; x < whole; x += 16)
            vst1q_u8(output + x, look_up_16(quarters, vld1q_u8(input + x)));
        if (b.width & 8) {
            uint8x8_t half = vld1_u8(input + whole);
            vst1_u8(output + whole, vget_low_u8(look_up_16(quarters, vcombine_u8(half, half))));
        }
    }
    if (b.width & 7)
        qrt_lookup_columns(&b, b.width & -8);
}

const struct lookup_kernels qrt_lookup_neon = {.run = look_up};

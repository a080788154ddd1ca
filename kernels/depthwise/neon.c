/* Rows are widened to int16 once, and go one by one through smlal. */
#include "kernels/vector/neon.h"

enum { LANE_ROWS = 1, SIGNED_INPUTS = false };
typedef int16x4_t operand;

#include "kernels/depthwise/floats.h"
#include "kernels/depthwise/neon.h"

ALWAYS_INLINE void interleave(const block_bytes rows[LANE_ROWS], bool weights, operand to[PARTS]) {
    int8x16_t as_signed = vreinterpretq_s8_u8(rows[0]);
    vst1q_s16((int16_t *)to, weights ? vmovl_s8(vget_low_s8(as_signed))
                                     : vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(rows[0]))));
    vst1q_s16((int16_t *)(to + 2),
              weights ? vmovl_high_s8(as_signed) : vreinterpretq_s16_u16(vmovl_high_u8(rows[0])));
}

ALWAYS_INLINE int_vector multiply_add(int_vector sums, operand inputs, operand weights) {
    return vmlal_s16(sums, inputs, weights);
}

const struct depthwise_kernels qrt_depthwise_neon = {convolve_bytes, convolve_floats,
                                                     scratch_bytes};

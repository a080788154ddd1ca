/* Rows meet in fours, as signed bytes, in sdot. */
#include "kernels/vector/neon.h"

enum { LANE_ROWS = 4, SIGNED_INPUTS = true };
typedef int8x16_t operand;

#include "kernels/depthwise/floats.h"
#include "kernels/depthwise/neon.h"

ALWAYS_INLINE void interleave(const block_bytes rows[LANE_ROWS], bool weights, operand to[PARTS]) {
    uint8x16x2_t even = vzipq_u8(rows[0], rows[2]), odd = vzipq_u8(rows[1], rows[3]);
    UNROLL
    for (int half = 0; half < 2; half++) {
        uint8x16x2_t quads = vzipq_u8(even.val[half], odd.val[half]);
        UNROLL
        for (int i = 0; i < 2; i++)
            to[2 * half + i] =
                vreinterpretq_s8_u8(veorq_u8(quads.val[i], vdupq_n_u8(weights ? 0 : 128)));
    }
}

ALWAYS_INLINE int_vector multiply_add(int_vector sums, operand inputs, operand weights) {
    return vdotq_s32(sums, inputs, weights);
}

const struct depthwise_kernels qrt_depthwise_dotprod = {convolve_bytes, convolve_floats,
                                                        scratch_bytes};

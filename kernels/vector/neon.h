/* Integer vectors on NEON. */
#ifndef QRT_KERNELS_VECTOR_NEON_H
#define QRT_KERNELS_VECTOR_NEON_H

#include "kernels/lanes/neon.h"

#include "kernels/vector/vector.h"

ALWAYS_INLINE void vector_store_first(void *to, byte_vector value, int64_t count) {
    if (count >= VECTOR_BYTES) {
        vector_store(to, value);
        return;
    }
    uint8_t *next = to;
    UNROLL
    for (int size = 8; size > 0; size /= 2) {
        if (count & size) {
            uint64x2_t halves = vreinterpretq_u64_u8(value);
            memcpy(next, &value, (size_t)size);
            halves = size == 8 ? vdupq_laneq_u64(halves, 1) : halves >> (8 * size % 64);
            value = vreinterpretq_u8_u64(halves);
            next += size;
        }
    }
}

ALWAYS_INLINE byte_vector vector_max_bytes(byte_vector a, byte_vector b) {
    return vmaxq_u8(a, b);
}

ALWAYS_INLINE byte_vector vector_min_bytes(byte_vector a, byte_vector b) {
    return vminq_u8(a, b);
}

ALWAYS_INLINE int_vector vector_round(floats value) {
    return vcvtnq_s32_f32(value);
}

ALWAYS_INLINE word_vector vector_multiply_q15(word_vector a, word_vector b) {
    return vqrdmulhq_s16(a, b);
}

ALWAYS_INLINE word_vector vector_widen(const uint8_t *from) {
    return vreinterpretq_s16_u16(vmovl_u8(vld1_u8(from)));
}

ALWAYS_INLINE byte_vector vector_narrow(word_vector first, word_vector second) {
    return vqmovun_high_s16(vqmovun_s16(first), second);
}

ALWAYS_INLINE byte_vector vector_narrow_ints(const int_vector ints[4]) {
    return vector_narrow(vqmovn_high_s32(vqmovn_s32(ints[0]), ints[1]),
                         vqmovn_high_s32(vqmovn_s32(ints[2]), ints[3]));
}

ALWAYS_INLINE int_vector vector_split(word_vector values, int half) {
    return half ? vshll_high_n_s16(values, 16) : vshll_n_s16(vget_low_s16(values), 16);
}

ALWAYS_INLINE word_vector vector_join(int_vector half_0, int_vector half_1) {
    return vqmovn_high_s32(vqmovn_s32(half_0), half_1);
}

#endif

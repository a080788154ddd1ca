/* Four float lanes, in NEON. */
#ifndef QRT_KERNELS_LANES_NEON_H
#define QRT_KERNELS_LANES_NEON_H

#include <arm_neon.h>
#include <string.h>

enum { LANES = 4 };
typedef float32x4_t floats;
typedef uint32x4_t words;

#include "kernels/lanes/lanes.h"

ALWAYS_INLINE floats splat(float value) {
    return vdupq_n_f32(value);
}

ALWAYS_INLINE floats fused(floats a, floats b, floats c) {
    return vfmaq_f32(c, a, b);
}

ALWAYS_INLINE floats square_root(floats x) {
    return vsqrtq_f32(x);
}

/* fmax and fmin treat NaNs and the two zeros in ways of their own. */
ALWAYS_INLINE floats larger(floats a, floats b) {
    return if_less(b, a, a, b);
}

ALWAYS_INLINE floats smaller(floats a, floats b) {
    return if_less(a, b, a, b);
}

ALWAYS_INLINE floats if_less(floats a, floats b, floats then, floats otherwise) {
    return vbslq_f32(vcltq_f32(a, b), then, otherwise);
}

ALWAYS_INLINE floats if_number(floats a, floats then, floats otherwise) {
    return vbslq_f32(vceqq_f32(a, a), then, otherwise);
}

ALWAYS_INLINE floats exchange_lanes(floats x, int distance) {
    return distance == 2 ? vextq_f32(x, x, 2) : vrev64q_f32(x);
}

ALWAYS_INLINE floats load_floats(const float *from, int64_t count) {
    if (count == LANES)
        return vld1q_f32(from);
    return (floats){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

ALWAYS_INLINE floats load_bytes(const uint8_t *from, int64_t count) {
    static const uint8_t widen[] = {0, 16, 16, 16, 1, 16, 16, 16, 2, 16, 16, 16, 3, 16, 16, 16};
    uint32_t bytes;
    if (count == LANES)
        memcpy(&bytes, from, sizeof bytes);
    else
        bytes = (uint32_t)load_few_bytes(from, count);
    uint8x16_t wide = vqtbl1q_u8(vreinterpretq_u8_u32(vdupq_n_u32(bytes)), vld1q_u8(widen));
    return vcvtq_f32_u32(vreinterpretq_u32_u8(wide));
}

ALWAYS_INLINE void store_floats(float *to, floats value, int64_t count) {
    if (count == LANES)
        vst1q_f32(to, value);
    else
        for (int64_t i = 0; i < count; i++)
            to[i] = value[i];
}

/* The conversion and the narrowing both saturate, and a NaN converts to 0. */
ALWAYS_INLINE uint8x16_t round_batch(const floats *batch, struct clamp clamp) {
    uint16x8_t first =
        vqmovn_high_u32(vqmovn_u32(vcvtnq_u32_f32(batch[0])), vcvtnq_u32_f32(batch[1]));
    uint16x8_t second =
        vqmovn_high_u32(vqmovn_u32(vcvtnq_u32_f32(batch[2])), vcvtnq_u32_f32(batch[3]));
    uint8x16_t bytes =
        vmaxq_u8(vqmovn_high_u16(vqmovn_u16(first), second), vdupq_n_u8((uint8_t)clamp.low));
    return vminq_u8(bytes, vdupq_n_u8((uint8_t)clamp.high));
}

ALWAYS_INLINE void store_bytes(uint8_t *to, floats value, int64_t count, struct clamp clamp) {
    uint8x16_t bytes = round_batch((const floats[]){value, value, value, value}, clamp);
    for (int64_t i = 0; i < count; i++)
        to[i] = bytes[i];
}

ALWAYS_INLINE void store_byte_batch(uint8_t *to, const floats *batch, struct clamp clamp) {
    vst1q_u8(to, round_batch(batch, clamp));
}

#endif

/* One float lane, in portable C. */
#ifndef QRT_KERNELS_LANES_SCALAR_H
#define QRT_KERNELS_LANES_SCALAR_H

#include <stdint.h>

enum { LANES = 1 };
typedef float floats;
typedef uint32_t words;

#include "kernels/lanes/lanes.h"

ALWAYS_INLINE floats splat(float value) {
    return value;
}

ALWAYS_INLINE floats fused(floats a, floats b, floats c) {
    return fmaf(a, b, c);
}

ALWAYS_INLINE floats square_root(floats x) {
    return sqrtf(x);
}

ALWAYS_INLINE floats larger(floats a, floats b) {
    return a > b ? a : b;
}

ALWAYS_INLINE floats smaller(floats a, floats b) {
    return a < b ? a : b;
}

ALWAYS_INLINE floats if_less(floats a, floats b, floats then, floats otherwise) {
    return a < b ? then : otherwise;
}

ALWAYS_INLINE floats if_number(floats a, floats then, floats otherwise) {
    return isnan(a) ? otherwise : then;
}

ALWAYS_INLINE floats exchange_lanes(floats x, int distance) {
    (void)distance;
    return x;
}

ALWAYS_INLINE floats load_floats(const float *from, int64_t count) {
    (void)count;
    return *from;
}

ALWAYS_INLINE floats load_bytes(const uint8_t *from, int64_t count) {
    (void)count;
    return *from;
}

ALWAYS_INLINE void store_floats(float *to, floats value, int64_t count) {
    (void)count;
    *to = value;
}

ALWAYS_INLINE void store_bytes(uint8_t *to, floats value, int64_t count, struct clamp clamp) {
    (void)count;
    *to = round_to_u8(value, clamp);
}

ALWAYS_INLINE void store_byte_batch(uint8_t *to, const floats *batch, struct clamp clamp) {
    for (int i = 0; i < BATCH; i++)
        to[i] = round_to_u8(batch[i], clamp);
}

#endif

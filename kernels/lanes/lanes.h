/* Float lanes: the few operations in which elementwise and float kernels are written once.
 *
 * Each ISA's header in this folder defines LANES, the types `floats` and `words` (uint32_t), on
 * which C's operators work, and the functions below. A path's file includes its own header and then
 * a family's body.h. Lanes mix only as in across.h, so every path rounds alike. */
#ifndef QRT_KERNELS_LANES_LANES_H
#define QRT_KERNELS_LANES_LANES_H

#include "kernels/requantize.h"

enum { BATCH_VECTORS = 4, BATCH = BATCH_VECTORS * LANES };

/* Runs one stage of a long formula on several vectors. Taken vector by vector, the formula would
 * fill the scheduler with operations that wait for one another. */
#define EACH(vectors) UNROLL for (int v = 0; v < (vectors); v++)

ALWAYS_INLINE floats splat(float value);
ALWAYS_INLINE floats fused(floats a, floats b, floats c); /* a * b + c, rounded once. */
ALWAYS_INLINE floats square_root(floats x);

/* A comparison with a NaN is false, so these give their last argument. */
ALWAYS_INLINE floats larger(floats a, floats b);  /* a > b ? a : b */
ALWAYS_INLINE floats smaller(floats a, floats b); /* a < b ? a : b */
ALWAYS_INLINE floats if_less(floats a, floats b, floats then, floats otherwise);
ALWAYS_INLINE floats if_number(floats a, floats then, floats otherwise);

/* Lane i takes lane i ^ distance, for a power of two below LANES. */
ALWAYS_INLINE floats exchange_lanes(floats x, int distance);

/* These touch `count` elements, 1..LANES, and no others. Bytes are rounded as by round_to_u8. */
ALWAYS_INLINE floats load_floats(const float *from, int64_t count);
ALWAYS_INLINE floats load_bytes(const uint8_t *from, int64_t count);
ALWAYS_INLINE void store_floats(float *to, floats value, int64_t count);
ALWAYS_INLINE void store_bytes(uint8_t *to, floats value, int64_t count, struct clamp clamp);
ALWAYS_INLINE void store_byte_batch(uint8_t *to, const floats *batch, struct clamp clamp);

/* Up to 8 bytes, for the paths that have no byte masks. */
ALWAYS_INLINE uint64_t load_few_bytes(const uint8_t *from, int64_t count) {
    uint64_t bytes = 0;
    while (count--)
        bytes = bytes << 8 | from[count];
    return bytes;
}

/* Asks for a batch of floats that lies `ahead` bytes on, which may be outside any object. */
ALWAYS_INLINE void prefetch_batch(const float *here, int64_t ahead) {
    for (int byte = 0; byte < BATCH * (int)sizeof(float) && LANES > 1; byte += CACHE_LINE)
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        __builtin_prefetch((const void *)((uintptr_t)here + (uintptr_t)(ahead + byte)));
}

union lane_bits {
    floats as_floats;
    words as_words;
};

ALWAYS_INLINE words bits_of(floats value) {
    return (union lane_bits){.as_floats = value}.as_words;
}

ALWAYS_INLINE floats floats_of(words bits) {
    return (union lane_bits){.as_words = bits}.as_floats;
}

/* The sign and payload of a NaN depend on the CPU and on the order of operands that the compiler
 * chose, so every NaN is stored as the same one. */
ALWAYS_INLINE floats settle_nan(floats t) {
    return if_number(t, t, splat(NAN));
}

/* What an f32 output holds for `t`. */
ALWAYS_INLINE floats finish_floats(floats t, struct clamp clamp) {
    return settle_nan(smaller(splat(clamp.high), larger(splat(clamp.low), t)));
}

#endif

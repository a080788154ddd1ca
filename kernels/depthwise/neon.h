/* What the Arm depthwise kernels share. Each part holds four channels, in order. */
#ifndef QRT_KERNELS_DEPTHWISE_NEON_H
#define QRT_KERNELS_DEPTHWISE_NEON_H

#include "kernels/depthwise/staged.h"

ALWAYS_INLINE int_vector arrange(const void *values, int part) {
    return (int_vector)vector_load((const int32_t *)values + part * LANES);
}

ALWAYS_INLINE block_bytes shuffle_block(block_bytes bytes, block_bytes indices) {
    return vqtbl1q_u8(bytes, indices);
}

ALWAYS_INLINE void store_pixels(int_vector results[][PARTS], int pixels, struct byte_range range,
                                uint8_t *to, int64_t stride) {
    UNROLL
    for (int pixel = 0; pixel < pixels; pixel++) {
        const int_vector *parts = results[pixel];
        byte_vector bytes =
            vector_narrow(vector_join(parts[0], parts[1]), vector_join(parts[2], parts[3]));
        vector_store(to + pixel * stride, clamp_bytes(bytes, range));
    }
}

#endif

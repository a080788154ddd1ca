/* Integer vectors in portable C, lane by lane. */
#ifndef QRT_KERNELS_VECTOR_SCALAR_H
#define QRT_KERNELS_VECTOR_SCALAR_H

#include "kernels/lanes/scalar.h"

#include "kernels/vector/vector.h"

ALWAYS_INLINE void vector_store_first(void *to, byte_vector value, int64_t count) {
    if (count >= VECTOR_BYTES)
        vector_store(to, value);
    else
        memcpy(to, &value, (size_t)count);
}

ALWAYS_INLINE byte_vector vector_max_bytes(byte_vector a, byte_vector b) {
    return b ^ ((a ^ b) & (byte_vector)(a > b));
}

ALWAYS_INLINE byte_vector vector_min_bytes(byte_vector a, byte_vector b) {
    return b ^ ((a ^ b) & (byte_vector)(a < b));
}

ALWAYS_INLINE int_vector vector_round(floats value) {
    return (int_vector){(int32_t)lrintf(value)};
}

ALWAYS_INLINE word_vector vector_multiply_q15(word_vector a, word_vector b) {
    for (int lane = 0; lane < VECTOR_WORDS; lane++)
        a[lane] = (int16_t)((a[lane] * b[lane] + (1 << 14)) >> 15);
    return a;
}

ALWAYS_INLINE word_vector vector_widen(const uint8_t *from) {
    word_vector values = {0};
    for (int lane = 0; lane < VECTOR_WORDS; lane++)
        values[lane] = from[lane];
    return values;
}

ALWAYS_INLINE int64_t saturate(int64_t value, int64_t low, int64_t high) {
    return min_i64(max_i64(value, low), high);
}

ALWAYS_INLINE byte_vector vector_narrow(word_vector first, word_vector second) {
    byte_vector bytes = {0};
    for (int lane = 0; lane < VECTOR_BYTES; lane++) {
        int16_t word = (lane < VECTOR_WORDS ? first : second)[lane % VECTOR_WORDS];
        bytes[lane] = (uint8_t)saturate(word, 0, UINT8_MAX);
    }
    return bytes;
}

ALWAYS_INLINE byte_vector vector_narrow_ints(const int_vector ints[4]) {
    return (byte_vector){(uint8_t)ints[0][0], (uint8_t)ints[1][0], (uint8_t)ints[2][0],
                         (uint8_t)ints[3][0]};
}

ALWAYS_INLINE int_vector vector_split(word_vector values, int half) {
    return (int_vector){values[half] * (1 << 16)};
}

ALWAYS_INLINE word_vector vector_join(int_vector half_0, int_vector half_1) {
    return (word_vector){(int16_t)saturate(half_0[0], INT16_MIN, INT16_MAX),
                         (int16_t)saturate(half_1[0], INT16_MIN, INT16_MAX)};
}

#endif

/* The vector vocabulary in portable C, lane by lane. */
#ifndef QRT_KERNELS_VECTOR_SCALAR_H
#define QRT_KERNELS_VECTOR_SCALAR_H

#define VECTOR_BYTES 16
#include "kernels/vector/vector.h"

ALWAYS_INLINE void vector_store_first(void *to, byte_vector value, int64_t count) {
    if (count >= VECTOR_BYTES)
        vector_store(to, value);
    else
        memcpy(to, &value, (size_t)count);
}

ALWAYS_INLINE byte_vector vector_select(byte_vector mask, byte_vector chosen, byte_vector other) {
    return (chosen & mask) | (other & ~mask);
}

ALWAYS_INLINE byte_vector vector_max_bytes(byte_vector a, byte_vector b) {
    return vector_select((byte_vector)(a > b), a, b);
}

ALWAYS_INLINE byte_vector vector_min_bytes(byte_vector a, byte_vector b) {
    return vector_select((byte_vector)(a < b), a, b);
}

ALWAYS_INLINE float_vector vector_max(float_vector a, float_vector b) {
    return (float_vector)vector_select((byte_vector)(a > b), (byte_vector)a, (byte_vector)b);
}

ALWAYS_INLINE float_vector vector_min(float_vector a, float_vector b) {
    return (float_vector)vector_select((byte_vector)(a < b), (byte_vector)a, (byte_vector)b);
}

ALWAYS_INLINE float_vector vector_fma(float_vector a, float_vector b, float_vector addend) {
    for (int lane = 0; lane < VECTOR_FLOATS; lane++)
        addend[lane] = fmaf(a[lane], b[lane], addend[lane]);
    return addend;
}

ALWAYS_INLINE int_vector vector_round(float_vector value) {
    int_vector rounded = {0};
    for (int lane = 0; lane < VECTOR_FLOATS; lane++)
        rounded[lane] = (int32_t)lrintf(value[lane]);
    return rounded;
}

ALWAYS_INLINE word_vector vector_multiply_q15(word_vector a, word_vector b) {
    for (int lane = 0; lane < VECTOR_WORDS; lane++)
        a[lane] = (int16_t)((a[lane] * b[lane] + (1 << 14)) >> 15);
    return a;
}

ALWAYS_INLINE word_vector vector_widen(const uint8_t *from) {
    word_vector words = {0};
    for (int lane = 0; lane < VECTOR_WORDS; lane++)
        words[lane] = from[lane];
    return words;
}

ALWAYS_INLINE byte_vector vector_narrow(word_vector first, word_vector second) {
    byte_vector bytes = {0};
    for (int lane = 0; lane < VECTOR_BYTES; lane++) {
        int16_t word = (lane < VECTOR_WORDS ? first : second)[lane % VECTOR_WORDS];
        bytes[lane] = (uint8_t)min_i64(max_i64(word, 0), UINT8_MAX);
    }
    return bytes;
}

ALWAYS_INLINE int_vector vector_split(word_vector words, int half) {
    int_vector ints = {0};
    for (int lane = 0; lane < VECTOR_FLOATS; lane++)
        ints[lane] = words[half * VECTOR_FLOATS + lane] * (1 << 16);
    return ints;
}

ALWAYS_INLINE word_vector vector_join(int_vector half_0, int_vector half_1) {
    word_vector words = {0};
    for (int lane = 0; lane < VECTOR_WORDS; lane++) {
        int32_t value = (lane < VECTOR_FLOATS ? half_0 : half_1)[lane % VECTOR_FLOATS];
        words[lane] = (int16_t)min_i64(max_i64(value, INT16_MIN), INT16_MAX);
    }
    return words;
}

#endif

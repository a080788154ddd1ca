/* One vocabulary of vector operations, so that one kernel body serves every ISA.
 *
 * A kernel file includes its ISA's header from this folder, which sets VECTOR_BYTES and defines
 * what is declared here, and then the body. Plain arithmetic uses the compiler's operators. */
#ifndef QRT_KERNELS_VECTOR_VECTOR_H
#define QRT_KERNELS_VECTOR_VECTOR_H

#include "kernels/requantize.h"

#include <string.h>

enum { VECTOR_WORDS = VECTOR_BYTES / 2, VECTOR_FLOATS = VECTOR_BYTES / 4 };

typedef uint8_t byte_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t word_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t unsigned_word_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t int_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef float float_vector __attribute__((vector_size(VECTOR_BYTES)));

/* Stores the first `count` bytes, or all of them if it is more, and no others. */
ALWAYS_INLINE void vector_store_first(void *to, byte_vector value, int64_t count);

ALWAYS_INLINE byte_vector vector_max_bytes(byte_vector a, byte_vector b);
ALWAYS_INLINE byte_vector vector_min_bytes(byte_vector a, byte_vector b);

/* a > b ? a : b, and a < b ? a : b. So a NaN on either side, or two zeros, give b. */
ALWAYS_INLINE float_vector vector_max(float_vector a, float_vector b);
ALWAYS_INLINE float_vector vector_min(float_vector a, float_vector b);

ALWAYS_INLINE float_vector vector_fma(float_vector a, float_vector b, float_vector addend);

/* To nearest even. The result must fit. */
ALWAYS_INLINE int_vector vector_round(float_vector value);

/* (a * b + 2^14) >> 15, where b is not negative. */
ALWAYS_INLINE word_vector vector_multiply_q15(word_vector a, word_vector b);

/* Reads VECTOR_WORDS bytes; and saturates two such vectors back to bytes, in order. */
ALWAYS_INLINE word_vector vector_widen(const uint8_t *from);
ALWAYS_INLINE byte_vector vector_narrow(word_vector first, word_vector second);

/* Half 0 or 1 of the words, each times 2^16, in an order of the ISA's choice; and two such halves
 * saturated to words, back in their places. */
ALWAYS_INLINE int_vector vector_split(word_vector words, int half);
ALWAYS_INLINE word_vector vector_join(int_vector half_0, int_vector half_1);

ALWAYS_INLINE byte_vector vector_load(const void *from) {
    byte_vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

ALWAYS_INLINE void vector_store(void *to, byte_vector value) {
    memcpy(to, &value, sizeof value);
}

ALWAYS_INLINE float_vector vector_load_floats(const float *from) {
    return (float_vector)vector_load(from);
}

ALWAYS_INLINE void vector_store_floats(float *to, float_vector value, int64_t count) {
    vector_store_first(to, (byte_vector)value, count * (int64_t)sizeof *to);
}

/* Subtracting zero keeps the sign of a zero, which adding it would not. */
ALWAYS_INLINE float_vector vector_of_float(float value) {
    return value - (float_vector){0};
}

ALWAYS_INLINE word_vector vector_of_word(int16_t value) {
    return value + (word_vector){0};
}

ALWAYS_INLINE float_vector vector_to_floats(int_vector value) {
    return __builtin_convertvector(value, float_vector);
}

ALWAYS_INLINE float_vector vector_settle(float_vector t) {
    int_vector number = t == t;
    return (float_vector)(((int_vector)t & number) | ((int_vector)vector_of_float(NAN) & ~number));
}

/* clamp_float, on every lane. */
ALWAYS_INLINE float_vector vector_clamp(float_vector t, struct clamp clamp) {
    return vector_settle(
        vector_min(vector_of_float(clamp.high), vector_max(vector_of_float(clamp.low), t)));
}

#endif

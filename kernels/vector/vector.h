/* Integer vectors, as wide as the floats of kernels/lanes, so that one body serves every path.
 *
 * Each other header of this folder adds the functions below to its path's lanes. A path's file
 * includes its own header and then a family's body. C's operators do the plain arithmetic. */
#ifndef QRT_KERNELS_VECTOR_VECTOR_H
#define QRT_KERNELS_VECTOR_VECTOR_H

#include "kernels/lanes/lanes.h"

#include <string.h>

enum { VECTOR_BYTES = 4 * LANES, VECTOR_WORDS = 2 * LANES };

typedef uint8_t byte_vector __attribute__((vector_size(sizeof(floats))));
typedef int16_t word_vector __attribute__((vector_size(sizeof(floats))));
typedef uint16_t unsigned_word_vector __attribute__((vector_size(sizeof(floats))));
typedef int32_t int_vector __attribute__((vector_size(sizeof(floats))));

/* Stores the first `count` bytes, or all of them if it is more, and no others. */
ALWAYS_INLINE void vector_store_first(void *to, byte_vector value, int64_t count);

ALWAYS_INLINE byte_vector vector_max_bytes(byte_vector a, byte_vector b);
ALWAYS_INLINE byte_vector vector_min_bytes(byte_vector a, byte_vector b);

/* To nearest even. The result must fit. */
ALWAYS_INLINE int_vector vector_round(floats value);

/* (a * b + 2^14) >> 15, where b is not negative. */
ALWAYS_INLINE word_vector vector_multiply_q15(word_vector a, word_vector b);

/* Reads VECTOR_WORDS bytes; and saturates two such vectors back to bytes, in order. */
ALWAYS_INLINE word_vector vector_widen(const uint8_t *from);
ALWAYS_INLINE byte_vector vector_narrow(word_vector first, word_vector second);

/* Four vectors of numbers in 0..255 as bytes, in order. */
ALWAYS_INLINE byte_vector vector_narrow_ints(const int_vector ints[4]);

/* Half 0 or 1 of the words, each times 2^16, in an order of the ISA's choice; and two such halves
 * saturated to words, back in their places. */
ALWAYS_INLINE int_vector vector_split(word_vector values, int half);
ALWAYS_INLINE word_vector vector_join(int_vector half_0, int_vector half_1);

ALWAYS_INLINE byte_vector vector_load(const void *from) {
    byte_vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

ALWAYS_INLINE void vector_store(void *to, byte_vector value) {
    memcpy(to, &value, sizeof value);
}

ALWAYS_INLINE word_vector vector_of_word(int16_t value) {
    return value + (word_vector){0};
}

union vector_bits {
    floats as_floats;
    byte_vector as_bytes;
};

ALWAYS_INLINE byte_vector vector_bits_of(floats value) {
    return (union vector_bits){.as_floats = value}.as_bytes;
}

ALWAYS_INLINE floats vector_to_floats(int_vector value) {
    typedef float converted __attribute__((vector_size(sizeof(floats))));
    return (union vector_bits){.as_bytes = (byte_vector) __builtin_convertvector(value, converted)}
        .as_floats;
}

/* A whole vector, which may reach into an input's slack. */
ALWAYS_INLINE floats vector_load_floats(const void *from) {
    return load_floats(from, LANES);
}

#endif

/* The ways in which model files store numbers, and reading those as the graph's types. */
#ifndef QRT_IMPORTERS_COMMON_ELEMENTS_H
#define QRT_IMPORTERS_COMMON_ELEMENTS_H

#include "qrt/qrt.h"

enum encoding { AS_UNSIGNED, AS_SIGNED, AS_IEEE, AS_BFLOAT };

/* Little-endian. Of two 4-bit elements in a byte, the low one comes first. */
struct element_type {
    qrt_type type; /* What it becomes, or 0 if nothing. Every float becomes f32. */
    int bits;
    enum encoding encoding;
};

/* Reads element number `index` of `from` into number `place` of `to`. A u64 that no i64 holds
 * becomes the largest one. */
void qrt_decode_element(const struct element_type *element, const uint8_t *from, int64_t index,
                        void *to, int64_t place);

/* The value of an IEEE binary16, which a float holds exactly. */
float qrt_half_to_float(uint64_t bits);

#endif

#include "importers/common/elements.h"

#include "runtime/tensor.h"

#include <math.h>
#include <string.h>

float qrt_half_to_float(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31);
    float fraction = (float)(bits & 1023);
    float size = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
    if (exponent == 31)
        size = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 ? -size : size;
}

static uint64_t load_bits(int width, const uint8_t *from, int64_t index) {
    if (width == 4)
        return (uint64_t)(from[index / 2] >> index % 2 * 4 & 15);
    uint64_t bits = 0;
    memcpy(&bits, from + index * (width / 8), (size_t)width / 8);
    return bits;
}

static float real_of(const struct element_type *element, uint64_t bits) {
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } stored = {element->encoding == AS_BFLOAT ? bits << 16 : bits};
    if (element->encoding == AS_IEEE && element->bits == 16)
        return qrt_half_to_float(bits);
    return element->bits == 64 ? (float)stored.wide : stored.narrow;
}

static int64_t integer_of(const struct element_type *element, uint64_t bits) {
    uint64_t sign = UINT64_C(1) << (element->bits - 1);
    if (element->encoding == AS_SIGNED)
        return (int64_t)((bits ^ sign) - sign);
    return bits > INT64_MAX ? INT64_MAX : (int64_t)bits;
}

void qrt_decode_element(const struct element_type *element, const uint8_t *from, int64_t index,
                        void *to, int64_t place) {
    uint64_t bits = load_bits(element->bits, from, index);
    if (element->type == QRT_F32)
        ((float *)to)[place] = real_of(element, bits);
    else
        qrt_store_integer(element->type, to, place, integer_of(element, bits));
}

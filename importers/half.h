#ifndef QRT_IMPORTERS_HALF_H
#define QRT_IMPORTERS_HALF_H

#include <math.h>
#include <stdint.h>

/* The value of an IEEE binary16, which a float holds exactly. */
static inline float half_to_float(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31);
    float fraction = (float)(bits & 1023);
    float size = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
    if (exponent == 31)
        size = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 ? -size : size;
}

#endif

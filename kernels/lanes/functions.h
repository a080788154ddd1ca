/* exp, tanh and erf on float lanes, each within 2 units in the last place. The polynomials are
 * minimax fits on the stated ranges. A NaN gives a NaN, and an infinity gives the limit. */
#ifndef QRT_KERNELS_LANES_FUNCTIONS_H
#define QRT_KERNELS_LANES_FUNCTIONS_H

#include "kernels/lanes/lanes.h"
#include "kernels/soft_ramp.h"

/* The highest power comes first. */
ALWAYS_INLINE floats polynomial(floats x, const float *coefficients, size_t count) {
    floats sum = splat(coefficients[0]);
    UNROLL
    for (size_t i = 1; i < count; i++)
        sum = fused(sum, x, splat(coefficients[i]));
    return sum;
}

ALWAYS_INLINE floats magnitude(floats x) {
    return floats_of(bits_of(x) & 0x7FFFFFFFU);
}

ALWAYS_INLINE floats with_sign_of(floats x, floats positive) {
    return floats_of(bits_of(positive) | (bits_of(x) & 0x80000000U));
}

/* e^x = 2^n e^r, with |r| <= ln(2) / 2. A result too small to be normal is 0. */
ALWAYS_INLINE floats exponential(floats x) {
    static const float series[] = {
        0.00138145592F, 0.0083687352F, 0.041668389F, 0.166665211F, 0.49999994F, 1, 1};
    const floats shift = splat(0x1.8p23F); /* Adding it leaves n in the low bits. */
    floats shifted = fused(x, splat(1.44269504F), shift);
    floats n = shifted - shift;
    floats r = fused(n, splat(-0x1.62e43p-1F), x); /* ln(2), in two parts. */
    r = fused(n, splat(0x1.05c61p-29F), r);
    floats y = polynomial(r, series, COUNT_OF(series));
    y = floats_of(bits_of(y) + (bits_of(shifted) << 23));
    y = if_less(x, splat(-87.3365F), splat(0), y);
    return if_less(x, splat(88.7228394F), y, x + INFINITY);
}

ALWAYS_INLINE floats hyperbolic_tangent(floats x) {
    /* (tanh(a) / a - 1) / a^2, in a^2, below 0.625. */
    static const float series[] = {-0.0057170419F, 0.0206505843F, -0.0537434965F, 0.133314908F,
                                   -0.333332837F};
    floats a = magnitude(x);
    floats square = a * a;
    floats near = fused(polynomial(square, series, COUNT_OF(series)) * square, a, a);
    floats far = 1.0F - 2.0F / (exponential(a + a) + 1.0F);
    return with_sign_of(x, if_less(a, splat(0.625F), near, far));
}

ALWAYS_INLINE floats error_function(floats x) {
    /* erf(a) / a - 1, in a^2, below 1. */
    static const float series[] = {7.88912148e-05F, -0.000802084222F, 0.00518953521F,
                                   -0.0268544443F,  0.112836003F,     -0.37612626F,
                                   0.128379166F};
    /* ln(1 - erf(a)), in a - 1, from 1 to 4. Beyond that erf rounds to 1. */
    static const float tail[] = {0.000185574318F, -0.00182616431F, 0.00989089347F, -0.0415006876F,
                                 -0.84311831F,    -2.6389668F,     -1.84960556F};
    floats a = smaller(splat(4), magnitude(x));
    floats near = fused(polynomial(a * a, series, COUNT_OF(series)), a, a);
    floats far = 1.0F - exponential(polynomial(a - 1.0F, tail, COUNT_OF(tail)));
    return with_sign_of(x, if_less(a, splat(1), near, far));
}

/* In place, on up to a batch. */
ALWAYS_INLINE void apply_ramp(const struct soft_ramp *ramp, int vectors, floats *t) {
    floats a[BATCH_VECTORS], p[BATCH_VECTORS];
    EACH (vectors)
        a[v] = smaller(magnitude(t[v]), splat(ramp->reach));
    EACH (vectors)
        p[v] = splat(ramp->series[0]);
    UNROLL
    for (int i = 1; i < RAMP_TERMS; i++)
        EACH (vectors)
            p[v] = fused(p[v], a[v], splat(ramp->series[i]));
    UNROLL
    for (int i = 0; i < 3; i++)
        EACH (vectors)
            p[v] *= p[v];
    EACH (vectors)
        t[v] = fused(-a[v], p[v], larger(splat(0), t[v]));
}

#endif

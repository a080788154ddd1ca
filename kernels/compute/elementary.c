#include "kernels/compute/elementary.h"

#include "kernels/common.h"

#include <math.h>

union bits {
    double real;
    int64_t integer;
};

enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023 };

/* For |x| < 2^51. */
static double nearest(double x) {
    return (x + 0x1.8p52) - 0x1.8p52;
}

/* The sum of x^k / (first + k * stride)!, over the table. */
static double factorial_series(double x, int first, int stride) {
    static const double inverses[] = {1,
                                      1,
                                      1.0 / 2,
                                      1.0 / 6,
                                      1.0 / 24,
                                      1.0 / 120,
                                      1.0 / 720,
                                      1.0 / 5040,
                                      1.0 / 40320,
                                      1.0 / 362880,
                                      1.0 / 3628800,
                                      1.0 / 39916800,
                                      1.0 / 479001600};
    double sum = 0;
    for (int k = ((int)COUNT_OF(inverses) - 1 - first) / stride; k >= 0; k--)
        sum = sum * x + inverses[first + k * stride];
    return sum;
}

/* The sum of x^k / (2 k + 1), for |x| < 0.04: atanh(t) / t in t^2, and atan(t) / t in -t^2. */
static double odd_series(double x) {
    double sum = 0;
    UNROLL
    for (int k = 8; k >= 0; k--)
        sum = sum * x + 1.0 / (2 * k + 1);
    return sum;
}

/* e^x = 2^n e^r, with |r| <= ln(2) / 2. */
double qrt_exp(double x) {
    if (!(fabs(x) < 700))
        return x < 0 ? 0 : x + INFINITY;
    double n = nearest(x * M_LOG2E);
    union bits power = {.integer = ((int64_t)n + EXPONENT_BIAS) << FRACTION_BITS};
    return factorial_series(x - n * M_LN2, 0, 1) * power.real;
}

double qrt_expm1(double x) {
    return fabs(x) < 0.25 ? x * factorial_series(x, 1, 1) : qrt_exp(x) - 1;
}

double qrt_log1p(double x) {
    if (!(x > -0.3 && x < 0.42))
        return qrt_log(1 + x);
    double t = x / (2 + x);
    return 2 * t * odd_series(t * t);
}

/* x = 2^n m, with m between the square roots of 1/2 and 2. No float is subnormal as a double. */
double qrt_log(double x) {
    if (!(x > 0 && x < INFINITY))
        return x == 0 ? -INFINITY : x > 0 ? x : NAN;
    union bits m = {x};
    int64_t n = (m.integer - (union bits){M_SQRT1_2}.integer) >> FRACTION_BITS;
    m.integer -= n * ((int64_t)1 << FRACTION_BITS);
    return (double)n * M_LN2 + qrt_log1p(m.real - 1);
}

/* Exact while the result has few bits, as that of a whole base has. */
static double whole_power(double base, int exponent) {
    double result = 1;
    for (; exponent > 0; exponent /= 2, base *= base)
        result *= exponent % 2 ? base : 1;
    return result;
}

double qrt_pow(double base, double exponent) {
    bool whole = exponent == floor(exponent);
    if (whole && exponent >= 0 && exponent <= 64)
        return whole_power(base, (int)exponent);
    if (base < 0 && base > -INFINITY && !whole)
        return NAN;
    double size = fabs(base) == 1 ? 1 : qrt_exp(exponent * qrt_log(fabs(base)));
    return whole && exponent / 2 != floor(exponent / 2) ? copysign(size, base) : size;
}

/* Three halvings bring any angle below pi / 16. */
double qrt_atan(double x) {
    if (fabs(x) > 0x1p60)
        return copysign(M_PI_2, x);
    for (int i = 0; i < 3; i++)
        x /= 1 + sqrt(1 + x * x);
    return 8 * x * odd_series(-x * x);
}

double qrt_sin(double x, int quarter_turns) {
    if (!isfinite(x))
        return NAN;
    if (fabs(x) >= 0x1p28)
        x = fmod(x, 2 * M_PI);
    double n = nearest(x * M_2_PI);
    double r = (x - n * 0x1.921fb5p0) - n * 0x1.110b4611a6263p-26; /* pi / 2, in two parts. */
    uint64_t quadrant = (uint64_t)((int64_t)n + quarter_turns);
    double y = quadrant & 1 ? factorial_series(-r * r, 0, 2) : r * factorial_series(-r * r, 1, 2);
    return quadrant & 2 ? -y : y;
}

#include "kernels/compute/compute.h"
#include "kernels/compute/elementary.h"

#include <math.h>

const struct compute_signature qrt_compute_signatures[] = {
#define X(name, operands, domain) {operands, domain},
    COMPUTE_FUNCTIONS(X)
#undef X
};

/* A case of a switch, with a loop of its own: `a`, `b` and `c` are the operands. */
#define LOOP(function, result)                                                                     \
    case COMPUTE_##function:                                                                       \
        for (int64_t i = 0; i < count; i++)                                                        \
            a[i] = (result);                                                                       \
        return

/* What is written alike for reals and integers. */
#define SHARED_LOOPS                                                                               \
    LOOP(SELECT, a[i] != 0 ? b[i] : c[i]);                                                         \
    LOOP(EQUAL, a[i] == b[i]);                                                                     \
    LOOP(NOT_EQUAL, a[i] != b[i]);                                                                 \
    LOOP(LESS, a[i] < b[i]);                                                                       \
    LOOP(LESS_EQUAL, a[i] <= b[i]);                                                                \
    LOOP(GREATER, a[i] > b[i]);                                                                    \
    LOOP(GREATER_EQUAL, a[i] >= b[i]);                                                             \
    LOOP(NOT, a[i] == 0)

/* Reals. */

static double real_modulo(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* x tanh(softplus(x)), where the tanh is n / (n + 2) for n = e^x (e^x + 2). */
static double mish(double x) {
    double power = qrt_exp(x), n = power * (power + 2);
    return x > 40 ? x : power == 0 ? 0 : x * n / (n + 2);
}

static double elementary(struct compute_params params, double x) {
    double size = fabs(x);
    switch (params.function) {
    case COMPUTE_LOG:
        return qrt_log(x);
    case COMPUTE_SIN:
        return qrt_sin(x, 0);
    case COMPUTE_COS:
        return qrt_sin(x, 1);
    case COMPUTE_TAN:
        return qrt_sin(x, 0) / qrt_sin(x, 1);
    case COMPUTE_ASIN:
        return qrt_atan(x / sqrt(1 - x * x));
    case COMPUTE_ACOS:
        return 2 * qrt_atan(sqrt((1 - x) / (1 + x)));
    case COMPUTE_ATAN:
        return qrt_atan(x);
    case COMPUTE_SINH:
        return (qrt_expm1(x) - qrt_expm1(-x)) / 2;
    case COMPUTE_COSH:
        return (qrt_exp(x) + qrt_exp(-x)) / 2;
    case COMPUTE_ASINH:
        return isinf(x) ? x : copysign(qrt_log1p(size + x * x / (1 + sqrt(1 + x * x))), x);
    case COMPUTE_ACOSH:
        return x < 1 ? NAN : qrt_log(x + sqrt(x * x - 1));
    case COMPUTE_ATANH:
        return copysign(qrt_log1p(2 * size / (1 - size)) / 2, x);
    case COMPUTE_SOFTPLUS:
        return (x > 0 ? x : 0) + qrt_log1p(qrt_exp(-size));
    case COMPUTE_SOFTSIGN:
        return isinf(x) ? copysign(1, x) : x / (1 + size);
    case COMPUTE_MISH:
        return mish(x);
    case COMPUTE_ELU:
        return x > 0 ? x : params.alpha * qrt_expm1(x);
    default:
        return x;
    }
}

void qrt_compute_reals(struct compute_params params, union lanes *operands, int64_t count) {
    double *a = operands[0].reals;
    const double *b = operands[1].reals, *c = operands[2].reals;
    switch (params.function) {
        SHARED_LOOPS;
        LOOP(ADD, a[i] + b[i]);
        LOOP(SUBTRACT, a[i] - b[i]);
        LOOP(MULTIPLY, a[i] * b[i]);
        LOOP(DIVIDE, a[i] / b[i]);
        LOOP(MIN, a[i] < b[i] || isnan(a[i]) ? a[i] : b[i]);
        LOOP(MAX, a[i] > b[i] || isnan(a[i]) ? a[i] : b[i]);
        LOOP(FLOOR_DIVIDE, floor(a[i] / b[i]));
        LOOP(MODULO, real_modulo(a[i], b[i]));
        LOOP(REMAINDER, fmod(a[i], b[i]));
        LOOP(POWER, qrt_pow(a[i], b[i]));
        LOOP(NEGATE, -a[i]);
        LOOP(ABS, fabs(a[i]));
        LOOP(SIGN, a[i] > 0 ? 1 : a[i] < 0 ? -1 : a[i]);
        LOOP(FLOOR, floor(a[i]));
        LOOP(CEIL, ceil(a[i]));
        LOOP(ROUND, rint(a[i]));
        LOOP(RECIPROCAL, 1 / a[i]);
    case COMPUTE_CAST:
        return;
    default:
        for (int64_t i = 0; i < count; i++)
            a[i] = elementary(params, a[i]);
    }
}

/* Integers. Unsigned arithmetic wraps. */

static int64_t negated(int64_t a) {
    return (int64_t)(0 - (uint64_t)a);
}

static int64_t quotient(int64_t a, int64_t b) {
    return b == 0 ? 0 : b == -1 ? negated(a) : a / b;
}

static int64_t rest_of(int64_t a, int64_t b) {
    return b == 0 || b == -1 ? 0 : a % b;
}

/* Whether rounding the quotient towards 0 has rounded it up. */
static bool rounds_up(int64_t a, int64_t b) {
    return rest_of(a, b) != 0 && (a < 0) != (b < 0);
}

static int64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0)
        return base != 1 && base != -1 ? 0 : exponent % 2 ? base : 1;
    uint64_t result = 1;
    for (uint64_t square = (uint64_t)base; exponent > 0; exponent /= 2, square *= square)
        result *= exponent % 2 ? square : 1;
    return (int64_t)result;
}

void qrt_compute_integers(enum compute_function function, union lanes *operands, int64_t count) {
    int64_t *a = operands[0].integers;
    const int64_t *b = operands[1].integers, *c = operands[2].integers;
    switch (function) {
        SHARED_LOOPS;
        LOOP(ADD, (int64_t)((uint64_t)a[i] + (uint64_t)b[i]));
        LOOP(SUBTRACT, (int64_t)((uint64_t)a[i] - (uint64_t)b[i]));
        LOOP(MULTIPLY, (int64_t)((uint64_t)a[i] * (uint64_t)b[i]));
        LOOP(DIVIDE, quotient(a[i], b[i]));
        LOOP(MIN, min_i64(a[i], b[i]));
        LOOP(MAX, max_i64(a[i], b[i]));
        LOOP(FLOOR_DIVIDE, quotient(a[i], b[i]) - rounds_up(a[i], b[i]));
        LOOP(MODULO, rest_of(a[i], b[i]) + (rounds_up(a[i], b[i]) ? b[i] : 0));
        LOOP(REMAINDER, rest_of(a[i], b[i]));
        LOOP(POWER, integer_power(a[i], b[i]));
        LOOP(AND, a[i] & b[i]);
        LOOP(OR, a[i] | b[i]);
        LOOP(XOR, a[i] ^ b[i]);
        LOOP(SHIFT_LEFT, (uint64_t)b[i] < 64 ? (int64_t)((uint64_t)a[i] << b[i]) : 0);
        LOOP(SHIFT_RIGHT, a[i] >> ((uint64_t)b[i] < 64 ? b[i] : 63));
        LOOP(NEGATE, negated(a[i]));
        LOOP(ABS, a[i] < 0 ? negated(a[i]) : a[i]);
        LOOP(SIGN, (a[i] > 0) - (a[i] < 0));
    default:
        return; /* A cast or a rounding changes no integer. */
    }
}

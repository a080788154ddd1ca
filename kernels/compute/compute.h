/* Elementwise functions of every type, for the arithmetic around a network: indices, masks, boxes.
 *
 * Operands are widened to doubles or to int64, so one portable loop for each function serves all
 * types and CPUs. Integers wrap, and nothing traps: a division by 0 gives 0. */
#ifndef QRT_KERNELS_COMPUTE_COMPUTE_H
#define QRT_KERNELS_COMPUTE_COMPUTE_H

#include "kernels/common.h"

enum compute_domain {
    ON_NUMBERS,
    ON_INTEGERS, /* Also bools. */
    ON_REALS,
    TO_BOOL,
};

/* Each function, its operands and its domain. The order is on disk: add at the end. */
#define COMPUTE_FUNCTIONS(X)                                                                       \
    X(CAST, 1, ON_NUMBERS)   /* A real loses its fraction on its way to an integer. */             \
    X(SELECT, 3, ON_NUMBERS) /* condition ? second : third */                                      \
    X(ADD, 2, ON_NUMBERS)                                                                          \
    X(SUBTRACT, 2, ON_NUMBERS)                                                                     \
    X(MULTIPLY, 2, ON_NUMBERS)                                                                     \
    X(DIVIDE, 2, ON_NUMBERS) /* Integers round towards 0. */                                       \
    X(MIN, 2, ON_NUMBERS)                                                                          \
    X(MAX, 2, ON_NUMBERS)                                                                          \
    X(FLOOR_DIVIDE, 2, ON_NUMBERS)                                                                 \
    X(MODULO, 2, ON_NUMBERS)    /* It has the divisor's sign. */                                   \
    X(REMAINDER, 2, ON_NUMBERS) /* It has the dividend's sign. */                                  \
    X(POWER, 2, ON_NUMBERS)                                                                        \
    X(EQUAL, 2, TO_BOOL)                                                                           \
    X(NOT_EQUAL, 2, TO_BOOL)                                                                       \
    X(LESS, 2, TO_BOOL)                                                                            \
    X(LESS_EQUAL, 2, TO_BOOL)                                                                      \
    X(GREATER, 2, TO_BOOL)                                                                         \
    X(GREATER_EQUAL, 2, TO_BOOL)                                                                   \
    X(NOT, 1, TO_BOOL)                                                                             \
    X(AND, 2, ON_INTEGERS) /* These three work bit by bit. */                                      \
    X(OR, 2, ON_INTEGERS)                                                                          \
    X(XOR, 2, ON_INTEGERS)                                                                         \
    X(SHIFT_LEFT, 2, ON_INTEGERS)                                                                  \
    X(SHIFT_RIGHT, 2, ON_INTEGERS)                                                                 \
    X(NEGATE, 1, ON_NUMBERS)                                                                       \
    X(ABS, 1, ON_NUMBERS)                                                                          \
    X(SIGN, 1, ON_NUMBERS)                                                                         \
    X(FLOOR, 1, ON_NUMBERS)                                                                        \
    X(CEIL, 1, ON_NUMBERS)                                                                         \
    X(ROUND, 1, ON_NUMBERS) /* Ties go to even. */                                                 \
    X(RECIPROCAL, 1, ON_REALS)                                                                     \
    X(LOG, 1, ON_REALS)                                                                            \
    X(SIN, 1, ON_REALS)                                                                            \
    X(COS, 1, ON_REALS)                                                                            \
    X(TAN, 1, ON_REALS)                                                                            \
    X(ASIN, 1, ON_REALS)                                                                           \
    X(ACOS, 1, ON_REALS)                                                                           \
    X(ATAN, 1, ON_REALS)                                                                           \
    X(SINH, 1, ON_REALS)                                                                           \
    X(COSH, 1, ON_REALS)                                                                           \
    X(ASINH, 1, ON_REALS)                                                                          \
    X(ACOSH, 1, ON_REALS)                                                                          \
    X(ATANH, 1, ON_REALS)                                                                          \
    X(SOFTPLUS, 1, ON_REALS)                                                                       \
    X(SOFTSIGN, 1, ON_REALS)                                                                       \
    X(MISH, 1, ON_REALS)                                                                           \
    X(ELU, 1, ON_REALS) /* x > 0 ? x : alpha * (e^x - 1) */

enum compute_function {
#define X(name, operands, domain) COMPUTE_##name,
    COMPUTE_FUNCTIONS(X)
#undef X
        COMPUTE_FUNCTION_COUNT
};

struct compute_signature {
    uint8_t operands;
    uint8_t domain; /* enum compute_domain */
};
extern const struct compute_signature qrt_compute_signatures[COMPUTE_FUNCTION_COUNT];

struct compute_params {
    uint32_t function; /* enum compute_function */
    float alpha;
};

enum { COMPUTE_LANES = 64, COMPUTE_MAX_OPERANDS = 3 };

union lanes {
    double reals[COMPUTE_LANES];
    int64_t integers[COMPUTE_LANES];
};

/* Each leaves its result in the first `count` lanes of the first operand. */
void qrt_compute_reals(struct compute_params params, union lanes *operands, int64_t count);
void qrt_compute_integers(enum compute_function function, union lanes *operands, int64_t count);

#endif

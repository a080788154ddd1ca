/* Functions of two tensors, each u8 or f32. With l and r the stored values, and
 * a = l - left_zero and b = r - right_zero, which are exact:
 *
 *     add, subtract   t = fma(l, left_scale, fma(r, right_scale, offset))
 *     multiply        t = fma(a, b * right_scale, offset)
 *     divide          t = fma(a / b, right_scale, offset)
 *     min, max        t = the lesser or greater of fma(a, left_scale, offset) and
 *                         fma(b, right_scale, offset); the second on a tie, NaN if either is
 *     prelu           t = fma(a, a < 0 ? b * right_scale : left_scale, offset)
 *
 * and t is clamped and stored as in requantize.h. The offset is the output's zero point. A sum
 * folds the inputs' zero points into it as well, and a difference negates right_scale. Between f32
 * tensors the scales are 1 and the offset is -0, so each is the plain IEEE operation. */
#ifndef QRT_KERNELS_BINARY_BINARY_H
#define QRT_KERNELS_BINARY_BINARY_H

#include "kernels/block.h"
#include "kernels/requantize.h"

/* These numbers are on disk: add at the end. */
enum binary_function {
    BINARY_ADD,
    BINARY_SUBTRACT,
    BINARY_MULTIPLY,
    BINARY_DIVIDE,
    BINARY_MIN,
    BINARY_MAX,
    BINARY_PRELU, /* left < 0 ? left * right : left */
    BINARY_FUNCTION_COUNT
};

struct binary_formula {
    enum binary_function function;
    float left_zero, right_zero, left_scale, right_scale, offset;
    struct clamp clamp;
};

struct binary_kernels {
    /* Either input may have a step of 0. */
    void (*run)(const struct block *block, const struct binary_formula *formula);
};

extern const struct binary_kernels qrt_binary_scalar, qrt_binary_avx2, qrt_binary_avx512,
    qrt_binary_neon;

#endif

/* Functions of one f32 tensor. No path calls libm for them, so all give the same bytes. */
#ifndef QRT_KERNELS_UNARY_UNARY_H
#define QRT_KERNELS_UNARY_UNARY_H

#include "kernels/block.h"

/* These numbers are on disk: add at the end. */
enum unary_function {
    UNARY_LEAKY_RELU, /* x < 0 ? alpha * x : x */
    UNARY_SIGMOID,
    UNARY_TANH,
    UNARY_SWISH,
    UNARY_HARD_SIGMOID, /* clamp(alpha * x + beta, 0, 1) */
    UNARY_HARD_SWISH,   /* x * hard_sigmoid(x) */
    UNARY_GELU,
    UNARY_GELU_TANH,
    UNARY_ERF,
    UNARY_EXP,
    UNARY_SQRT,
    UNARY_ABS,
    UNARY_FUNCTION_COUNT
};

struct unary_params {
    uint32_t function; /* enum unary_function */
    float alpha, beta;
};

/* The output may be the input itself. */
struct unary_kernels {
    void (*run)(const struct block *block, const struct unary_params *params);

    /* To u8: out = round(fma(function(in), scale, offset)), where swish is that of
     * kernels/soft_ramp.h. The inputs are as for the affine kernel, with values in f32. */
    void (*round)(const struct block *block, const struct unary_params *params);

    /* One row. Element x joins partial sum x % 16, and those are added by halves. A row that holds
     * a NaN or +infinity, or nothing but -infinity, becomes all NaN. */
    void (*softmax)(const float *input, float *output, int64_t length);
};

extern const struct unary_kernels qrt_unary_scalar, qrt_unary_avx2, qrt_unary_avx512,
    qrt_unary_neon;

#endif

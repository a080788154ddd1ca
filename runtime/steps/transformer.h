/* The steps of a transformer: their operands, and their parameters as the file stores them. */
#ifndef QRT_RUNTIME_STEPS_TRANSFORMER_H
#define QRT_RUNTIME_STEPS_TRANSFORMER_H

#include "runtime/steps/params.h"

/* STEP_NORM: f32 [rows][length] to f32 or u8, as in kernels/norm/norm.h. Reads exactly. */
enum norm_operand {
    NORM_INPUT,
    NORM_GAINS,  /* f32 [length], in the output's stored units. Optional for an f32 output. */
    NORM_SHIFTS, /* The same. */
    NORM_OPERAND_COUNT
};

struct norm_params {
    uint32_t centered;
    float epsilon;
};

/* So that no sum of products of two bytes can overflow. */
enum { MAX_BYTE_DEPTH = 1 << 15 };

/* STEP_MATMUL: [...][rows][depth] times [...][depth][columns], which broadcast through strides of
 * 0. All are f32; or the inputs are u8, and the output either. The first input and the output have
 * a last stride of 1. The second input has any strides, but in u8 one of its last two is 1. */
struct matmul_params {
    /* For u8: out = fma(sum((left - left_zero) * (right - right_zero)), scale, offset) */
    int32_t left_zero, right_zero;
    float scale, offset;
};

/* STEP_ATTENTION: softmax(scale * query x key^T + mask) x value, for each head. A row in which
 * every score is -infinity gives zeros. Each operand has a last stride of 1. All are f32; or query,
 * key and value are u8, and the output either.
 *
 * In u8, a key's zero point moves all the scores of a row alike, so it is not needed. */
enum attention_operand {
    ATTENTION_QUERY, /* [batch][heads][rows][depth] */
    ATTENTION_KEY,   /* [batch][groups][keys][depth], where each group serves a run of heads. */
    ATTENTION_VALUE, /* [batch][groups][keys][columns], and the output [batch][heads][rows][columns]
                      */
    ATTENTION_MASK,  /* Optional: f32 [batch][heads][rows][keys]. */
    /* For u8 alone. */
    ATTENTION_SCALES,    /* f32 [heads]: what a unit of query x key is worth as a score. */
    ATTENTION_CONSTANTS, /* i32 holding struct channel_block [heads][columns / 16], which take an
                            average of values, less their zero point, to the output. */
    ATTENTION_GAINS,     /* Optional: i32 holding struct quad_gains [heads][depth / 4], which bring
                            the products of all channels to the head's unit. */
    ATTENTION_OPERAND_COUNT
};

struct attention_params {
    float scale;     /* For f32. Positive, if causal. */
    uint32_t causal; /* Whether row r sees only the keys up to r + past. */
    dim_id past;
    int32_t query_zero, value_zero;
};

#endif

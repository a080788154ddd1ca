/* What stands around the gemm kernels when both operands are computed at run time: packing the
 * second one, and the softmax between attention's two products. */
#ifndef QRT_KERNELS_ATTENTION_ATTENTION_H
#define QRT_KERNELS_ATTENTION_ATTENTION_H

#include "kernels/gemm/weights.h"

enum {
    PACKED_ZERO = 128,   /* A packed weight is its u8 less this. */
    UNIT_GAIN = 1 << 14, /* A gain of 1. */
    SCORE_BLOCK = 16,
};

/* A u8 matrix, one of whose strides is 1. It has READ_SLACK. */
struct byte_matrix {
    const uint8_t *data;
    int64_t depth, columns;
    int64_t depth_stride, column_stride;
};

/* Packs as in gemm/weights.h, except that the columns that pad a panel hold anything. Shuffles of
 * 16 bytes keep up with the loads and stores, so this one form serves every path. */
void qrt_pack_bytes(const struct byte_matrix *matrix, int8_t *packed);

/* The gains of four steps along the depth, each in 0..UNIT_GAIN. */
struct quad_gains {
    uint32_t even, odd; /* Of k = 0 and 2, and of k = 1 and 3: the first in the low half. */
};

/* Fills the constants of packed weights, for an input with `zero_point`. */
struct column_job {
    struct gemm_shape shape;
    int8_t *packed;
    const struct quad_gains *gains; /* If given, weight k first becomes floor(w * gain[k] + 1/2). */
    int32_t zero_point, initial;
    float scale, offset;
    struct channel_block *constants; /* initial - zero_point * the column's sum, scale, offset. */
};

/* Rows of scores. Past its `keys` each holds -infinity, up to a multiple of SCORE_BLOCK. */
struct score_block {
    int64_t rows, keys;
    float *scores; /* [rows][padded keys] */
    float scale;
    const float *mask; /* May be NULL. Read exactly. */
    int64_t mask_stride;
    float *largest; /* [rows] */

    uint8_t *weights; /* [rows][padded keys] */
    int32_t *sums;    /* [rows]: of the weights. */
    float *inverses;  /* [rows]: 1 / max(sum, 1). */
};

struct attention_kernels {
    void (*settle_columns)(const struct column_job *job);

    /* score = fma(score, scale, mask), and the largest of each row that is no NaN. */
    void (*mask)(const struct score_block *block);

    /* weight = 255 e^(score - largest), rounded; the polynomial is within 0.04 of a step. A NaN,
     * and so a row of nothing but -infinity, weighs 0. Dividing by the sum of the rounded weights
     * keeps the result a true average, and that sum is exact in any order. */
    void (*weigh)(const struct score_block *block);
};

extern const struct attention_kernels qrt_attention_scalar, qrt_attention_avx2,
    qrt_attention_avx512, qrt_attention_neon;

enum { HEAD_SLACK = 1024 };

/* Rows of one head in u8, whose mask, if any, is in the offsets of its keys' constants. Those that
 * pad a panel are -infinity. The packed matrices have HEAD_SLACK. Strides are in bytes. */
struct attention_rows {
    int64_t rows, keys, depth, columns;
    const uint8_t *queries;
    const int8_t *packed_keys, *packed_values;
    const struct channel_block *key_constants, *value_constants;
    int32_t value_term; /* The values' zero point, less PACKED_ZERO. */
    void *output;
    int64_t query_stride, output_stride;
    bool float_output;
};

/* Both products and the softmax in one, with the bytes that they give apart. Only a path that can
 * overlap them has this family. */
struct head_kernels {
    const char *name;
    int64_t (*scratch_bytes)(const struct attention_rows *rows); /* The pointers are not yet set. */
    void (*run)(const struct attention_rows *rows, void *scratch);
};

extern const struct head_kernels qrt_head_amx;

#endif

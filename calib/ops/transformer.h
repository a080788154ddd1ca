/* The ops of a transformer, and the layers that are built on them. Builders behave as in build.h.
 */
#ifndef QRT_CALIB_OPS_TRANSFORMER_H
#define QRT_CALIB_OPS_TRANSFORMER_H

#include "calib/ops/build.h"

/* matmul(a [...][rows][depth], b [...][depth][columns]), with no attributes. Both have one rank,
 * and along each leading axis the same size or 1. */

/* The matrix of `input` that takes part in product number `index` of `output`. */
const float *qrt_matrix_for(const struct array *input, const qrt_shape *output, int64_t index);

/* norm(x) = (x - mean) / sqrt(variance + epsilon) * gains + shifts, along the last axis. */
struct norm_attributes {
    bool centered; /* Else the mean counts as 0, which is RMSNorm. */
    float epsilon;
    const float *gains, *shifts; /* One for each index of the last axis, or both NULL. */
};

/* attention(query [batch][rows][heads * depth], key [batch][keys][groups * depth],
 *           value [batch][keys][groups * columns], optional mask [batch][heads][rows][keys])
 *
 * For each head, softmax(scale * query x key^T + mask) x value, as [batch][rows][heads * columns].
 * Any axis of the mask may be 1. A row in which every score is -infinity gives zeros. */
struct attention_attributes {
    int64_t heads, groups; /* Each group of keys and values serves a run of heads. */
    float scale;           /* Positive. */
    bool causal;           /* Row r sees only the keys up to r + past. */
    dim_id past;
};

/* An attention node's sizes, given the dimension table's values. */
struct attention_sizes {
    int64_t batch, heads, groups, rows, keys, depth, columns;
};
struct attention_sizes qrt_attention_sizes(const struct node *node, const int64_t *dims);

/* The multiply-adds of a matmul or attention node; 0 for any other. */
int64_t qrt_product_macs(const struct node *node, const int64_t *dims);

/* As NumPy's matmul. With a constant matrix it is a dense layer. */
struct value *qrt_build_matmul(struct graph *graph, const char *name, struct value *a,
                               struct value *b);

/* Swaps the last two axes. */
struct value *qrt_build_flip(struct graph *graph, const char *name, struct value *x);

/* As NumPy's einsum, of f32. */
struct value *qrt_build_einsum(struct graph *graph, const char *name, const char *equation,
                               struct value *const *inputs, int input_count);

struct norm_layer {
    struct value *x;
    struct value *gain, *shift; /* Each may be NULL, and need not be a constant. */
    bool centered;
    float epsilon;
};

/* Over `axes` together. The gain and shift broadcast against x. */
struct value *qrt_build_norm(struct graph *graph, const char *name, const struct norm_layer *layer,
                             const bool axes[QRT_MAX_RANK]);

/* Over each group of the channels along `axis`, with every other axis but the first. The gain and
 * shift are vectors, with an element for each channel. InstanceNorm has a group for each. */
struct value *qrt_build_group_norm(struct graph *graph, const char *name,
                                   const struct norm_layer *layer, int axis, int64_t groups);

/* Between [batch][heads][rows][depth] and attention's [batch][rows][heads * depth]. */
struct value *qrt_build_merge_heads(struct graph *graph, const char *name, struct value *x);
struct value *qrt_build_split_heads(struct graph *graph, const char *name, struct value *x,
                                    int64_t heads);

#endif

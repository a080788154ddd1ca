/* The graph's ops and their attributes. Images are [batch][height][width][channels]. Axes count
 * from 0. Arithmetic is f32; the ops that only move data take any type. */
#ifndef QRT_CALIB_OPS_OPS_H
#define QRT_CALIB_OPS_OPS_H

#include "calib/ops/op.h"
#include "runtime/steps/params.h"

#define OPS(X)                                                                                     \
    X(conv)                                                                                        \
    X(dense)                                                                                       \
    X(recurrent)                                                                                   \
    X(max_pool)                                                                                    \
    X(average_pool)                                                                                \
    X(reduce)                                                                                      \
    X(resize)                                                                                      \
    X(binary)                                                                                      \
    X(affine)                                                                                      \
    X(clamp)                                                                                       \
    X(unary)                                                                                       \
    X(lookup)                                                                                      \
    X(softmax)                                                                                     \
    X(quantize_rows)                                                                               \
    X(fake_quantize)                                                                               \
    X(quantize)                                                                                    \
    X(dequantize)                                                                                  \
    X(compute)                                                                                     \
    X(math)                                                                                        \
    X(scan)                                                                                        \
    X(gather)                                                                                      \
    X(scatter)                                                                                     \
    X(top)                                                                                         \
    X(find)                                                                                        \
    X(suppress)                                                                                    \
    X(sizes)                                                                                       \
    X(count)                                                                                       \
    X(measure)                                                                                     \
    X(expand)                                                                                      \
    X(norm)                                                                                        \
    X(matmul)                                                                                      \
    X(attention)                                                                                   \
    X(convert)                                                                                     \
    X(if)                                                                                          \
    X(else)                                                                                        \
    X(end_if)                                                                                      \
    X(merge)                                                                                       \
    X(variable)                                                                                    \
    X(loop)                                                                                        \
    X(read)                                                                                        \
    X(collect)                                                                                     \
    X(end_loop)                                                                                    \
    X(reshape)                                                                                     \
    X(transpose)                                                                                   \
    X(slice)                                                                                       \
    X(concat)                                                                                      \
    X(pad)

#define X(name) extern const struct op qrt_op_##name;
OPS(X)
#undef X

/* Height, then width. */
struct padding {
    dim_id before[2], after[2];
};

/* conv(image, constant weights [outputs][height][width][channels / groups], constant bias) */
struct conv_attributes {
    struct window window;
    struct padding padding;
    int64_t groups;
};

/* dense(x [...][depth], constant weights [outputs][depth], constant bias), with no attributes. */

/* max_pool(image) and average_pool(image). With `ceil_mode` a last, partial window counts if it
 * starts before the padding at the end. */
struct pool_attributes {
    struct window window;
    struct padding padding;
    bool ceil_mode, count_padding;
};

/* reduce(x), which keeps the reduced axes at size 1. */
struct reduce_attributes {
    enum reduce_function function;
    bool axes[QRT_MAX_RANK];
};

/* resize(image) */
struct resize_attributes {
    struct resize_params mode;
    dim_id size[2];
};

/* binary(a, b): the same rank, and along each axis the same size or 1. */
struct binary_attributes {
    enum binary_function function;
};
enum binary_function qrt_binary_function(const struct node *binary);

/* affine(x) = x * scales[c] + shifts[c], where c counts along `axis`; or with one pair for all. */
struct affine_attributes {
    int axis;
    int64_t count;
    const float *scales, *shifts;
};

/* clamp(x) takes a struct clamp, and unary(x) a struct unary_params. */
float qrt_unary_value(const struct unary_params *unary, float x);

/* lookup(x): u8 to u8. Fusion makes it from a chain of scalar ops. */
struct lookup_attributes {
    uint8_t table[256];
};

/* Whether a node maps u8 to u8 by one function, with one grid on each side. */
bool qrt_fits_table(const struct node *node);

/* The table of a chain of such nodes, each the sole consumer of the one before. */
struct lookup_attributes qrt_chain_table(const struct node *first, const struct node *last);

/* softmax(x) and concat(a, b, ...) */
struct axis_attributes {
    int axis;
};

/* convert(x): the same real values, stored as its output says. It has no attributes. */

/* quantize_rows(x): likewise, from f32 to u8 for dense layers. Beside its grid, whose zero points
 * are 0, each row of the output has a scale and a zero point that are found at run time. It
 * takes a struct rows_params, whose function only fusion sets. */
static inline bool has_row_grids(const struct value *value) {
    return qrt_made_by(value, &qrt_op_quantize_rows);
}
/* fake_quantize(x) rounds f32 to a grid of 256 integers. quantize(x) gives those integers, and
 * dequantize(x) takes them. Importers make all three through quantized.h. */
struct rounding_attributes {
    struct grid grid; /* As u8: the zero point of s8 is 128 more than the model says. */
    qrt_type type;    /* What quantize writes. */
};

/* Whether a node's output holds only zeros and numbers of its first input. */
bool qrt_only_moves(const struct node *node);

/* Whether a node's output lies on `grid` if its first input does. */
bool qrt_keeps_grid(const struct node *node, struct grid grid);

/* The grid that the model has rounded a value of a float graph to, or NULL. */
const struct grid *qrt_given_grid(const struct value *value);

/* reshape(x) takes a struct shape, and transpose(x) a struct permutation. */

/* slice(x): along each axis, `size` elements from `start`, `step` >= 1 apart. */
struct slice_attributes {
    dim_id start[QRT_MAX_RANK], size[QRT_MAX_RANK];
    int64_t step[QRT_MAX_RANK];
};

/* pad(x), for f32. */
struct pad_attributes {
    dim_id before[QRT_MAX_RANK], after[QRT_MAX_RANK];
    float value;
};

/* expand(x) takes a struct shape, to which it stretches the axes of size 1. */

/* The general ops, which are built through arithmetic.h, indexing.h and sizes.h. Their operands are
 * their steps' (params.h), but for axes of size 1 where those broadcast.
 *
 *   math(x)                        struct compute_params: a function of one f32.
 *   scan(x)                        struct scan_params
 *   gather(table, indices)
 *   scatter(list, indices, table)  struct scatter_params
 *   find(x)
 *   suppress(boxes, scores, ...)   a dim_id, the limit.
 *   sizes()                        struct formulas
 *   count()                        a dim_id, the length.
 *   measure(count)                 struct set_symbol_params */

/* compute(a, ...) */
struct compute_attributes {
    struct compute_params params;
    qrt_type type; /* Of the output. */
};

/* Whether `node`, which may be NULL, is a compute or math op of this function. */
bool qrt_computes(const struct node *node, enum compute_function function);

/* top(x) */
struct top_attributes {
    struct top_params order;
    dim_id count;
};

#endif

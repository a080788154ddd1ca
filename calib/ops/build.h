/* Shorthands over qrt_graph_add, and the layers that are made of several ops, for importers and
 * passes. Each returns NULL as qrt_graph_add does, and a constant if its inputs are constants. */
#ifndef QRT_CALIB_OPS_BUILD_H
#define QRT_CALIB_OPS_BUILD_H

#include "calib/ops/ops.h"

/* Turns the output of a node whose inputs are constants into a constant, and removes the node.
 * With formulas among its inputs, the node may become a `sizes` node instead: see sizes.h. False if
 * it has to wait for run time. */
bool qrt_fold(struct graph *graph, struct node *node);

/* qrt_graph_add, then qrt_fold. */
struct value *qrt_build(struct graph *graph, const struct op *op, const char *name,
                        const void *attributes, struct value *const *inputs, int input_count);

/* For builders: `return REFUSE_BUILD(graph, ...)`. */
#define REFUSE_BUILD(graph, ...) (qrt_error_set((graph)->error, QRT_FAILED, __VA_ARGS__), NULL)

/* These set the graph's error. `role` is what the value is to the node in hand. */
bool qrt_check_rank(struct graph *graph, int64_t rank);
bool qrt_check_constant(struct graph *graph, const struct value *value, const char *role);

/* "name/part", for the other nodes of a layer. */
const char *qrt_part_name(const struct graph *graph, const char *name, const char *part);

struct value *qrt_build_scalar(struct graph *graph, const char *name, float value);
struct value *qrt_build_zeros(struct graph *graph, const char *name, int64_t count);

struct value *qrt_build_reshape(struct graph *graph, const char *name, struct value *x,
                                struct shape shape);

/* Puts axes of size 1 in front, up to `rank`. */
struct value *qrt_build_rank(struct graph *graph, struct value *x, int rank);

/* Puts them at the end instead. */
struct value *qrt_build_trailing_rank(struct graph *graph, struct value *x, int rank);

struct value *qrt_build_activation(struct graph *graph, const char *name, struct value *x,
                                   struct unary_params params);

/* The same, with no parameters but the hard sigmoid's usual x / 6 + 0.5. */
struct value *qrt_build_unary(struct graph *graph, const char *name, enum unary_function function,
                              struct value *x);

/* Broadcasts ranks as NumPy does, and takes integers too. */
struct value *qrt_build_binary(struct graph *graph, const char *name, enum binary_function function,
                               struct value *left, struct value *right);

/* Moving data. */

extern const struct permutation qrt_to_channels_last, qrt_to_channels_first; /* Of rank 4. */

/* Whether a transpose of `shape` leaves the elements in order: it moves only axes of size 1. */
bool qrt_keeps_order(const struct shape *shape, const struct permutation *order);
struct permutation qrt_invert_order(const struct permutation *order, int rank);
struct shape qrt_permute_shape(const struct shape *shape, const struct permutation *order);

struct value *qrt_build_transpose(struct graph *graph, const char *name, struct value *x,
                                  struct permutation order);

/* Views `x` as `split`, transposes that, and views the result as `joined`. */
struct rearrangement {
    struct shape split;
    struct permutation order;
    struct shape joined;
};
struct value *qrt_build_rearrange(struct graph *graph, const char *name, struct value *x,
                                  const struct rearrangement *rearrangement);

/* The slice that takes all of `shape`. */
struct slice_attributes qrt_whole_slice(const struct shape *shape);

struct span {
    dim_id start, size;
};

/* Joins spans of one axis. */
struct value *qrt_build_spans(struct graph *graph, const char *name, struct value *x, int axis,
                              const struct span *spans, int count);

/* One span, at a fixed place. */
struct value *qrt_build_span(struct graph *graph, const char *name, struct value *x, int axis,
                             int64_t start, int64_t size);

/* Windows. */

/* The input pixels that a window covers along its axis 0 or 1. */
int64_t qrt_window_reach(const struct window *window, int axis);

bool qrt_is_unpadded(const struct padding *padding);

/* The padding that gives ceil(size / stride) outputs; an odd pixel goes first or last. */
struct padding qrt_same_padding(struct graph *graph, const struct value *image,
                                const struct window *window, bool odd_first);

/* Input pixel i adds tap k to output pixel i * stride + k * dilation. Then the output loses `crop`
 * pixels at each edge, or gains them where that is negative. */
struct transposed_conv {
    struct value *image, *weights, *bias; /* As for conv. */
    struct window window;
    int64_t crop_before[2], crop_after[2];
    int64_t groups;
};
struct value *qrt_build_transposed_conv(struct graph *graph, const char *name,
                                        const struct transposed_conv *layer);

#endif

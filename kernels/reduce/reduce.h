/* The sum, max or min of an image's pixels, channel by channel.
 *
 * Bytes are summed exactly, and the sum is rounded to a float once. Floats are folded in an order
 * that the shape alone decides, with  sum + next,  next > max ? next : max,  and likewise for min,
 * starting from fold_identity:
 *
 *     several channels   each row from left to right, then the rows' results from top to bottom
 *     one channel        pixel x of every row goes to partial result x % 32; then the upper half of
 *                        those is folded into the lower half until one is left */
#ifndef QRT_KERNELS_REDUCE_REDUCE_H
#define QRT_KERNELS_REDUCE_REDUCE_H

#include "kernels/requantize.h"

enum { REDUCE_GROUP = 64, REDUCE_PARTIALS = 32 };

enum fold { FOLD_SUM, FOLD_MAX, FOLD_MIN };

static inline float fold_identity(enum fold fold) {
    if (fold == FOLD_SUM)
        return 0;
    return fold == FOLD_MAX ? -INFINITY : INFINITY;
}

/* Strides are in elements. */
struct reduce_image {
    const void *input;
    enum fold fold;
    int64_t height, width;
    int64_t row_stride, pixel_stride;
};

/* out = clamp(fma(result / divisor, scale, offset)), for up to REDUCE_GROUP results. */
struct reduce_map {
    const float *results; /* [REDUCE_GROUP] */
    int64_t count;
    float divisor;
    const float *scales, *offsets;
    bool one_scale, one_offset; /* Else there is one for each result. */
    struct clamp clamp;
    void *output; /* Dense. */
};

/* For one element type. */
struct reduce_functions {
    /* Folds up to REDUCE_GROUP channels. It may write all of `results`, which has as many. */
    void (*group)(const struct reduce_image *image, int64_t channels, float *results);
    float (*single)(const struct reduce_image *image);
    void (*map)(const struct reduce_map *map);
};

struct reduce_kernels {
    struct reduce_functions bytes, floats;
    /* The sum of (left - right)^2 over two f32 images of one channel, in the order of `single`. */
    float (*distance)(const struct reduce_image *left, const struct reduce_image *right);
};

extern const struct reduce_kernels qrt_reduce_scalar, qrt_reduce_avx2, qrt_reduce_avx512,
    qrt_reduce_neon;

#endif

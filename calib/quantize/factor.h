/* A layer's input covariance, factored for error-compensating rounding.
 *
 * With covariance = transpose(M) * D * M, where M is unit lower triangular and D diagonal, errors e
 * in a row of weights cost sum(D[k] * (e[k] + sum(M[k][j] * e[j], j < k))^2) at the output. So the
 * weights are rounded in turn, each aiming at the value that cancels its term. */
#ifndef QRT_CALIB_QUANTIZE_FACTOR_H
#define QRT_CALIB_QUANTIZE_FACTOR_H

#include "calib/quantize/rounding.h"

struct factor {
    int64_t first, size; /* The indices that it covers. */
    int32_t *order;      /* Those indices, in the order of rounding. */
    float *matrix;       /* [size][size]: M, with D on its diagonal. */
};

/* One group's. Its covariance is taken as the Kronecker product of `taps` and `blocks`. */
struct factors {
    struct factor taps;
    struct factor *blocks;
    int64_t block_count;
    float *variances; /* [inner] */
};

/* The factors of each group, for an input whose channels are all in steps of its largest scale. */
const struct factors *qrt_factor_patches(struct region *region,
                                         const struct rounding_problem *problem);

/* The scale of the channel that weight k of a group reads, over the input's largest scale. */
const float *qrt_scale_ratios(struct region *region, const struct rounding_problem *problem);

#endif

/* Choosing the range of a tensor from its histogram. */
#ifndef QRT_CALIB_QUANTIZE_RANGE_H
#define QRT_CALIB_QUANTIZE_RANGE_H

#include "calib/quantize/quantize.h"

enum { GRID_STEPS = 255 };

struct distribution {
    const struct histogram *histogram;
    struct clamp extremes;
    /* Errors count after these scalar nodes, which are all that reads the tensor. */
    const struct node *const *curve;
    size_t curve_length;
};

struct range_choice {
    struct clamp range;
    enum range_method method; /* Never RANGES_AUTO. */
};

struct range_choice qrt_choose_range(const struct distribution *distribution,
                                     enum range_method method, struct region *scratch);

/* The factor by which a channel's range should exceed its extremes, for unseen data. */
float qrt_channel_headroom(const struct tensor_statistics *tensor, int64_t channel);

/* What a tensor's observed numbers lose to its grid. Its channels' errors are not known apart, so
 * clipping counts only outside the widest channel's range. */
struct tensor_finding qrt_assess_grid(const struct tensor_statistics *tensor,
                                      const struct quantization *grid);

/* Finite for any two powers. */
double qrt_decibels(double signal, double noise);

#endif

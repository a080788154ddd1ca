/* Folding the lanes of a vector: the upper half into the lower, until one is left. Every lane holds
 * the result. Partial sums that are first folded in the same way give one order on every path. */
#ifndef QRT_KERNELS_LANES_ACROSS_H
#define QRT_KERNELS_LANES_ACROSS_H

#include "kernels/lanes/lanes.h"

enum { LANE_HALVINGS = (LANES >= 2) + (LANES >= 4) + (LANES >= 8) + (LANES >= 16) };

ALWAYS_INLINE floats sum_across(floats x) {
    UNROLL
    for (int i = 1; i <= LANE_HALVINGS; i++)
        x += exchange_lanes(x, LANES >> i);
    return x;
}

/* No lane may hold a NaN. */
ALWAYS_INLINE floats largest_across(floats x) {
    UNROLL
    for (int i = 1; i <= LANE_HALVINGS; i++)
        x = larger(x, exchange_lanes(x, LANES >> i));
    return x;
}

ALWAYS_INLINE float first_lane(floats x) {
    float lanes[LANES];
    store_floats(lanes, x, LANES);
    return lanes[0];
}

/* The first `count` lanes of `x`, and `rest` in the others. */
ALWAYS_INLINE floats first_lanes_or(floats x, int64_t count, float rest) {
    static const float lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return if_less(load_floats(lanes, LANES), splat((float)count), x, splat(rest));
}

#endif

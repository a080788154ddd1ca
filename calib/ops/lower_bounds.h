/* A plan has to be valid with each symbol at its lower bound, which a window may not fit. */
#ifndef QRT_CALIB_OPS_LOWER_BOUNDS_H
#define QRT_CALIB_OPS_LOWER_BOUNDS_H

#include "calib/graph/graph.h"

/* Names the node that refuses the smallest inputs, and the bounds that would do. */
bool qrt_check_lower_bounds(const struct graph *graph, qrt_error *error);

#endif

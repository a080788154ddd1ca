/* Cubic resizing, as gathers and weighted sums. It behaves as the builders of build.h do. */
#ifndef QRT_CALIB_OPS_CUBIC_H
#define QRT_CALIB_OPS_CUBIC_H

#include "calib/ops/build.h"

/* Keys' kernel, whose `slope` at a distance of 1 is usually -0.75. Pixels beyond an edge repeat it.
 * The function and rounding of `resize` play no part. */
struct value *qrt_build_cubic_resize(struct graph *graph, const char *name, struct value *image,
                                     const struct resize_attributes *resize, float slope);

#endif

/* What detectors do with boxes. Builders behave as those of build.h do. */
#ifndef QRT_CALIB_OPS_BOXES_H
#define QRT_CALIB_OPS_BOXES_H

#include "calib/ops/indexing.h"

/* From a centre and a size along the last axis, to two corners. */
struct value *qrt_build_corners(struct graph *graph, const char *name, struct value *boxes);

/* [count][3]: the batch, class and box of each that suppression keeps. */
struct value *qrt_build_kept_boxes(struct graph *graph, const char *name,
                                   struct suppression suppression);

#endif

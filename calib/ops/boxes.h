/* What detectors do with boxes. Builders behave as those of build.h do. */
#ifndef QRT_CALIB_OPS_BOXES_H
#define QRT_CALIB_OPS_BOXES_H

#include "calib/ops/indexing.h"

/* From a centre and a size along the last axis, to two corners. */
struct value *qrt_build_corners(struct graph *graph, const char *name, struct value *boxes);

/* SSD's boxes, as corners. Each member has pairs along its last axis. */
struct encoded_boxes {
    struct value *centres, *sizes; /* Of the anchors. */
    struct value *shifts, *growth; /* In those sizes; and the logarithm of a factor. */
};
struct value *qrt_build_decode_boxes(struct graph *graph, const char *name,
                                     struct encoded_boxes boxes);

/* [count][3]: the batch, class and box of each that suppression keeps. */
struct value *qrt_build_kept_boxes(struct graph *graph, const char *name,
                                   struct suppression suppression);

/* For outputs of a fixed length. The bools `kept` have the leading axes of `x`, and the result is
 * zeros where they are false, and up to `length` along their last axis. */
struct value *qrt_build_kept_or_zeros(struct graph *graph, const char *name, struct value *x,
                                      struct value *kept, dim_id length);

/* How many are true along that axis. */
struct value *qrt_build_kept_count(struct graph *graph, const char *name, struct value *kept,
                                   qrt_type type);

#endif

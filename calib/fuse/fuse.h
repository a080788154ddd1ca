/* Requantize fusion: moves residual adds, clamps, tables and conversions into their producers. */
#ifndef QRT_CALIB_FUSE_FUSE_H
#define QRT_CALIB_FUSE_FUSE_H

#include "calib/graph/graph.h"
#include "calib/settings.h"

/* Works on quantized and float graphs alike. A value that is fused away is never rounded. */
void qrt_fuse(struct graph *graph, const struct settings *settings);

#endif

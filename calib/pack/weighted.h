/* The step of a conv or dense node: its packed weights and its fused epilogue. */
#ifndef QRT_CALIB_PACK_WEIGHTED_H
#define QRT_CALIB_PACK_WEIGHTED_H

#include "calib/pack/lowering.h"

/* `input` is an image that holds its padding, and `output` the node's output as an image. */
bool qrt_emit_weighted(struct lowering *lowering, struct view input, struct window window,
                       const struct shape *output, qrt_error *error);

#endif

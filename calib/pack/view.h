/* Arithmetic on views. None of it emits a step. */
#ifndef QRT_CALIB_PACK_VIEW_H
#define QRT_CALIB_PACK_VIEW_H

#include "calib/ops/op.h"
#include "calib/pack/writer.h"

struct view qrt_view_transpose(struct view view, const struct permutation *order);

/* The part of `view` that starts at `origin`, which may lie before its start. */
struct view qrt_view_window(struct dim_table *dims, struct view view, const dim_id *origin,
                            const struct shape *shape);

/* Stretches the axes of size 1 to `shape`. */
struct view qrt_view_broadcast(struct view view, const struct shape *shape);

/* The same elements in the same order. False, with `view` unchanged, if no strides give that. */
bool qrt_view_reshape(struct dim_table *dims, struct view *view, const struct shape *shape);

/* The order that moves `axis` to the end. */
struct permutation qrt_order_with_last(int axis, int rank);

#endif

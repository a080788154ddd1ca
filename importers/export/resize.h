/* TensorFlow's resizes and TFLite's have the same three modes. These find one that suits a node. */
#ifndef QRT_IMPORTERS_EXPORT_RESIZE_H
#define QRT_IMPORTERS_EXPORT_RESIZE_H

#include "calib/ops/ops.h"

enum tf_mode { MODE_ASYMMETRIC, MODE_HALF_PIXEL, MODE_ALIGN_CORNERS, NO_MODE };

/* One axis of a resize. The functions below need its sizes fixed. */
struct resized_axis {
    const struct resize_params *params;
    int64_t input, output;
    float scale;
};

/* What the plan reads for an output pixel. */
struct resize_neighbours qrt_planned_place(struct resized_axis axis, int64_t i);

/* Whether a mode puts every pixel where the plan does, within `tolerance` of a pixel. */
bool qrt_places_alike(struct resized_axis axis, enum tf_mode mode, float tolerance);

#endif

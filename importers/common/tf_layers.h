/* The layers whose conventions TensorFlow and TFLite share. Builders behave as those of
 * calib/ops/build.h do, and take the operands of TensorFlow's ops of the same names. */
#ifndef QRT_IMPORTERS_COMMON_TF_LAYERS_H
#define QRT_IMPORTERS_COMMON_TF_LAYERS_H

#include "calib/ops/indexing.h"
#include "calib/ops/layers.h"

struct tf_strided_slice {
    struct value *x, *begin, *end, *strides;
    int64_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_mask;
};
struct value *qrt_build_tf_strided_slice(struct graph *graph, const char *name,
                                         const struct tf_strided_slice *slice);

/* A size of -1 takes the rest. */
struct value *qrt_build_tf_slice(struct graph *graph, const char *name, struct value *x,
                                 struct value *begin, struct value *size);

struct value *qrt_build_tf_reverse(struct graph *graph, const char *name, struct value *x,
                                   struct value *axes);

/* `paddings` is [rank][2]. `pads` gives the mode and the value. */
struct value *qrt_build_tf_pad(struct graph *graph, const char *name, struct value *x,
                               struct value *paddings, struct pads pads);

struct value *qrt_build_tf_space_to_depth(struct graph *graph, const char *name, struct value *x,
                                          int64_t block);
struct value *qrt_build_tf_depth_to_space(struct graph *graph, const char *name, struct value *x,
                                          int64_t block);

/* Of one or two axes. */
struct value *qrt_build_tf_space_to_batch(struct graph *graph, const char *name, struct value *x,
                                          struct value *blocks, struct value *paddings);
struct value *qrt_build_tf_batch_to_space(struct graph *graph, const char *name, struct value *x,
                                          struct value *blocks, struct value *crops);

struct tf_resize {
    enum resize_function function;
    bool align_corners, half_pixel_centers;
};
struct value *qrt_build_tf_resize(struct graph *graph, const char *name, struct value *image,
                                  struct value *size, struct tf_resize resize);

/* Fills in the crops that give `layer` an output of `shape`, under SAME or else VALID padding. */
bool qrt_find_tf_crops(struct graph *graph, struct transposed_conv *layer, struct shape shape,
                       bool same);

#endif

/* The conventions of images that ONNX and OpenVINO share. Builders behave as those of
 * calib/ops/build.h do. */
#ifndef QRT_IMPORTERS_COMMON_CHANNELS_FIRST_H
#define QRT_IMPORTERS_COMMON_CHANNELS_FIRST_H

#include "calib/ops/ops.h"
#include "calib/ops/sizes.h"

/* From [batch][channels][width] or [batch][channels][height][width] to the graph's layout, in which
 * the former has a height of 1; and back. */
struct value *qrt_build_to_image(struct graph *graph, struct value *x);
struct value *qrt_build_from_image(struct graph *graph, const char *name, struct value *image,
                                   int rank);

/* qrt_build_to_image, for an op that has no 1-D form. */
struct value *qrt_build_to_plane(struct graph *graph, struct value *x);

/* A transposed convolution's weights, in `count` groups: from [groups * inputs][height][width]
 * [outputs] to [groups * outputs][height][width][inputs]. */
struct value *qrt_build_swap_channels(struct graph *graph, struct value *weights, int64_t count);

/* What a resize makes of each axis. It starts as its input's shape. */
struct resize_target {
    struct shape shape;
    float scales[QRT_MAX_RANK]; /* 0 where only the size is given. */
};
/* Multiplies each of `axes` by its element of the known `scales`, and rounds down. A fixed size is
 * multiplied by scale + slack. */
bool qrt_scale_axes(struct graph *graph, struct resize_target *target, const int *axes,
                    const struct value *scales, float slack);

/* Whether the height or the width of `image` can shrink, and can grow. */
struct resize_trend {
    bool shrinks, grows;
};
struct resize_trend qrt_resize_trend(struct graph *graph, const struct value *image,
                                     const struct resize_attributes *resize);

enum block_move { TO_SPACE, TO_DEPTH };

struct blocks {
    enum block_move move;
    int64_t size;
    bool depth_first; /* Among the channels, the place within a block changes fastest. */
};
struct value *qrt_build_blocks(struct graph *graph, const char *name, struct value *x,
                               struct blocks blocks);

#endif

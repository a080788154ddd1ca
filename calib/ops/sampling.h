/* Reading an image, [batch][height][width][channels], at computed places. Builders behave as those
 * of build.h do, and give images of that layout. */
#ifndef QRT_CALIB_OPS_SAMPLING_H
#define QRT_CALIB_OPS_SAMPLING_H

#include "calib/ops/build.h"

enum grid_padding { GRID_ZEROS, GRID_BORDER, GRID_REFLECTION };

struct grid_sample {
    struct value *grid; /* [batch][rows][columns][2]: x and y, in -1..1. */
    enum grid_padding padding;
    bool nearest;        /* Else linear. */
    bool aligns_corners; /* -1 and 1 are the corner pixels' centres, not the image's edges. */
};
struct value *qrt_build_grid_sample(struct graph *graph, const char *name, struct value *image,
                                    const struct grid_sample *sample);

/* Cuts each box into bins, and takes the mean of ratio x ratio samples in each. */
struct roi_align {
    struct value *boxes;  /* [count][4]: x and y of two corners. */
    struct value *images; /* [count]: where in the batch each lies. */
    int64_t bins[2], ratio;
    float scale;     /* From the boxes' units to pixels. */
    bool half_pixel; /* Boxes move back by half a pixel. Else they are at least one pixel wide. */
};
struct value *qrt_build_roi_align(struct graph *graph, const char *name, struct value *image,
                                  const struct roi_align *align);

#endif

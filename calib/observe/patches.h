/* The first two moments of the patches that a weighted layer reads, from a few in each sample.
 *
 * A patch has outer * inner numbers, in the order of a row of weights. Its full matrix of products
 * would be too costly, so it is kept as two factors: one between taps (outer) and one between
 * channels (inner), and of the latter only square blocks along the diagonal. A short patch is not
 * factored: outer is 1. */
#ifndef QRT_CALIB_OBSERVE_PATCHES_H
#define QRT_CALIB_OBSERVE_PATCHES_H

#include "calib/observe/layer.h"

struct patch_statistics {
    int64_t groups, outer, inner, block;
    int64_t rows; /* The patches seen. */
    double *sums; /* [groups][outer][inner] */
    /* Lower triangles of sums of products. */
    float *inner_products; /* [groups][inner][block], at the tap outer / 2. */
    float *outer_products; /* [groups][outer][outer], over all channels. */
};

struct patch_statistics *qrt_patches_create(struct region *region, struct weight_layout layout);

struct patch_source {
    struct layer_geometry geometry;
    const float *image;
    uint32_t seed; /* Chooses the patches. */
};

void qrt_patches_add(struct patch_statistics *patches, const struct patch_source *source,
                     struct region *scratch);

#endif

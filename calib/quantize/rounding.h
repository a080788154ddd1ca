/* Rounding a layer's weights to s8 so that its output changes least. */
#ifndef QRT_CALIB_QUANTIZE_ROUNDING_H
#define QRT_CALIB_QUANTIZE_ROUNDING_H

#include "calib/observe/patches.h"
#include "calib/settings.h"

struct rounding_problem {
    struct weight_layout layout;
    struct layer_weights exact;
    const struct patch_statistics *patches;
    const struct quantization *input;
    const struct settings *settings;
};

struct rounded_weights {
    int bound;
    int8_t *integers;
    struct quantization grid;
    float *bias;
    /* The power of the layer's output and of the error in it, as the input's moments predict. */
    double signal, noise;
};

struct rounder;

/* Keeps `problem`, and does the work that all bounds share. */
struct rounder *qrt_rounder_create(struct region *region, const struct rounding_problem *problem);

/* The result lives in `region`. */
struct rounded_weights qrt_round_weights(const struct rounder *rounder, int bound,
                                         struct region *region);

/* The noise of a few of the rows, the same for each bound: good for comparing bounds. */
double qrt_sample_noise(const struct rounder *rounder, int bound);

/* The real weights that `rounded` stands for. */
float *qrt_restore_weights(const struct rounding_problem *problem,
                           const struct rounded_weights *rounded, struct region *region);

#endif

/* What each rounding costs at the outputs, and in which order to undo them. */
#ifndef QRT_CALIB_TUNE_SENSITIVITY_H
#define QRT_CALIB_TUNE_SENSITIVITY_H

#include "calib/tune/build.h"

/* Noise at the model's outputs, as probe.h measures it, by value id. */
struct sensitivity {
    const double *values;  /* From rounding the value. */
    const double *weights; /* From rounding its producer's weights. */
};

/* The noise of each node's weights, by the id of its output. */
const double *qrt_weight_noises(struct region *region, const struct workshop *workshop,
                                const struct findings *findings);

/* The noise of each value that is rounded under `overrides`; or NULL. */
const double *qrt_value_noises(struct region *region, const struct workshop *workshop,
                               const struct override *overrides, qrt_error *error);

/* The nodes that must return to float together, to undo one rounding. */
struct move {
    const struct value *value;
    bool weights; /* It undoes the rounding of the producer's weights, not of the value. */
    const struct node **nodes;
    size_t count;
};

struct moves {
    struct move *items;
    size_t count;
};

/* Ranks the moves by the noise that each removes for its multiply-adds, after those before it.
 * Nodes that the settings force are in none. */
struct moves qrt_rank_moves(struct region *region, const struct workshop *workshop,
                            const struct findings *findings, struct sensitivity sensitivity);

#endif

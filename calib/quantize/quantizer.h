/* The quantizer's state, which quantizer.c fills and apply.c reads. */
#ifndef QRT_CALIB_QUANTIZE_QUANTIZER_H
#define QRT_CALIB_QUANTIZE_QUANTIZER_H

#include "calib/quantize/bounds.h"
#include "calib/quantize/rounding.h"
#include "calib/quantize/scheme.h"

/* Weights that were rounded once, and the input grid that they are for. */
struct rounding {
    struct rounding_problem problem;
    struct rounded_weights weights;
    struct rounding *earlier;
};

struct weighted_layer {
    struct bound_choice choice;
    double gain; /* Noise at the model's outputs, for each unit of `rounded_weights.noise`. */
    struct rounding *latest;
};

struct quantizer {
    struct region *region;
    const struct statistics *statistics;
    const struct settings *settings;
    /* By value id. */
    struct need *needs;
    struct weighted_layer *layers;
    float *const *bias_shifts; /* Against the drift of the scheme without overrides; or NULL. */
};

struct scheme qrt_quantizer_scheme(const struct quantizer *quantizer, struct region *region,
                                   const struct override *overrides);

/* A weighted node's weights under a scheme, which are rounded only if they never were. */
const struct rounded_weights *qrt_quantizer_weights(struct quantizer *quantizer,
                                                    const struct scheme *scheme,
                                                    const struct node *node);

#endif

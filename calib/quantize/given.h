/* Quantizing as the model itself says (calib/ops/quantized.h), which needs no data. The quantizer
 * leaves the layers that this covers alone, so a model can be part given and part calibrated. */
#ifndef QRT_CALIB_QUANTIZE_GIVEN_H
#define QRT_CALIB_QUANTIZE_GIVEN_H

#include "calib/quantize/quantize.h"

/* Whether the model gives all that a weighted node of a float graph needs to run in int8. */
bool qrt_is_given_layer(const struct graph *graph, const struct node *node);

struct given_census {
    bool quantized;              /* The model rounds something. */
    int64_t layers, open_layers; /* Weighted nodes, and those of them that are not given. */
};

struct given_census qrt_count_given(const struct graph *graph);

/* Stores values on the model's grids, and turns its weights back into their integers. `graph` is a
 * clone of `original`, either fresh or as qrt_quantize left it along with `findings`. */
void qrt_quantize_as_given(const struct graph *original, struct graph *graph,
                           const struct settings *settings, struct findings *findings);

/* Leaves the layers whose model finds their inputs' ranges as it runs open to calibration. */
void qrt_open_dynamic_layers(struct graph *graph);

#endif

/* Measuring what a rounding costs at the model's outputs, on the statistics' witnesses.
 *
 * Noise is the power of an output's error over that output's variance, summed over the outputs.
 * The noises of separate roundings add up. An output that a softmax writes is judged by its
 * logits, one that is picked by its candidates, and integers by their deciders
 * (calib/ops/picks.h). */
#ifndef QRT_CALIB_QUANTIZE_PROBE_H
#define QRT_CALIB_QUANTIZE_PROBE_H

#include "calib/quantize/rounding.h"
#include "calib/quantize/scheme.h"

struct prober;

struct prober *qrt_prober_create(struct region *region, const struct statistics *statistics,
                                 const struct settings *settings, struct reporter *reporter,
                                 qrt_error *error);

/* A node's multiply-adds on a witness. */
int64_t qrt_probe_macs(const struct prober *prober, const struct node *node);

/* The noise of all of a scheme's activations together, with exact weights. `bias_shifts` is NULL,
 * or as from qrt_measure_drift. */
bool qrt_probe_scheme(struct prober *prober, const struct scheme *scheme, float *const *bias_shifts,
                      double *noise, qrt_error *error);

/* One rounding alone: of a value, to `grid` or by rows or both, or else of its producer's weights.
 */
struct probe {
    const struct quantization *grid;
    bool per_row;
    struct powers *own; /* If not NULL, takes those of the value itself and of its error. */
    const struct rounding_problem *problem;
    const struct rounded_weights *weights;
};

/* Of a value's rounding; empty if it has none. */
struct probe qrt_storage_probe(const struct storage *storage);

/* Rounds a value's array in place, if its storage does. It clears `scratch`. */
void qrt_round_as_stored(const struct storage *storage, const struct array *array,
                         struct region *scratch);

/* Adds a number to each channel of an f32 image, in place. */
void qrt_shift_channels(const struct array *image, const float *shifts);

/* Takes a probe for each value id, most of them empty, and returns their noises; or NULL. */
const double *qrt_probe_each(struct prober *prober, const struct probe *probes, qrt_error *error);

#endif

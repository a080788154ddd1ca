/* Rounding an activation errs evenly to both sides, but not after the next ReLU, and not on a flat
 * background. So each channel's mean drifts from fp32's, which its layer's bias can take back. */
#ifndef QRT_CALIB_QUANTIZE_DRIFT_H
#define QRT_CALIB_QUANTIZE_DRIFT_H

#include "calib/quantize/scheme.h"

/* Measures it on the first `witness_count` witnesses, at least two, of a graph without loops.
 * Returns, by value id, what to add to the bias of each int8 convolution; or NULL. */
float *const *qrt_measure_drift(struct region *region, const struct scheme *scheme,
                                int witness_count, qrt_error *error);

#endif

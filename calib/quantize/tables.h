/* Computing an activation function, where its table serves badly.
 *
 * A table rounds on both sides, and has one scale for all channels. So swish's dip of 0.28 can
 * vanish within one step, in channels that never leave it. Instead, the convolution can write f32,
 * and the function round just once, with a scale for each channel. */
#ifndef QRT_CALIB_QUANTIZE_TABLES_H
#define QRT_CALIB_QUANTIZE_TABLES_H

#include "calib/quantize/probe.h"

/* Sets `wide_value` in `needs`, for the input of each function where that is worth its time.
 * `noise` is that of all of the scheme's activations together. */
bool qrt_choose_computed_functions(struct prober *prober, const struct scheme *scheme, double noise,
                                   struct need *needs, bool *changed, qrt_error *error);

#endif

/* Ranges for each row, found at run time, for the inputs of dense layers that one range serves
 * badly: a transformer has a few tokens whose activations are many times those of the others. */
#ifndef QRT_CALIB_QUANTIZE_ROWS_H
#define QRT_CALIB_QUANTIZE_ROWS_H

#include "calib/quantize/probe.h"

/* Sets `row_ranges` in those of `needs` where that is worth its time. `noise` is that of all of the
 * scheme's activations together. */
bool qrt_choose_row_ranges(struct prober *prober, const struct scheme *scheme, double noise,
                           struct need *needs, bool *changed, qrt_error *error);

#endif

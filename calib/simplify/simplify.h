/* Rewrites that keep a float graph's meaning. */
#ifndef QRT_CALIB_SIMPLIFY_SIMPLIFY_H
#define QRT_CALIB_SIMPLIFY_SIMPLIFY_H

#include "calib/graph/graph.h"
#include "calib/settings.h"

/* Folds constants, and runs the passes that `settings` leaves on. */
bool qrt_simplify(struct graph *graph, const struct settings *settings, qrt_error *error);

#endif

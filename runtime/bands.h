/* Running a convolution and the pooling or function that alone reads it as one, band by band.
 *
 * A band is some rows of the reader's output. Both steps are bound anew to each, with the rows
 * between them in the worker's scratch, so a map that is larger than the cache is never written
 * out. */
#ifndef QRT_RUNTIME_BANDS_H
#define QRT_RUNTIME_BANDS_H

#include "runtime/binding.h"

struct bands {
    struct step step; /* Has the tasks and the scratch. Its state is this whole. */
    const struct bound_step *conv, *reader;
    int64_t rows, count; /* Of the output in a band, and bands in an image. */
    int64_t between;     /* Where those rows lie in the scratch, after the steps' own. */
};

/* Sets `bandable` in the plan's notes. False when out of memory. */
bool qrt_find_bandable(qrt_plan *plan);

/* False unless the step has such a reader, and the two gain from bands. Both are bound. */
bool qrt_cut_bands(const struct binding *binding, size_t step, struct bands *bands);

void qrt_run_bands(const struct step *step, int64_t task, void *scratch);

#endif

/* From a graph to a plan: decides where each value lives, and lets each op emit its steps. */
#ifndef QRT_CALIB_PACK_PACK_H
#define QRT_CALIB_PACK_PACK_H

#include "calib/pack/writer.h"
#include "calib/settings.h"

/* What a plan carries beside its steps. All of it is optional. */
struct plan_notes {
    const struct preprocess *const *preprocess; /* For each input; NULL for one that is no image. */
    const char *const *class_names;
    size_t class_count;
    const char *options; /* A JSON object. */
};

/* The plan lives in the graph's region. */
bool qrt_pack(struct graph *graph, const struct settings *settings, const struct plan_notes *notes,
              struct plan_bytes *plan, qrt_error *error);

#endif

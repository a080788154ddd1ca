/* From a graph to a plan: decides where each value lives, and lets each op emit its steps. */
#ifndef QRT_CALIB_PACK_PACK_H
#define QRT_CALIB_PACK_PACK_H

#include "calib/pack/writer.h"
#include "calib/settings.h"

/* Where a node's first output lies once its steps, first_step..end_step - 1, have run. */
struct placement {
    struct view view;
    uint32_t first_step, end_step;
};

/* What a plan carries beside its steps. All of it is optional. */
struct plan_notes {
    const struct preprocess *const *preprocess; /* For each input; NULL for one that is no image. */
    const char *const *class_names;
    size_t class_count;
    const char *options;          /* A JSON object. */
    struct placement *placements; /* Not carried but filled in, by value id. */
};

/* The plan lives in the graph's region. */
bool qrt_pack(struct graph *graph, const struct settings *settings, const struct plan_notes *notes,
              struct plan_bytes *plan, qrt_error *error);

#endif

/* One plan from a simplified graph: quantized, fused and packed; and a context to run it in. */
#ifndef QRT_CALIB_TUNE_BUILD_H
#define QRT_CALIB_TUNE_BUILD_H

#include "calib/pack/pack.h"
#include "calib/quantize/quantize.h"

/* What all builds of one compile share. */
struct workshop {
    const struct graph *graph; /* In float. */
    const struct settings *settings;
    struct plan_notes notes;
    struct reporter *reporter;
    bool given; /* The model is quantized, at least in part, and the plan is to follow it. */
    /* Both NULL where nothing is calibrated. */
    const struct statistics *statistics;
    struct quantizer *quantizer;
};

struct build {
    const struct graph *source;  /* The workshop's. */
    struct graph *graph;         /* Fused. */
    const struct graph *unfused; /* The same before that, with the same ids. */
    const bool *unrounded;       /* What qrt_fuse returned. */
    struct findings findings;    /* Empty for a plan in fp32. */
    struct placement *placements;
    struct plan_bytes bytes;
};

/* `overrides` is as for qrt_quantize. */
bool qrt_build_plan(struct region *region, const struct workshop *workshop,
                    const struct override *overrides, struct build *build, qrt_error *error);

/* A context for a build's plan, which is its `binding.plan`. Both live in `region`. */
qrt_context *qrt_build_context(struct region *region, const struct workshop *workshop,
                               const struct build *build, qrt_error *error);

/* These tie a plan or a context, which may be NULL, to a region. */
qrt_plan *qrt_plan_keep(struct region *region, qrt_plan *plan);
qrt_context *qrt_context_keep(struct region *region, qrt_context *context);

#endif

/* The compiler from end to end: simplify, observe, quantize, fuse, pack, and compare with fp32. */
#ifndef QRT_CALIB_COMPILE_H
#define QRT_CALIB_COMPILE_H

#include "calib/observe/saved.h"
#include "calib/pack/pack.h"
#include "calib/reporter.h"
#include "calib/settings.h"

#include <jansson.h>

struct compile_job {
    struct graph *graph;           /* As imported. */
    const struct samples *samples; /* May be NULL for fp32, or with saved statistics. */
    struct settings settings;
    struct plan_notes notes;
    struct reporter *reporter;
    /* Statistics of earlier runs, to which those of the samples are added. */
    const struct saved_statistics *saved;
    size_t saved_count;
    bool save_statistics;
};

/* All live as long as the graph's region. */
struct compile_result {
    struct plan_bytes plan;
    json_t *summary;
    struct saved_statistics statistics; /* If the job asked for them. */
};

bool qrt_compile_graph(const struct compile_job *job, struct compile_result *result,
                       qrt_error *error);

#endif

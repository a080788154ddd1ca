/* The compiler from end to end: simplify, observe, quantize, fuse, pack, and compare with fp32. */
#ifndef QRT_CALIB_COMPILE_H
#define QRT_CALIB_COMPILE_H

#include "calib/observe/samples.h"
#include "calib/pack/pack.h"
#include "calib/reporter.h"
#include "calib/settings.h"

#include <jansson.h>

struct compile_job {
    struct graph *graph;           /* As imported. */
    const struct samples *samples; /* May be NULL for fp32. */
    struct settings settings;
    struct plan_notes notes;
    struct reporter *reporter;
};

/* Both live as long as the graph's region. */
struct compile_result {
    struct plan_bytes plan;
    json_t *summary;
};

bool qrt_compile_graph(const struct compile_job *job, struct compile_result *result,
                       qrt_error *error);

#endif

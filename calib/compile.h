/* The compiler from end to end: simplify, observe, quantize, fuse, pack, and compare with fp32. */
#ifndef QRT_CALIB_COMPILE_H
#define QRT_CALIB_COMPILE_H

#include "calib/observe/saved.h"
#include "calib/report/diagnosis.h"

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
    bool statistics_only; /* Stop there: the result has no plan. */
    /* Optional: may refuse the simplified graph, before the long work. */
    bool (*check)(const void *user, const struct graph *graph, qrt_error *error);
    const void *check_user;
    const struct samples *to_score; /* Optional: what `goal` is judged on. */
    struct goal goal;
    int64_t label_offset; /* That the labels have had, for messages. */
    bool timed;           /* Measure each layer's time too. */
};

/* All live as long as the graph's region. */
struct compile_result {
    struct plan_bytes plan;
    struct diagnosis diagnosis;
    struct saved_statistics statistics; /* If the job asked for them. */
};

/* A missed goal is no failure here: the result is the best plan, and its tuning has a blocker. */
bool qrt_compile_graph(const struct compile_job *job, struct compile_result *result,
                       qrt_error *error);

#endif

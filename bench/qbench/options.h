/* qbench's own options, beside those that it shares with `qrt eval`. */
#ifndef QRT_BENCH_QBENCH_OPTIONS_H
#define QRT_BENCH_QBENCH_OPTIONS_H

#include "importers/api/job.h"

struct counts {
    int64_t *items;
    size_t count;
};

/* All zeros is the default. */
struct bench_options {
    struct counts threads, batches;
    struct texts isas;
    int64_t runs;
    int bound; /* Its place in "8|4|2|0", from 1. */
    const char *plan;
    bool profile, skip_prepare;
};

static inline struct bench_options *bench_options_of(const struct job *job) {
    return job->request.extra;
}

extern const struct extra_options qrt_plan_options, qrt_kernels_options;

#endif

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
    struct counts threads, batches, instances;
    struct texts isas;
    int64_t runs;
    int bound; /* Its place in "8|4|2|0", from 1. */
    double tolerance;
    const char *plan, *newer, *harness;
    const char *output, *csv, *trace, *html;
    bool profile, skip_prepare;
};

static inline struct bench_options *bench_options_of(const struct job *job) {
    return job->request.extra;
}

extern const struct extra_options qrt_plan_options, qrt_kernels_options, qrt_tune_options,
    qrt_check_options, qrt_compare_options;

#endif

/* Where a run's time goes, step by step. */
#ifndef QRT_BENCH_QBENCH_PROFILE_H
#define QRT_BENCH_QBENCH_PROFILE_H

#include "bench/qbench/subject.h"
#include "bench/qbench/timing.h"

/* Each step's times over up to `runs` runs, or NULL. A step in a loop counts all of its trips. */
struct times *qrt_time_steps(struct region *region, struct instance *instance, int64_t runs,
                             qrt_error *error);

/* Adds steps, kinds and limits to `row`. */
bool qrt_profile(struct region *region, struct instance *instance, int64_t runs, json_t *row,
                 qrt_error *error);

#endif

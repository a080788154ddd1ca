/* The two ways to time a plan, each beside the fp32 baseline if the job has one. */
#ifndef QRT_BENCH_QBENCH_MODES_H
#define QRT_BENCH_QBENCH_MODES_H

#include "bench/baseline/baseline.h"
#include "bench/qbench/subject.h"
#include "bench/qbench/timing.h"

/* Adds what it measures to `row`. */
typedef bool bench_mode(struct region *region, const struct subject *subject, struct setup setup,
                        json_t *row, qrt_error *error);

/* One context: its times, start-up costs, memory and, if the options ask for it, profile. */
bench_mode qrt_measure_latency;

/* Several contexts at once, each on cores of its own. */
bench_mode qrt_measure_throughput;

/* These add to a row, and warn where a figure cannot be trusted. Keys follow `prefix`. */
void qrt_put_times(struct reporter *reporter, json_t *row, const char *prefix, struct times times);
void qrt_put_untuned_share(struct reporter *reporter, json_t *row, double share);

/* A contender's `run`. */
bool qrt_run_baseline(void *baseline, qrt_error *error);

#endif

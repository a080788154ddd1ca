/* Latency mode: one context at a time, beside the fp32 baseline. */
#ifndef QRT_BENCH_QBENCH_LATENCY_H
#define QRT_BENCH_QBENCH_LATENCY_H

#include "bench/qbench/subject.h"
#include "bench/qbench/timing.h"

/* Adds times, start-up costs, memory and, if the options ask for it, a profile to `row`. */
bool qrt_measure_latency(struct region *region, const struct subject *subject, struct setup setup,
                         json_t *row, qrt_error *error);

/* Adds p50_ms and its kin, each after `prefix`. */
void qrt_put_times(struct region *region, json_t *row, const char *prefix, struct times times);

#endif

/* The fp32 baseline: a graph on oneDNN as a tuned framework would run it, with oneDNN's preferred
 * layouts, fused post-ops, weights reordered once and buffers reused. */
#ifndef QRT_BENCH_BASELINE_BASELINE_H
#define QRT_BENCH_BASELINE_BASELINE_H

#include "calib/graph/graph.h"

struct baseline;

/* Builds it for a simplified graph and these inputs, whose memory every run reads. It runs on the
 * threads that qrt_use_threads has chosen. */
struct baseline *qrt_baseline_create(struct region *region, const struct graph *graph,
                                     const struct array *inputs, qrt_error *error);

/* Returns the outputs, or NULL. */
const struct array *qrt_baseline_run(struct baseline *baseline, qrt_error *error);

/* The share of all runs' time that went to ops which oneDNN lacks, and which ran as plain loops. */
double qrt_baseline_untuned_share(const struct baseline *baseline);

#endif

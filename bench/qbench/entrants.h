/* One layer on one thread, ready to be timed: by qrt's step, and by each peer that has it. */
#ifndef QRT_BENCH_QBENCH_ENTRANTS_H
#define QRT_BENCH_QBENCH_ENTRANTS_H

#include "bench/qbench/layers.h"
#include "bench/qbench/timing.h"

/* It has run once. */
struct entrant {
    struct contender contender;
    const char *name;   /* Of the kernel that it chose; may be NULL. */
    const void *output; /* Of that run, channels last. */
    int64_t macs;       /* These two are qrt's alone. */
    int bound;          /* -1 for a layer that has none. */
};

struct entrants {
    struct entrant *items;
    size_t count;
};

struct trial_layer {
    struct region *region;
    const struct bench_layer *layer;
    struct layer_data data;
    struct entrants entrants; /* Each function below adds to them. */
};

/* The layer as the compiler lowers it: its step, and the filling of its input's border. */
bool qrt_enter_step(struct trial_layer *trial, const char *isa, qrt_error *error);

/* Every way that oneDNN has of computing an int8 layer, in the layouts that it prefers. */
bool qrt_enter_onednn(struct trial_layer *trial, qrt_error *error);

/* An fp32 matmul, if libxsmm was built in and has kernels for this CPU. */
void qrt_enter_xsmm(struct trial_layer *trial);

/* NULL without libxsmm. */
const char *qrt_xsmm_version(void);

/* Holds the peers to the instructions of `isa`. It works only before their first use. */
void qrt_limit_onednn(const char *isa);
void qrt_limit_xsmm(const char *isa);

#endif

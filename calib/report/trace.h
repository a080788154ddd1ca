/* Following a packed plan step by step, beside the fp32 model. */
#ifndef QRT_CALIB_REPORT_TRACE_H
#define QRT_CALIB_REPORT_TRACE_H

#include "calib/tune/build.h"

/* How a tensor of the plan differs from fp32's. The powers are sums of squares. */
struct difference {
    int64_t rows; /* How many numbers each channel has held; 0 if it was not compared. */
    double signal, noise;
    double spread;                    /* fp32's power about its mean. */
    double fp32_detail, plan_detail;  /* The power about each channel's own mean. */
    int64_t fp32_non_finite, spoiled; /* The second counts where only the plan is not finite. */
    /* The samples that have detail by themselves, and those of them in which the plan loses it, or
     * has more noise than the sample has spread. */
    int64_t detailed_samples, collapsed_samples, drowned_samples;
};

#define COLLAPSED_DETAIL 1e-3 /* Of fp32's. */
#define CONSTANT_DETAIL 1e-13 /* Of the signal: a float's own rounding. */

/* A node of the fused graph that has steps. */
struct layer_trace {
    const struct node *node;
    const struct node_finding *finding; /* NULL for a conversion, and in an fp32 plan. */
    struct difference difference;       /* With all the error of the layers before it. */
    double own_sqnr_db;                 /* From its weights and its output's grid; or NaN. */
    double milliseconds;
};

struct trace {
    const struct build *build;
    int64_t samples;
    struct layer_trace *layers; /* In running order. */
    size_t layer_count;
    struct layer_trace **layer_of; /* By value id of the fused graph; or NULL. */
    struct difference *outputs;
    double agreement, sqnr_db; /* As in a score. */
};

/* The trace lives in the build's region. `samples` may be empty. A very large model is given only
 * the first few. */
bool qrt_trace(const struct workshop *workshop, const struct build *build,
               const struct samples *samples, struct trace *trace, qrt_error *error);

/* Gives each layer its least time over a few runs. */
bool qrt_trace_time(const struct workshop *workshop, const struct sample *sample,
                    struct trace *trace, qrt_error *error);

/* NaN for a tensor that was not compared. */
double qrt_difference_db(const struct difference *difference);

/* The layers that have an error of their own, worst first, and then NULL. */
const struct layer_trace **qrt_worst_layers(struct region *region, const struct trace *trace);

#endif

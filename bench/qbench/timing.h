/* Timing contenders against each other, and the statistics of their times. */
#ifndef QRT_BENCH_QBENCH_TIMING_H
#define QRT_BENCH_QBENCH_TIMING_H

#include "calib/reporter.h"

/* In milliseconds. */
struct times {
    double min, p50, p90, p99;
    double spread; /* The interquartile range over the median. */
    int64_t runs;
};

struct contender {
    bool (*run)(void *user, qrt_error *error);
    void *user;
    struct times times; /* Filled by the race. */
};

struct race {
    struct contender *contenders;
    size_t count;
    int64_t runs;              /* Of each contender. 0 asks for as many as take `milliseconds`. */
    double milliseconds;       /* For each contender. */
    struct reporter *reporter; /* Optional. */
};

/* The contenders take turns, in an order that reverses from round to round, so that a drift in the
 * machine's speed meets all alike. Each turn starts with untimed runs, which refill the caches and
 * outlast the spinning of the last contender's threads. */
bool qrt_race(struct region *region, const struct race *race, qrt_error *error);

/* Runs at least once, and lowers `fastest` to the fastest run. */
bool qrt_warm_up(const struct contender *contender, double milliseconds, double *fastest,
                 qrt_error *error);

/* Sorts `milliseconds`, of which there is at least one. */
struct times qrt_times_of(double *milliseconds, int64_t count);

double qrt_milliseconds_since(int64_t nanoseconds);

/* Warns if a spread is so wide that the median means little. */
void qrt_warn_of_noise(struct reporter *reporter, double spread);

#endif

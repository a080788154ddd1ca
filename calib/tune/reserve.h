/* Holding samples aside from calibration, to compare the plan with fp32 on.
 *
 * The reserve is the samples with the smallest hashes. Saved statistics carry theirs whole, and a
 * sample is observed once another displaces it, so shards end with the reserve of one run. */
#ifndef QRT_CALIB_TUNE_RESERVE_H
#define QRT_CALIB_TUNE_RESERVE_H

#include "calib/observe/statistics.h"

enum {
    RESERVE_SIZE = 16,
    FEWEST_FOR_RESERVE = 64, /* With fewer samples in all, calibration needs every one. */
};

struct reserve;

/* Keeps its arguments, and lives in the statistics' region. */
struct reserve *qrt_reserve_create(struct statistics *statistics, const struct settings *settings,
                                   struct reporter *reporter);

/* As qrt_observe, but for what the reserve keeps, which becomes the statistics' `unseen`. */
bool qrt_reserve_observe(struct reserve *reserve, const struct samples *samples, qrt_error *error);

/* After the last sample: observes the reserve too, if there have been too few. */
bool qrt_reserve_close(struct reserve *reserve, qrt_error *error);

/* The statistics' unseen samples, or else their witnesses. */
struct samples qrt_samples_to_compare(const struct statistics *statistics);

#endif

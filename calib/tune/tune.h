/* The search for the fastest plan that meets a goal: better methods first, then float layers. */
#ifndef QRT_CALIB_TUNE_TUNE_H
#define QRT_CALIB_TUNE_TUNE_H

#include "calib/tune/goal.h"

struct tuning_trial {
    const char *change; /* For people. */
    const struct override *overrides;
    struct score score;
    double int8_mac_share;
    bool met;
};

struct tuning {
    const struct judge *judge;
    struct tuning_trial *trials;
    size_t trial_count;
    size_t chosen;       /* The fastest that met the goal, or else the best. */
    const char *blocker; /* If none did: why, and what to do. */
};

/* Fails only for what is no missed goal. The result lives in the graph's region. */
bool qrt_tune(const struct workshop *workshop, const struct judge *judge, struct tuning *tuning,
              qrt_error *error);

#endif

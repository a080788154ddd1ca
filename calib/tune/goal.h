/* An accuracy goal, and the data that plans are judged on. */
#ifndef QRT_CALIB_TUNE_GOAL_H
#define QRT_CALIB_TUNE_GOAL_H

#include "calib/tune/build.h"
#include "calib/tune/score.h"

enum loss_kind {
    LOSS_UNSET,
    LOSS_RELATIVE, /* A share of fp32's score. For SQNR, the noise's share of the signal. */
    LOSS_ABSOLUTE, /* In the metric's units. For SQNR, as above. */
    LOSS_DECIBELS, /* The least SQNR. */
};

struct loss {
    enum loss_kind kind;
    double amount;
};

/* All zeros is the default. Without a loss, the plan is scored and not tuned. */
struct goal {
    struct loss loss;
    struct metric metric;
    int64_t max_trials, max_seconds; /* 0 is no limit. */
};

struct judge {
    struct goal goal; /* With its metric settled. */
    struct scoring scoring;
    struct score fp32;
    double target; /* The least score that meets the goal. */
};

/* Checks the goal, and scores fp32 on all of `samples`: what is wrong with either fails here. */
struct judge *qrt_judge_create(const struct workshop *workshop, const struct goal *goal,
                               const struct samples *samples, qrt_error *error);

bool qrt_judge_build(const struct judge *judge, const struct workshop *workshop,
                     const struct build *build, struct score *score, qrt_error *error);

/* Scores fp32 on a few labelled samples, and on more only if those look like chance. */
bool qrt_spot_check(const struct workshop *workshop, const struct samples *samples,
                    struct score *score, qrt_error *error);

#endif

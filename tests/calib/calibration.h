/* The calibrator's stages, one call each. Each fails the test on an error. */
#ifndef QRT_TESTS_CALIB_CALIBRATION_H
#define QRT_TESTS_CALIB_CALIBRATION_H

#include "calib/quantize/quantize.h"
#include "tests/support/plan.h"

/* Samples named "sample 0" and so on, for a graph with one input. */
const struct samples *samples_of(const struct test *test, struct array *arrays, int64_t count);

/* `count` arrays, uniform in -1..1. */
struct array *random_arrays(const struct test *test, qrt_shape shape, int64_t count);

/* An image whose neighbouring pixels, and channels, are alike. */
struct array smooth_image(const struct test *test, qrt_shape shape);

/* A weighted node's constants, to be changed before the graph is used. */
float *weights_of(const struct value *output);
float *bias_of(const struct value *output);

struct value *add_scaling(struct builder *builder, struct value *x, float scale, float shift);

struct calibration {
    struct reporter *reporter;
    struct statistics *statistics;
    struct quantizer *quantizer;
    struct graph *graph; /* Quantized, and not fused. */
    struct findings findings;
};

/* Fills in the reporter and the statistics alone. */
struct calibration observe(const struct test *test, const struct graph *graph,
                           const struct samples *samples);

/* Takes the graph as it is, without simplifying it. */
struct calibration calibrate(const struct test *test, const struct graph *graph,
                             const struct samples *samples, struct settings settings);

/* The finding of the node that writes a value of the float graph. */
struct node_finding finding_of(const struct findings *findings, const struct value *value);

/* What a value of the float graph has become in a clone. */
const struct value *twin_of(const struct graph *clone, const struct value *value);

/* The first output of the float graph, and of the calibration's plan. */
struct comparison {
    const float *exact, *found;
    int64_t count;
    double sqnr_db;
};
struct comparison compare(const struct test *test, const struct calibration *calibration,
                          struct array input);

#define assert_above(found, limit)                                                                 \
    do {                                                                                           \
        double found_ = (found), limit_ = (limit);                                                 \
        if (!(found_ > limit_))                                                                    \
            fail_msg("%s is %g, not above %g", #found, found_, limit_);                            \
    } while (0)

#endif

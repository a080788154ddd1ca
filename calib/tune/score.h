/* Scoring a plan on samples: against their labels, and against the fp32 model's outputs. */
#ifndef QRT_CALIB_TUNE_SCORE_H
#define QRT_CALIB_TUNE_SCORE_H

#include "calib/observe/engine.h"
#include "calib/observe/samples.h"
#include "calib/reporter.h"
#include "calib/tune/metric.h"

enum { TOP_COUNT = 5, SQNR_OF_EQUALS_DB = 200, FEWEST_TO_JUDGE = 20 };

/* Shares of the labelled samples. */
struct accuracy {
    double top1, top5;
    double one_above, one_below; /* The best class is the label's neighbour. */
};

/* What could not be measured is NaN. */
struct score {
    int64_t samples, classes;
    struct accuracy plan, fp32;
    double agreement; /* The share of rows of the first output whose best class is fp32's. */
    double sqnr_db;   /* Of the worst output. */
    double metric, fp32_metric;
};

/* Keeps the fp32 outputs for as many of one set of samples as fit in a budget. */
struct output_cache;
struct output_cache *qrt_output_cache_create(struct region *region, int64_t samples, size_t budget);

struct scoring {
    const qrt_plan *plan; /* NULL scores the fp32 model alone. */
    qrt_context *context;
    struct engine *fp32; /* Optional. It has the plan's inputs and outputs, in their order. */
    const struct samples *samples;
    struct reporter *reporter;
    const struct metric *metric; /* Optional, as is the cache. */
    struct output_cache *cache;
    const bool *uncompared; /* Optional: the outputs that agreement and SQNR leave out. */
    bool any_label;         /* A label beyond the classes is a miss, and no error. */
};

bool qrt_score(const struct scoring *scoring, struct score *score, qrt_error *error);

/* Whether a top-1 is no better than guessing, within three standard deviations. */
bool qrt_is_near_chance(double top1, int64_t classes, int64_t samples);

/* Warns of such a top-1, with its likely cause. `label_offset` has been added to the labels. */
void qrt_warn_of_chance(struct reporter *reporter, const struct score *score, int64_t label_offset);

/* Counts the rows of an output, and those whose best class is `expected`'s, which may be NULL. */
void qrt_add_agreement(const struct array *found, const struct array *expected, struct ratio *rows);

bool qrt_bind_arrays(struct region *region, const qrt_plan *plan, qrt_context *context,
                     const struct array *inputs, qrt_error *error);

/* Binds the context to `inputs` and runs it. Returns the outputs in `region`, or NULL. */
struct array *qrt_run_arrays(struct region *region, const qrt_plan *plan, qrt_context *context,
                             const struct array *inputs, qrt_error *error);

/* How many classes an output of this shape scores: it has one long axis after its batch. Else 0. */
int64_t qrt_class_count(const qrt_shape *shape);

/* The length of the rows whose best classes are compared for agreement; or 0. */
int64_t qrt_row_width(const qrt_shape *shape);

double qrt_array_number(const struct array *array, int64_t index);

/* The indices, from `first`, of the `count` best of `classes` scores. Of equals, the first wins. */
void qrt_best_classes(const struct array *scores, int64_t first, int64_t classes, int64_t *best,
                      int64_t count);

#endif

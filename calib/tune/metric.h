/* What a plan is judged by. For every metric, higher is better. */
#ifndef QRT_CALIB_TUNE_METRIC_H
#define QRT_CALIB_TUNE_METRIC_H

#include "calib/observe/samples.h"
#include "qrt/compile.h"

#include <math.h>

enum metric_kind {
    METRIC_UNSET,
    METRIC_TOP, /* The label is among the best `top` classes. */
    METRIC_AGREEMENT,
    METRIC_SQNR, /* In dB. */
    METRIC_COSINE,
    METRIC_BOXES,
    METRIC_CALLBACK,
};

static inline bool metric_is_share(enum metric_kind kind) {
    return kind == METRIC_TOP || kind == METRIC_AGREEMENT || kind == METRIC_BOXES;
}

/* Where a detector's results are, and how they are matched. */
struct box_options {
    const char *output, *scores_output; /* Without the second, scores follow each box. */
    const char *classes_output;         /* Without it, a box's class is its best score's. */
    bool centres;                       /* A box is its centre and size, not two corners. */
    double iou, min_score;
    size_t output_index, scores_index, classes_index; /* Found by qrt_metric_settle. */
};

struct metric {
    enum metric_kind kind;
    int64_t top;
    struct box_options boxes;
    qrt_metric_callback *callback;
    void *user;
};

static inline bool metric_names_outputs(const struct metric *metric) {
    return metric->boxes.output || metric->boxes.scores_output || metric->boxes.classes_output;
}

static inline bool metric_is_given(const struct metric *metric) {
    return metric->kind || metric->callback || metric_names_outputs(metric);
}

/* What a metric has to work with. */
struct metric_subject {
    qrt_port *outputs;
    size_t output_count;
    bool labelled, has_fp32;
};

/* Fills in the defaults, and fails if the metric cannot be measured. */
bool qrt_metric_settle(struct metric *metric, const struct metric_subject *subject,
                       qrt_error *error);

/* As `--metric` spells it. */
const char *qrt_metric_name(struct region *region, const struct metric *metric);

/* A value for people: "97.50%", "21.3 dB". */
const char *qrt_metric_text(struct region *region, const struct metric *metric, double value);

/* The outputs for one sample. */
struct answers {
    struct region *region; /* Cleared after the sample. */
    const struct sample *sample;
    const struct array *found, *expected; /* The second is fp32's, and may be NULL. */
    size_t output_count;
};

struct ratio {
    double part, whole;
};

static inline double ratio_value(struct ratio ratio) {
    return ratio.whole > 0 ? ratio.part / ratio.whole : NAN;
}

/* Adds a sample. Agreement and SQNR add nothing here, as every score has them. */
bool qrt_metric_add(const struct metric *metric, const struct answers *answers, struct ratio *ratio,
                    qrt_error *error);

#endif

/* Opening data of any form as samples for a model. */
#ifndef QRT_IMPORTERS_DATA_DATA_H
#define QRT_IMPORTERS_DATA_DATA_H

#include "calib/observe/samples.h"
#include "calib/reporter.h"
#include "importers/data/text.h"
#include "qrt/compile.h"
#include "runtime/preprocess.h"

/* What the data must fit: a model or a plan. */
struct signature {
    const qrt_port *inputs;
    size_t input_count;
    const struct preprocess **preprocess; /* For each input; NULL where there is none. */
    int64_t classes;                      /* How many a classifier tells apart, else 0. */
    struct texts class_names;             /* Those that a plan already has. */
};

struct memory_samples {
    size_t count;
    qrt_sample_callback *read;
    void *user;
};

/* What the user can say of the data. All zeros is the default. */
struct data_options {
    struct texts paths; /* Each PATH, PATTERN or INPUT=PATH. */
    struct memory_samples memory;
    const char *labels;
    int64_t label_offset;
    struct texts features; /* Each NAME or INPUT=NAME. */
    const char *label_feature;
    int raw_type; /* A qrt_type; 0 is the input's own. */
    bool skip_bad;
};

enum data_purpose {
    DATA_TO_CALIBRATE, /* Folders that are not the model's classes give no labels. */
    DATA_TO_SCORE,
    DATA_TO_RUN, /* An array that fits the input is one sample, whatever its batch. */
};

struct data_request {
    struct data_options options;
    struct signature signature;
    enum data_purpose purpose;
    struct reporter *reporter;
};

struct data {
    struct samples samples; /* None, if the request gave no data. */
    struct texts class_names;
    const int64_t *groups; /* Each sample's class or folder, where known without reading it. */
    bool outer_axis;       /* The samples are stacked in front of the input's whole shape. */
    bool repeated;         /* A sample is one item, repeated to fill a fixed batch. */
};

/* Keeps `request`. Reads the first sample, so data that does not fit the model fails here. */
bool qrt_data_open(struct region *region, const struct data_request *request, struct data *data,
                   qrt_error *error);

/* The path in one of the options' `paths`, and the input that it is for, or -1. */
const char *qrt_data_target(const struct signature *signature, const char *text, int *input);

/* Choosing samples. Both functions list them in the data's order. */

struct selection {
    int64_t limit; /* The most samples; 0 is all. */
    double split;  /* The share of each class to calibrate on, leaving the rest to score; or 0. */
    uint64_t seed;
};

/* Spreads them evenly over the classes. Reads each, so that a bad one is met before the long work,
 * and where it is skipped another takes its place. */
const struct samples *qrt_data_to_calibrate(const struct data *data, struct selection selection,
                                            struct reporter *reporter, qrt_error *error);

/* Keeps the classes' proportions. */
const struct samples *qrt_data_to_score(const struct data *data, struct selection selection,
                                        struct reporter *reporter, qrt_error *error);

#endif

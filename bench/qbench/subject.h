/* What is measured: a plan, its inputs, and perhaps its fp32 model. */
#ifndef QRT_BENCH_QBENCH_SUBJECT_H
#define QRT_BENCH_QBENCH_SUBJECT_H

#include "bench/qbench/options.h"

struct subject {
    struct job *job;
    struct bytes compiled;         /* Where a model was given in place of a plan. */
    const char *tuning;            /* The file of kernel choices, or NULL. */
    const qrt_plan *plan;          /* To look at. Each measurement opens its own. */
    const struct samples *samples; /* NULL without data. */
    const struct array *sample;    /* For each input: the first sample's, or synthetic. */
};

/* One point of a sweep. */
struct setup {
    const char *isa;
    int64_t threads;   /* 0 is one for each core. */
    int64_t batch;     /* 0 keeps the sample's. */
    int64_t instances; /* In throughput mode. 0 is as many as fit. */
};

/* A context, and all that a run of it needs. */
struct instance {
    qrt_context *context;
    const void **inputs;
    void **outputs;
};

/* A model is compiled on the job's data, or on synthetic samples, and becomes its own baseline. */
bool qrt_subject_open(struct job *job, struct subject *subject, qrt_error *error);

/* Where a plan's kernel choices are kept. */
const char *qrt_tuning_path(const struct job *job);

/* Takes up those choices, if there are any. It warns of a file that does not fit. */
bool qrt_subject_find_tuning(struct subject *subject, qrt_error *error);

bool qrt_subject_takes_batch(const struct subject *subject, int64_t batch, qrt_error *error);

/* What these make lives as long as `region`. */

qrt_plan *qrt_subject_plan(struct region *region, const struct subject *subject, qrt_error *error);

/* Builds derived weights, unless the options say not to. */
bool qrt_subject_prepare(const struct subject *subject, qrt_plan *plan, struct setup setup,
                         qrt_error *error);

/* Copies of the sample, repeated to fill a batch. */
struct array *qrt_subject_inputs(struct region *region, const struct subject *subject,
                                 int64_t batch);

struct instance *qrt_instance_create(struct region *region, const qrt_plan *plan,
                                     struct setup setup, struct array *inputs, qrt_error *error);

/* A contender's `run`. */
bool qrt_instance_run(void *instance, qrt_error *error);

/* Seeded values in a type's usual range. Integers are 0 or 1, which is safe for indices. */
void qrt_fill_synthetic(const struct array *array, uint64_t seed);

#endif

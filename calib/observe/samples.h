/* Data as the compiler sees it: samples that are read one at a time, in any order, on demand. */
#ifndef QRT_CALIB_OBSERVE_SAMPLES_H
#define QRT_CALIB_OBSERVE_SAMPLES_H

#include "calib/graph/graph.h"

enum { NO_LABEL = -1 };

struct sample {
    const char *name;     /* For messages: a file, or a file and a row. */
    struct array *inputs; /* One for each of the model's inputs, in its type and whole shape. */
    int64_t label;        /* A class, or NO_LABEL. */
    bool skipped;         /* It is bad, the user asked to skip those, and a warning has said so. */
};

struct samples {
    int64_t count;
    bool labelled;
    /* Allocates the sample in `region`. */
    bool (*read)(const struct samples *samples, int64_t index, struct region *region,
                 struct sample *sample, qrt_error *error);
    void *source;
};

/* A view of `count` of the samples, chosen by `indices`, which it keeps. */
const struct samples *qrt_samples_subset(struct region *region, const struct samples *samples,
                                         const int64_t *indices, int64_t count);

/* A view of at most `count`, evenly spaced, as samples often come class by class. */
const struct samples *qrt_samples_spread(struct region *region, const struct samples *samples,
                                         int64_t count);

/* A view of samples that are in memory. */
struct samples qrt_samples_listed(struct sample *list, int64_t count);

struct array *qrt_arrays_copy(struct region *region, const struct array *arrays, size_t count);

/* Every random choice follows from a sample's contents, so the order of samples does not count. */
uint32_t qrt_sample_hash(const struct sample *sample, int input_count, uint64_t seed);

#endif

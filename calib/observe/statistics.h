/* What calibration learns from the samples: all that quantization needs, in memory that does not
 * grow with their number. Statistics of separate shards merge into those of one run. */
#ifndef QRT_CALIB_OBSERVE_STATISTICS_H
#define QRT_CALIB_OBSERVE_STATISTICS_H

#include "calib/observe/histogram.h"
#include "calib/observe/patches.h"
#include "calib/observe/samples.h"
#include "calib/reporter.h"
#include "calib/settings.h"

struct tensor_statistics {
    int64_t channels; /* The last axis; or 1 if that is dynamic or very long. */
    struct histogram *histogram;
    /* For each channel. Every range includes 0. */
    float *low, *high;
    double *sums, *squares;
    int64_t *nonzero;
};

/* A sample that is kept whole, for measuring errors at the outputs. */
struct witness {
    uint32_t hash;
    struct array *inputs;
    struct region *region;
};

enum { MAX_WITNESSES = 16 };

struct statistics {
    struct region *region;
    const struct graph *graph;
    int64_t samples;
    /* By value id, and NULL for a value that has none. */
    struct tensor_statistics **tensors;
    struct patch_statistics **layers; /* Of the layer that produces the value. */
    /* Those with the smallest hashes, in rising order: a random choice that merges exactly. */
    struct witness witnesses[MAX_WITNESSES];
    int witness_count;
    /* Samples that are no part of the above, and are saved whole. Merging sets them to the file's,
     * in `unseen_region`, which it clears first. */
    struct sample *unseen;
    int unseen_count;
    struct region *unseen_region;
};

/* Empty statistics for a simplified float graph, which must not change while they are in use. */
struct statistics *qrt_statistics_create(struct region *region, const struct graph *graph);

/* Runs the samples through the graph and adds what they show. */
bool qrt_observe(struct statistics *statistics, const struct samples *samples,
                 const struct settings *settings, struct reporter *reporter, qrt_error *error);

/* Fails if there were no samples, or if a tensor never held a finite number. */
bool qrt_statistics_check(const struct statistics *statistics, qrt_error *error);

/* Keeps a copy of a sample if its hash is among the smallest. */
void qrt_statistics_offer(struct statistics *statistics, uint32_t hash, const struct array *inputs);

/* The statistics of an f32 activation, from the graph or a clone of it. The sole input of a clamp
 * has none of its own, and gets the clamp's. */
const struct tensor_statistics *qrt_statistics_of(const struct statistics *statistics,
                                                  const struct value *value);

/* The token of such a marker has statistics too: of its condition, as 0 or 1. `node` may be NULL.
 */
bool qrt_opens_branch(const struct node *node);

/* The clamp that is a value's only use, or NULL. */
const struct node *qrt_sole_clamp(const struct value *value);

/* The range of all channels together. */
struct clamp qrt_tensor_extremes(const struct tensor_statistics *tensor);

/* How many numbers each channel has held. */
int64_t qrt_tensor_rows(const struct tensor_statistics *tensor);

#endif

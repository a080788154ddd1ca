/* Seeded choices of samples that respect their classes. */
#include "importers/data/data.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct candidate {
    int64_t index, group;
    double chance; /* In 0..1, and fixed by the seed and the index. */
    double key;
};

struct candidates {
    struct candidate *items;
    int64_t count;
};

/* Output number `index` of SplitMix64. */
static double chance_of(uint64_t seed, int64_t index) {
    uint64_t bits = seed + ((uint64_t)index + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_group(const void *left, const void *right) {
    const struct candidate *a = left;
    const struct candidate *b = right;
    return a->group != b->group ? COMPARE(a->group, b->group) : COMPARE(a->chance, b->chance);
}

static int by_key(const void *left, const void *right) {
    const struct candidate *a = left;
    const struct candidate *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->index, b->index);
}

static int by_value(const void *left, const void *right) {
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

enum spread { SPREAD_EVENLY, SPREAD_IN_PROPORTION };

/* Shuffles the candidates so that however many are taken from the front, they have this spread. */
static void shuffle(struct candidates candidates, enum spread spread, uint64_t seed) {
    struct candidate *items = candidates.items;
    qsort(items, (size_t)candidates.count, sizeof *items, by_group);
    for (int64_t first = 0, end = 0; first < candidates.count; first = end) {
        while (end < candidates.count && items[end].group == items[first].group)
            end++;
        double head_start = chance_of(~seed, items[first].group);
        double size = spread == SPREAD_EVENLY ? 1 : (double)(end - first);
        for (int64_t i = first; i < end; i++)
            items[i].key = ((double)(i - first) + head_start) / size;
    }
    qsort(items, (size_t)candidates.count, sizeof *items, by_key);
}

/* All samples, or those on one side of the split. */
static bool list_candidates(struct region *region, const struct data *data,
                            struct selection selection, enum data_purpose side,
                            struct candidates *candidates, qrt_error *error) {
    int64_t count = data->samples.count;
    struct candidate *items = NEW(region, struct candidate, count);
    for (int64_t i = 0; i < count; i++)
        items[i] = (struct candidate){i, data->groups ? data->groups[i] : 0,
                                      chance_of(selection.seed, i), 0};
    *candidates = (struct candidates){items, count};
    if (selection.split == 0)
        return true;
    shuffle(*candidates, SPREAD_IN_PROPORTION, selection.seed);
    int64_t border = llround(selection.split * (double)count);
    *candidates = side == DATA_TO_CALIBRATE ? (struct candidates){items, border}
                                            : (struct candidates){items + border, count - border};
    return (border > 0 && border < count) ||
           qrt_fail(error, "--split %g%% of %" PRId64 " samples leaves none on one side",
                    100 * selection.split, count);
}

static int64_t wanted_count(struct candidates candidates, struct selection selection) {
    return selection.limit ? min_i64(selection.limit, candidates.count) : candidates.count;
}

static const struct samples *in_order(struct region *region, const struct data *data,
                                      const struct candidate *chosen, int64_t count) {
    int64_t *indices = NEW(region, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        indices[i] = chosen[i].index;
    qsort(indices, (size_t)count, sizeof *indices, by_value);
    return qrt_samples_subset(region, &data->samples, indices, count);
}

const struct samples *qrt_data_to_calibrate(const struct data *data, struct selection selection,
                                            struct reporter *reporter, qrt_error *error) {
    struct candidates all;
    if (!list_candidates(reporter->region, data, selection, DATA_TO_CALIBRATE, &all, error))
        return NULL;
    shuffle(all, SPREAD_EVENLY, selection.seed);
    struct region *scratch = qrt_region_child(reporter->region);
    int64_t wanted = wanted_count(all, selection);
    int64_t good = 0;
    for (int64_t i = 0; i < all.count && good < wanted; i++) {
        struct sample sample;
        if (!qrt_progress(reporter, "checking data", good, wanted, error) ||
            !data->samples.read(&data->samples, all.items[i].index, scratch, &sample, error))
            return NULL;
        if (!sample.skipped)
            all.items[good++] = all.items[i];
        qrt_region_clear(scratch);
    }
    if (good == 0) {
        qrt_error_set(error, QRT_FAILED, "every sample to calibrate on is bad");
        return NULL;
    }
    return in_order(reporter->region, data, all.items, good);
}

const struct samples *qrt_data_to_score(const struct data *data, struct selection selection,
                                        struct reporter *reporter, qrt_error *error) {
    struct candidates all;
    if (!list_candidates(reporter->region, data, selection, DATA_TO_SCORE, &all, error))
        return NULL;
    shuffle(all, SPREAD_IN_PROPORTION, selection.seed);
    return in_order(reporter->region, data, all.items, wanted_count(all, selection));
}

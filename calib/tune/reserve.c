#include "calib/tune/reserve.h"

struct reserve {
    struct statistics *statistics;
    const struct settings *settings;
    struct reporter *reporter;
    const struct samples *source;
    /* By rising hash. The last place holds the sample that is on its way out. */
    struct witness kept[RESERVE_SIZE + 1];
    struct sample samples[RESERVE_SIZE + 1];
    int count;
};

struct reserve *qrt_reserve_create(struct statistics *statistics, const struct settings *settings,
                                   struct reporter *reporter) {
    struct reserve *reserve = NEW(statistics->region, struct reserve, 1);
    *reserve = (struct reserve){statistics, settings, .reporter = reporter};
    for (int i = 0; i <= RESERVE_SIZE; i++)
        reserve->kept[i].region = qrt_region_child(statistics->region);
    return reserve;
}

/* Any other is left to calibration, which names it. */
static bool is_finite(const struct array *inputs, int input_count) {
    for (const struct array *input = inputs; input < inputs + input_count; input++) {
        int64_t count = input->type == QRT_F32 ? qrt_array_elements(input) : 0;
        for (int64_t i = 0; i < count; i++)
            if (!isfinite(((const float *)input->data)[i]))
                return false;
    }
    return true;
}

/* If the reserve takes the sample, puts in its place the one that it displaces, or a skipped one.
 */
static void exchange(struct reserve *reserve, struct sample *sample) {
    int input_count = reserve->statistics->graph->input_count;
    uint32_t hash = qrt_sample_hash(sample, input_count, reserve->settings->seed);
    int place = 0;
    while (place < reserve->count && reserve->kept[place].hash < hash)
        place++;
    bool duplicate = place < reserve->count && reserve->kept[place].hash == hash;
    if (place == RESERVE_SIZE || duplicate || !is_finite(sample->inputs, input_count))
        return;

    struct region *region = reserve->kept[reserve->count].region;
    qrt_region_clear(region);
    for (int i = reserve->count; i > place; i--) {
        reserve->kept[i] = reserve->kept[i - 1];
        reserve->samples[i] = reserve->samples[i - 1];
    }
    struct array *inputs = qrt_arrays_copy(region, sample->inputs, (size_t)input_count);
    reserve->kept[place] = (struct witness){hash, inputs, region};
    reserve->samples[place] =
        (struct sample){qrt_format(region, "%s", sample->name), inputs, NO_LABEL, false};
    if (reserve->count == RESERVE_SIZE) {
        *sample = reserve->samples[RESERVE_SIZE];
    } else {
        sample->skipped = true;
        reserve->count++;
    }
}

/* Unlike other samples, these can be read only once, as qrt_observe does. */
static bool read_past_reserve(const struct samples *samples, int64_t index, struct region *region,
                              struct sample *sample, qrt_error *error) {
    struct reserve *reserve = samples->source;
    if (!reserve->source->read(reserve->source, index, region, sample, error))
        return false;
    if (!sample->skipped)
        exchange(reserve, sample);
    return true;
}

bool qrt_reserve_observe(struct reserve *reserve, const struct samples *samples, qrt_error *error) {
    struct statistics *statistics = reserve->statistics;
    struct samples rest = {.count = samples->count, .read = read_past_reserve, .source = reserve};
    reserve->source = samples;
    bool done = qrt_observe(statistics, &rest, reserve->settings, reserve->reporter, error);
    statistics->unseen = reserve->samples;
    statistics->unseen_count = reserve->count;
    return done;
}

bool qrt_reserve_close(struct reserve *reserve, qrt_error *error) {
    struct statistics *statistics = reserve->statistics;
    if (statistics->samples + reserve->count >= FEWEST_FOR_RESERVE)
        return true;
    struct samples all = qrt_samples_listed(reserve->samples, reserve->count);
    statistics->unseen_count = 0;
    return qrt_observe(statistics, &all, reserve->settings, reserve->reporter, error);
}

struct samples qrt_samples_to_compare(const struct statistics *statistics) {
    if (statistics->unseen_count > 0)
        return qrt_samples_listed(statistics->unseen, statistics->unseen_count);
    struct sample *list = NEW(statistics->region, struct sample, statistics->witness_count);
    for (int i = 0; i < statistics->witness_count; i++)
        list[i] = (struct sample){"kept from calibration", statistics->witnesses[i].inputs,
                                  NO_LABEL, false};
    return qrt_samples_listed(list, statistics->witness_count);
}

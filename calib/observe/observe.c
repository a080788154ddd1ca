/* Streaming the samples through the engine and into the statistics. */
#include "calib/observe/engine.h"
#include "calib/observe/tally.h"

enum { MAX_NON_FINITE_WARNINGS = 5 };

struct observation {
    struct statistics *statistics;
    struct engine *engine;
    struct region *scratch;
    uint32_t hash;                        /* The sample's. */
    const struct value *first_non_finite; /* In this sample. */
    int64_t non_finite_samples;
};

/* Minus infinity is how a model says that a position is masked. */
static int64_t count_suspects(const struct histogram *histogram, const struct value *value) {
    return histogram_count(histogram, FIRST_NON_FINITE_BIN, SIDE_BINS) -
           (value->producer ? histogram->counts[SIDE_BINS + FIRST_NON_FINITE_BIN] : 0);
}

static void add_tensor(struct observation *observation, const struct value *value,
                       const struct array *array) {
    const struct tensor_statistics *tensor = observation->statistics->tensors[value->id];
    int64_t count = qrt_array_elements(array);
    int64_t before = count_suspects(tensor->histogram, value);
    qrt_tally(tensor, array->data, count, observation->scratch);
    qrt_region_clear(observation->scratch);
    /* An op that only moves values is never their source. */
    bool computed = !value->producer || value->producer->op->rule != RULE_KEEPS;
    if (!observation->first_non_finite && computed &&
        count_suspects(tensor->histogram, value) > before)
        observation->first_non_finite = value;
}

static void add_patches(struct observation *observation, const struct node *node,
                        const struct array *array) {
    struct patch_source source = {qrt_layer_geometry(node, qrt_engine_dims(observation->engine)),
                                  array->data, observation->hash};
    qrt_patches_add(observation->statistics->layers[node->outputs[0]->id], &source,
                    observation->scratch);
    qrt_region_clear(observation->scratch);
}

static void on_value(void *user, const struct value *value, const struct array *array) {
    struct observation *observation = user;
    if (qrt_opens_branch(value->producer))
        add_tensor(observation, value,
                   &(struct array){QRT_F32, .data = &(float){*(const uint8_t *)array->data}});
    else if (observation->statistics->tensors[value->id])
        add_tensor(observation, value, array);
    if (value->producer && value->producer->op->rule == RULE_RECURRENT)
        add_patches(observation, value->producer, array);
    for (int i = 0; i < value->use_count; i++) {
        const struct node *node = value->uses[i].node;
        if (node && node->op->rule == RULE_WEIGHTED && value->uses[i].index == WEIGHTED_INPUT)
            add_patches(observation, node, array);
    }
}

static bool observe_sample(struct observation *observation, const struct sample *sample,
                           struct reporter *reporter, qrt_error *error) {
    observation->first_non_finite = NULL;
    if (!qrt_engine_run(observation->engine, sample->inputs,
                        &(struct observer){on_value, observation}, error))
        return qrt_with_context(error, "sample '%s'", sample->name);
    observation->statistics->samples++;
    qrt_statistics_offer(observation->statistics, observation->hash, sample->inputs);
    if (observation->first_non_finite &&
        ++observation->non_finite_samples <= MAX_NON_FINITE_WARNINGS)
        qrt_warn(reporter,
                 "sample '%s': tensor '%s' holds NaN or infinity; the ranges use the finite values "
                 "alone; check the sample and its preprocessing",
                 sample->name, observation->first_non_finite->name);
    return true;
}

static bool observe_all(struct observation *observation, const struct samples *samples,
                        uint64_t seed, struct reporter *reporter, qrt_error *error) {
    struct region *region = qrt_region_child(observation->statistics->region);
    for (int64_t i = 0; i < samples->count; i++) {
        struct sample sample = {0};
        if (!qrt_progress(reporter, "calibrating", i, samples->count, error) ||
            !samples->read(samples, i, region, &sample, error))
            return false;
        if (!sample.skipped) {
            observation->hash =
                qrt_sample_hash(&sample, observation->statistics->graph->input_count, seed);
            if (!observe_sample(observation, &sample, reporter, error))
                return false;
        }
        qrt_region_clear(region);
    }
    return qrt_progress(reporter, "calibrating", samples->count, samples->count, error);
}

bool qrt_observe(struct statistics *statistics, const struct samples *samples,
                 const struct settings *settings, struct reporter *reporter, qrt_error *error) {
    struct region *region = qrt_region_child(statistics->region);
    struct observation observation = {
        .statistics = statistics,
        .engine = qrt_engine_create(region, statistics->graph, settings->threads),
        .scratch = qrt_region_child(region),
    };
    bool done = observe_all(&observation, samples, settings->seed, reporter, error);
    qrt_region_clear(region);
    if (done && observation.non_finite_samples > MAX_NON_FINITE_WARNINGS)
        qrt_warn(reporter, "%lld of the %lld samples gave NaN or infinity; check the data",
                 (long long)observation.non_finite_samples, (long long)samples->count);
    return done;
}

/* What calibration has not recorded, from the samples that it kept whole. */
#include "calib/observe/engine.h"
#include "calib/ops/common.h"
#include "importers/tflite/write/writer.h"

/* If all of a softmax's scores but the best saturate, they take at most this share of its row. */
#define SATURATED_SHARE 0.02

static bool observe_spelled(struct lite_writer *writer, struct reporter *reporter,
                            qrt_error *error) {
    const struct statistics *original = writer->statistics;
    struct sample kept[MAX_WITNESSES];
    for (int i = 0; i < original->witness_count; i++)
        kept[i] = (struct sample){"kept", original->witnesses[i].inputs, .label = NO_LABEL};
    struct samples samples = qrt_samples_listed(kept, original->witness_count);
    struct statistics *statistics = qrt_statistics_create(writer->region, writer->graph);
    writer->spelled_statistics = statistics;
    return qrt_observe(statistics, &samples, writer->settings, reporter, error);
}

/* The softmax that is a value's only use, or NULL. */
static const struct node *sole_softmax(const struct value *value) {
    const struct node *node = qrt_sole_consumer(value);
    return node && node->op == &qrt_op_softmax ? node : NULL;
}

static void lower_floor(void *user, const struct value *value, const struct array *array) {
    const struct node *softmax = sole_softmax(value);
    if (!softmax)
        return;
    struct lite_value *state = &((struct lite_writer *)user)->values[value->id];
    struct axis_split split =
        qrt_split_at(&array->shape, ((const struct axis_attributes *)softmax->attributes)->axis);
    float margin = (float)log((double)split.size / SATURATED_SHARE);
    for (int64_t row = 0; row < split.outer * split.inner; row++) {
        const float *scores = (const float *)array->data +
                              row / split.inner * split.size * split.inner + row % split.inner;
        float best = -INFINITY, sum = 0;
        for (int64_t i = 0; i < split.size; i++)
            best = fmaxf(best, scores[i * split.inner]);
        for (int64_t i = 0; i < split.size; i++)
            sum += expf(scores[i * split.inner] - best);
        if (!(fabsf(best) < HUGE_MAGNITUDE))
            continue;
        state->floor = fminf(state->floor, best + logf(sum) - margin);
        state->has_floor = true;
    }
}

static bool find_floors(struct lite_writer *writer, struct reporter *reporter, qrt_error *error) {
    const struct statistics *statistics = writer->statistics;
    struct region *scratch = qrt_region_child(writer->region);
    struct engine *engine = qrt_engine_create(scratch, writer->graph, writer->settings->threads);
    for (int i = 0; i < statistics->witness_count; i++)
        if (!qrt_progress(reporter, "measuring", i, statistics->witness_count, error) ||
            !qrt_engine_run(engine, statistics->witnesses[i].inputs,
                            &(struct observer){lower_floor, writer}, error))
            return false;
    qrt_region_clear(scratch);
    return true;
}

bool qrt_lite_survey(struct lite_writer *writer, struct reporter *reporter, qrt_error *error) {
    if (!writer->statistics)
        return true;
    bool has_softmax = false, spelled = writer->graph->value_count > writer->original_values;
    for (const struct node *node = writer->graph->first; node; node = node->next)
        has_softmax |= node->op == &qrt_op_softmax;
    return (!spelled || observe_spelled(writer, reporter, error)) &&
           (!has_softmax || find_floors(writer, reporter, error));
}

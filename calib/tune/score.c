#include "calib/tune/score.h"

#include "runtime/tensor.h"

#include <inttypes.h>
#include <math.h>

struct array *qrt_run_arrays(struct region *region, const qrt_plan *plan, qrt_context *context,
                             const struct array *inputs, qrt_error *error) {
    size_t input_count = qrt_plan_input_count(plan);
    size_t output_count = qrt_plan_output_count(plan);
    qrt_shape *shapes = NEW(region, qrt_shape, input_count);
    const void **from = NEW(region, const void *, input_count);
    for (size_t i = 0; i < input_count; i++) {
        shapes[i] = inputs[i].shape;
        from[i] = inputs[i].data;
    }
    if (!qrt_context_bind(context, shapes, error))
        return NULL;
    struct array *outputs = NEW(region, struct array, output_count);
    void **to = NEW(region, void *, output_count);
    for (size_t i = 0; i < output_count; i++) {
        outputs[i] = qrt_array_create(region, qrt_plan_output(plan, i)->type,
                                      qrt_context_output_shape(context, i));
        to[i] = outputs[i].data;
    }
    if (!qrt_run(context, from, to, error))
        return NULL;
    for (size_t i = 0; i < output_count; i++)
        outputs[i].shape = qrt_context_output_shape(context, i);
    return outputs;
}

int64_t qrt_class_count(const qrt_shape *shape) {
    int64_t classes = 0;
    for (size_t axis = shape->rank > 1; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 0 || (shape->dims[axis] > 1 && classes))
            return 0;
        classes = shape->dims[axis] > 1 ? shape->dims[axis] : classes;
    }
    return classes;
}

double qrt_array_number(const struct array *array, int64_t index) {
    switch (array->type) {
    case QRT_F32:
        return ((const float *)array->data)[index];
    case QRT_S8:
        return ((const int8_t *)array->data)[index];
    case QRT_I32:
        return ((const int32_t *)array->data)[index];
    case QRT_I64:
        return (double)((const int64_t *)array->data)[index];
    default:
        return ((const uint8_t *)array->data)[index];
    }
}

static double rank_value(const struct array *scores, int64_t index) {
    double value = qrt_array_number(scores, index);
    return isnan(value) ? -INFINITY : value;
}

void qrt_best_classes(const struct array *scores, int64_t first, int64_t classes, int64_t *best,
                      int64_t count) {
    for (int64_t candidate = 0; candidate < classes; candidate++) {
        double value = rank_value(scores, first + candidate);
        int64_t place = min_i64(candidate, count);
        for (; place > 0 && value > rank_value(scores, first + best[place - 1]); place--)
            if (place < count)
                best[place] = best[place - 1];
        if (place < count)
            best[place] = candidate;
    }
}

struct power {
    double signal, noise;
};

/* Sums, which become the shares of a score. */
struct tally {
    int64_t samples, labelled, rows, agreeing;
    struct accuracy plan, fp32;
    struct power *powers; /* For each output. */
};

static void add_accuracy(const struct array *scores, int64_t label, struct accuracy *sums) {
    int64_t classes = qrt_class_count(&scores->shape);
    int64_t count = min_i64(classes, TOP_COUNT);
    int64_t best[TOP_COUNT] = {0};
    qrt_best_classes(scores, 0, classes, best, count);
    sums->top1 += best[0] == label;
    sums->one_above += best[0] == label + 1;
    sums->one_below += best[0] == label - 1;
    for (int64_t i = 0; i < count; i++)
        sums->top5 += best[i] == label;
}

/* A classifier has a row for each item of its batch, and a sequence one for each position. */
static void add_agreement(const struct array *found, const struct array *expected,
                          struct tally *tally) {
    int64_t width = qrt_class_count(&found->shape);
    if (width == 0 && found->shape.rank == 3)
        width = found->shape.dims[2];
    for (int64_t first = 0; width > 1 && first < qrt_array_elements(found); first += width) {
        int64_t best[2] = {0};
        qrt_best_classes(found, first, width, &best[0], 1);
        qrt_best_classes(expected, first, width, &best[1], 1);
        tally->agreeing += best[0] == best[1];
        tally->rows++;
    }
}

/* What fp32 itself does not get finite is left out. Where only the plan fails to, or has too few or
 * too many values, the whole value counts as noise. */
static void add_power(const struct array *found, const struct array *expected,
                      struct power *power) {
    int64_t found_count = qrt_array_elements(found);
    int64_t expected_count = qrt_array_elements(expected);
    for (int64_t i = 0; i < max_i64(found_count, expected_count); i++) {
        double want = i < expected_count ? qrt_array_number(expected, i) : 0;
        double got = i < found_count ? qrt_array_number(found, i) : 0;
        if (!isfinite(want))
            continue;
        double difference = isfinite(got) ? want - got : want;
        power->signal += want * want;
        power->noise += difference * difference;
    }
}

static bool add_sample(const struct scoring *scoring, struct region *region,
                       const struct sample *sample, struct tally *tally, qrt_error *error) {
    const struct array *found =
        qrt_run_arrays(region, scoring->plan, scoring->context, sample->inputs, error);
    const struct array *expected =
        found && scoring->fp32 ? qrt_engine_run(scoring->fp32, sample->inputs, NULL, error) : NULL;
    if (!found || (scoring->fp32 && !expected))
        return false;
    tally->samples++;
    bool comparable = expected && qrt_array_elements(expected) == qrt_array_elements(found) &&
                      qrt_class_count(&expected->shape) == qrt_class_count(&found->shape);
    int64_t classes = qrt_array_elements(found) ? qrt_class_count(&found->shape) : 0;
    if (sample->label != NO_LABEL && classes > 0) {
        if (sample->label >= classes)
            return qrt_fail(error,
                            "its label is %" PRId64 ", but output '%s' (%s) has classes 0..%" PRId64
                            "; if labels count from 1, add --label-offset -1",
                            sample->label, qrt_plan_output(scoring->plan, 0)->name,
                            qrt_shape_text((int)found->shape.rank, found->shape.dims).text,
                            classes - 1);
        tally->labelled++;
        add_accuracy(found, sample->label, &tally->plan);
        if (comparable)
            add_accuracy(expected, sample->label, &tally->fp32);
    }
    if (comparable)
        add_agreement(found, expected, tally);
    for (size_t i = 0; expected && i < qrt_plan_output_count(scoring->plan); i++)
        add_power(&found[i], &expected[i], &tally->powers[i]);
    return true;
}

static double share(double part, int64_t whole) {
    return whole ? part / (double)whole : NAN;
}

static struct accuracy shares(struct accuracy sums, int64_t count) {
    return (struct accuracy){share(sums.top1, count), share(sums.top5, count),
                             share(sums.one_above, count), share(sums.one_below, count)};
}

static double worst_sqnr(const struct power *powers, size_t count) {
    double worst = SQNR_OF_EQUALS_DB;
    for (size_t i = 0; i < count; i++)
        if (powers[i].noise > 0)
            worst = fmin(worst, 10 * log10(powers[i].signal / powers[i].noise));
    return fmax(worst, -SQNR_OF_EQUALS_DB);
}

bool qrt_score(const struct scoring *scoring, struct score *score, qrt_error *error) {
    const struct samples *samples = scoring->samples;
    struct region *scratch = qrt_region_child(scoring->reporter->region);
    size_t output_count = qrt_plan_output_count(scoring->plan);
    struct tally tally = {.powers = NEW(scoring->reporter->region, struct power, output_count)};
    for (int64_t i = 0; i < samples->count; i++) {
        struct sample sample;
        if (!qrt_progress(scoring->reporter, "scoring", i, samples->count, error) ||
            !samples->read(samples, i, scratch, &sample, error))
            return false;
        if (!sample.skipped && !add_sample(scoring, scratch, &sample, &tally, error))
            return qrt_with_context(error, "sample '%s'", sample.name);
        qrt_region_clear(scratch);
    }
    if (tally.samples == 0)
        return qrt_fail(error, "there is no good sample to score");
    *score = (struct score){
        .samples = tally.samples,
        .plan = shares(tally.plan, tally.labelled),
        .fp32 = shares(tally.fp32, scoring->fp32 ? tally.labelled : 0),
        .agreement = share((double)tally.agreeing, tally.rows),
        .sqnr_db = scoring->fp32 ? worst_sqnr(tally.powers, output_count) : NAN,
    };
    return true;
}

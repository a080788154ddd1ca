#include "calib/tune/score.h"

#include "runtime/tensor.h"

#include <inttypes.h>
#include <math.h>

struct power {
    double signal, noise;
};

/* Sums, which become the shares of a score. */
struct tally {
    int64_t samples, labelled, classes;
    struct accuracy plan, fp32;
    struct power *powers; /* For each output. */
    size_t output_count;
    struct ratio agreement, metric, fp32_metric;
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

static bool are_comparable(const struct array *found, const struct array *expected) {
    return expected && qrt_array_elements(expected) == qrt_array_elements(found) &&
           qrt_class_count(&expected->shape) == qrt_class_count(&found->shape);
}

void qrt_add_agreement(const struct array *found, const struct array *expected,
                       struct ratio *rows) {
    if (!are_comparable(found, expected))
        return;
    int64_t width = qrt_row_width(&found->shape);
    for (int64_t first = 0; width > 1 && first < qrt_array_elements(found); first += width) {
        int64_t best[2] = {0};
        qrt_best_classes(found, first, width, &best[0], 1);
        qrt_best_classes(expected, first, width, &best[1], 1);
        rows->part += best[0] == best[1];
        rows->whole++;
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

struct output_cache {
    struct region *region;
    const struct array **outputs; /* By sample. */
    size_t room;
};

struct output_cache *qrt_output_cache_create(struct region *region, int64_t samples,
                                             size_t budget) {
    struct output_cache cache = {region, NEW(region, const struct array *, samples), budget};
    return qrt_duplicate(region, &cache, sizeof cache);
}

static const struct array *fp32_outputs(const struct scoring *scoring, int64_t index,
                                        const struct answers *answers, qrt_error *error) {
    struct output_cache *cache = scoring->cache;
    if (cache && cache->outputs[index])
        return cache->outputs[index];
    const struct array *outputs =
        qrt_engine_run(scoring->fp32, answers->sample->inputs, NULL, error);
    size_t bytes = 0;
    for (size_t i = 0; outputs && i < answers->output_count; i++)
        bytes += sizeof *outputs + qrt_tensor_bytes(outputs[i].type, &outputs[i].shape);
    if (outputs && cache && bytes <= cache->room) {
        cache->room -= bytes;
        cache->outputs[index] = qrt_arrays_copy(cache->region, outputs, answers->output_count);
    }
    return outputs;
}

static bool run_both(const struct scoring *scoring, int64_t index, struct answers *answers,
                     qrt_error *error) {
    if (scoring->fp32) {
        answers->found = answers->expected = fp32_outputs(scoring, index, answers, error);
        if (!answers->expected)
            return false;
    }
    if (scoring->plan)
        answers->found = qrt_run_arrays(answers->region, scoring->plan, scoring->context,
                                        answers->sample->inputs, error);
    return answers->found;
}

static const char *first_output_name(const struct scoring *scoring) {
    return scoring->plan ? qrt_plan_output(scoring->plan, 0)->name
                         : qrt_engine_graph(scoring->fp32)->outputs[0].name;
}

static bool add_metric(const struct metric *metric, struct answers answers, struct tally *tally,
                       qrt_error *error) {
    if (!qrt_metric_add(metric, &answers, &tally->metric, error))
        return false;
    answers.found = answers.expected;
    return !answers.found || qrt_metric_add(metric, &answers, &tally->fp32_metric, error);
}

static bool is_compared(const struct scoring *scoring, size_t output) {
    return scoring->fp32 && !(scoring->uncompared && scoring->uncompared[output]);
}

static bool add_sample(const struct scoring *scoring, const struct answers *answers,
                       struct tally *tally, qrt_error *error) {
    const struct array *found = answers->found, *expected = answers->expected;
    int64_t label = answers->sample->label;
    tally->samples++;
    int64_t classes = qrt_array_elements(found) ? qrt_class_count(&found->shape) : 0;
    if (label != NO_LABEL && classes > 0) {
        if (label >= classes && !scoring->any_label)
            return qrt_fail(error,
                            "its label is %" PRId64 ", but output '%s' (%s) has classes 0..%" PRId64
                            "; if labels count from 1, add --label-offset -1",
                            label, first_output_name(scoring),
                            qrt_shape_text((int)found->shape.rank, found->shape.dims).text,
                            classes - 1);
        tally->labelled++;
        tally->classes = classes;
        add_accuracy(found, label, &tally->plan);
        if (are_comparable(found, expected))
            add_accuracy(expected, label, &tally->fp32);
    }
    if (is_compared(scoring, 0))
        qrt_add_agreement(found, expected, &tally->agreement);
    for (size_t i = 0; expected && i < tally->output_count; i++)
        add_power(&found[i], &expected[i], &tally->powers[i]);
    return !scoring->metric || add_metric(scoring->metric, *answers, tally, error);
}

static double share(double part, int64_t whole) {
    return whole ? part / (double)whole : NAN;
}

static struct accuracy shares(struct accuracy sums, int64_t count) {
    return (struct accuracy){share(sums.top1, count), share(sums.top5, count),
                             share(sums.one_above, count), share(sums.one_below, count)};
}

static double worst_sqnr(const struct scoring *scoring, const struct power *powers, size_t count) {
    double worst = NAN; /* Which fmin passes over. */
    for (size_t i = 0; i < count; i++) {
        double db = powers[i].noise > 0 ? 10 * log10(powers[i].signal / powers[i].noise) : INFINITY;
        if (is_compared(scoring, i))
            worst = fmin(worst, fmax(fmin(db, SQNR_OF_EQUALS_DB), -SQNR_OF_EQUALS_DB));
    }
    return worst;
}

static double metric_of(const struct metric *metric, struct ratio ratio, double agreement,
                        double sqnr_db) {
    if (metric && metric->kind == METRIC_AGREEMENT)
        return agreement;
    if (metric && metric->kind == METRIC_SQNR)
        return sqnr_db;
    return ratio_value(ratio);
}

bool qrt_score(const struct scoring *scoring, struct score *score, qrt_error *error) {
    const struct samples *samples = scoring->samples;
    struct region *scratch = qrt_region_child(scoring->reporter->region);
    size_t output_count = scoring->plan ? qrt_plan_output_count(scoring->plan)
                                        : (size_t)qrt_engine_graph(scoring->fp32)->output_count;
    struct tally tally = {.powers = NEW(scoring->reporter->region, struct power, output_count),
                          .output_count = output_count};
    for (int64_t i = 0; i < samples->count; i++) {
        struct sample sample;
        if (!qrt_progress(scoring->reporter, "scoring", i, samples->count, error) ||
            !samples->read(samples, i, scratch, &sample, error))
            return false;
        struct answers answers = {scratch, &sample, .output_count = output_count};
        if (!sample.skipped && !(run_both(scoring, i, &answers, error) &&
                                 add_sample(scoring, &answers, &tally, error)))
            return qrt_with_context(error, "sample '%s'", sample.name);
        qrt_region_clear(scratch);
    }
    if (tally.samples == 0)
        return qrt_fail(error, "there is no good sample to score");
    *score = (struct score){
        .samples = tally.samples,
        .classes = tally.classes,
        .plan = shares(tally.plan, tally.labelled),
        .fp32 = shares(tally.fp32, scoring->fp32 ? tally.labelled : 0),
        .agreement = ratio_value(tally.agreement),
        .sqnr_db = worst_sqnr(scoring, tally.powers, output_count),
    };
    score->metric = metric_of(scoring->metric, tally.metric, score->agreement, score->sqnr_db);
    score->fp32_metric = metric_of(scoring->metric, tally.fp32_metric, 1, NAN);
    return true;
}

bool qrt_is_near_chance(double top1, int64_t classes, int64_t samples) {
    double chance = 1 / (double)classes;
    return samples >= FEWEST_TO_JUDGE &&
           top1 <= fmax(0.05, chance + 3 * sqrt(chance * (1 - chance) / (double)samples));
}

void qrt_warn_of_chance(struct reporter *reporter, const struct score *score,
                        int64_t label_offset) {
    bool has_fp32 = !isnan(score->fp32.top1);
    const struct accuracy *accuracy = has_fp32 ? &score->fp32 : &score->plan;
    if (isnan(accuracy->top1) ||
        !qrt_is_near_chance(accuracy->top1, score->classes, score->samples))
        return;
    double shifted = fmax(accuracy->one_above, accuracy->one_below);
    long long offset = label_offset + (accuracy->one_above == shifted ? 1 : -1);
    const char *cause = "check the labels, and that the data is scaled as the model was trained, "
                        "such as 0..1 and not 0..255 (--preprocess)";
    if (!qrt_is_near_chance(shifted, score->classes, score->samples))
        cause = qrt_format(reporter->region,
                           "the labels look off by one, as --label-offset %lld would give %.1f%%",
                           offset, 100 * shifted);
    qrt_warn(reporter, "%s top-1 of %.1f%% is near chance: %s",
             has_fp32 ? "the fp32 model's" : "the plan's", 100 * accuracy->top1, cause);
}

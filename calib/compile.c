#include "calib/compile.h"

#include "calib/ops/lower_bounds.h"
#include "calib/quantize/given.h"
#include "calib/report/warnings.h"
#include "calib/simplify/simplify.h"
#include "calib/tune/reserve.h"

/* What can be found wrong with the goal, the data or the labels before the long work. */
static bool check_ahead(const struct compile_job *job, const struct workshop *workshop,
                        const struct judge **judge, qrt_error *error) {
    struct score score;
    if (job->to_score) {
        *judge = qrt_judge_create(workshop, &job->goal, job->to_score, error);
        if (!*judge)
            return false;
        score = (*judge)->fp32;
    } else if (!job->samples || !job->samples->labelled) {
        return true;
    } else if (!qrt_spot_check(workshop, job->samples, &score, error)) {
        return false;
    }
    qrt_warn_of_chance(job->reporter, &score, job->label_offset);
    return true;
}

static struct statistics *gather_statistics(const struct compile_job *job,
                                            struct saved_statistics *saved, qrt_error *error) {
    struct statistics *statistics = qrt_statistics_create(job->graph->region, job->graph);
    struct reserve *reserve = qrt_reserve_create(statistics, &job->settings, job->reporter);
    for (size_t i = 0; i < job->saved_count; i++) {
        if (!qrt_statistics_merge(statistics, &job->saved[i], error))
            return NULL;
        struct samples unseen = qrt_samples_listed(statistics->unseen, statistics->unseen_count);
        if (!qrt_reserve_observe(reserve, &unseen, error))
            return NULL;
    }
    if ((job->samples && !qrt_reserve_observe(reserve, job->samples, error)) ||
        (job->save_statistics && !qrt_statistics_save(statistics, saved, error)))
        return NULL;
    return qrt_reserve_close(reserve, error) ? statistics : NULL;
}

static bool calibrate(const struct compile_job *job, struct workshop *workshop,
                      struct compile_result *result, qrt_error *error) {
    const struct statistics *statistics = gather_statistics(job, &result->statistics, error);
    if (!statistics)
        return false;
    workshop->statistics = result->diagnosis.statistics = statistics;
    result->diagnosis.samples = statistics->samples + statistics->unseen_count;
    if (!qrt_warn_of_data_range(workshop, error))
        return false;
    if (job->statistics_only)
        return true;
    workshop->quantizer =
        qrt_quantizer_create(job->graph->region, statistics, &job->settings, job->reporter, error);
    return workshop->quantizer;
}

/* A quantized model is calibrated only where it leaves layers open, and only if there is data. */
static bool quantize(const struct compile_job *job, struct workshop *workshop,
                     struct compile_result *result, qrt_error *error) {
    if (job->settings.disabled[PASS_ROW_RANGES])
        qrt_open_dynamic_layers(job->graph);
    struct given_census census = qrt_count_given(job->graph);
    workshop->given = census.quantized;
    if (census.quantized && census.open_layers == 0 && job->goal.loss.kind)
        return qrt_fail_as(
            error, QRT_BAD_OPTION,
            "the model is already quantized, which leaves --max-loss nothing to tune");
    bool asked = job->saved_count > 0 || job->save_statistics || job->goal.loss.kind;
    bool useful = census.open_layers > 0 || job->settings.every_range;
    if (!census.quantized || asked || (useful && job->samples))
        return calibrate(job, workshop, result, error);
    if (census.open_layers > 0)
        qrt_warn(
            job->reporter,
            "the model leaves %lld of its %lld layers without 8-bit inputs or weights, so they "
            "run in fp32; give --data to calibrate them",
            (long long)census.open_layers, (long long)census.layers);
    return true;
}

static bool diagnose(const struct compile_job *job, const struct workshop *workshop,
                     struct diagnosis *diagnosis, qrt_error *error) {
    struct region *region = job->graph->region;
    struct samples samples = {0};
    if (job->to_score)
        samples = *qrt_samples_spread(region, job->to_score, RESERVE_SIZE);
    else if (workshop->statistics)
        samples = qrt_samples_to_compare(workshop->statistics);
    else if (job->samples)
        samples = *qrt_samples_spread(region, job->samples, RESERVE_SIZE);
    if (!qrt_diagnose(workshop, &samples, diagnosis, error))
        return false;
    struct sample first;
    return !job->timed || samples.count == 0 ||
           (samples.read(&samples, 0, region, &first, error) &&
            qrt_trace_time(workshop, &first, &diagnosis->trace, error));
}

bool qrt_compile_graph(const struct compile_job *job, struct compile_result *result,
                       qrt_error *error) {
    struct workshop workshop = {job->graph, &job->settings, job->notes, .reporter = job->reporter};
    const struct judge *judge = NULL;
    *result = (struct compile_result){0};
    if (!qrt_simplify(job->graph, &job->settings, error) ||
        !qrt_check_lower_bounds(job->graph, error) ||
        !qrt_check_patterns(job->graph, &job->settings, error) ||
        (job->check && !job->check(job->check_user, job->graph, error)) ||
        !check_ahead(job, &workshop, &judge, error) ||
        (!job->settings.fp32 && !quantize(job, &workshop, result, error)))
        return false;
    if (job->statistics_only)
        return true;

    struct diagnosis *diagnosis = &result->diagnosis;
    struct tuning *tuning = &diagnosis->tuning;
    if (judge && !qrt_tune(&workshop, judge, tuning, error))
        return false;
    const struct override *overrides = judge ? tuning->trials[tuning->chosen].overrides : NULL;
    struct build *build = NEW(job->graph->region, struct build, 1);
    if (!qrt_build_plan(job->graph->region, &workshop, overrides, build, error))
        return false;
    diagnosis->build = build;
    result->plan = build->bytes;
    return diagnose(job, &workshop, diagnosis, error);
}

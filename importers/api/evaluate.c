#include "importers/api/job.h"
#include "importers/api/json.h"
#include "runtime/tensor.h"

#include <math.h>

/* Whether a score is no better than guessing, within three standard deviations. */
static bool is_near_chance(double top1, int64_t classes, int64_t samples) {
    enum { FEWEST_TO_JUDGE = 20 };
    double chance = 1 / (double)classes;
    return samples >= FEWEST_TO_JUDGE &&
           top1 <= fmax(0.05, chance + 3 * sqrt(chance * (1 - chance) / (double)samples));
}

static void explain_low_score(const struct job *job, const struct score *score, int64_t classes) {
    bool has_fp32 = !isnan(score->fp32.top1);
    const struct accuracy *accuracy = has_fp32 ? &score->fp32 : &score->plan;
    if (isnan(accuracy->top1) || !is_near_chance(accuracy->top1, classes, score->samples))
        return;
    double shifted = fmax(accuracy->one_above, accuracy->one_below);
    long long offset = job->request.data.label_offset + (accuracy->one_above == shifted ? 1 : -1);
    const char *cause = "check the labels, and that the data is scaled as the model was trained, "
                        "such as 0..1 and not 0..255 (--preprocess)";
    if (!is_near_chance(shifted, classes, score->samples))
        cause = qrt_format(job->region,
                           "the labels look off by one, as --label-offset %lld would give %.1f%%",
                           offset, 100 * shifted);
    qrt_warn(job->reporter, "%s top-1 of %.1f%% is near chance: %s",
             has_fp32 ? "the fp32 model's" : "the plan's", 100 * accuracy->top1, cause);
}

bool qrt_job_score(struct job *job, const struct scoring *scoring, qrt_error *error) {
    struct score score;
    if (!qrt_score(scoring, &score, error))
        return false;
    explain_low_score(job, &score, qrt_class_count(&qrt_plan_output(scoring->plan, 0)->max));
    json_object_set_new(job->result, "samples", json_integer(score.samples));
    json_object_set_new(job->result, "top1", qrt_json_number(score.plan.top1));
    json_object_set_new(job->result, "top5", qrt_json_number(score.plan.top5));
    json_object_set_new(job->result, "fp32_top1", qrt_json_number(score.fp32.top1));
    json_object_set_new(job->result, "fp32_top5", qrt_json_number(score.fp32.top5));
    json_object_set_new(job->result, "agreement", qrt_json_number(score.agreement));
    json_object_set_new(job->result, "sqnr_db", qrt_json_number(score.sqnr_db));
    return true;
}

static bool check_scorable(const qrt_plan *plan, const struct data *data, qrt_error *error) {
    const qrt_port *output = qrt_plan_output(plan, 0);
    if (!data->samples.labelled)
        return qrt_fail(error, "the data has no labels, so there is nothing to score; give them "
                               "with --labels, or compare with fp32 with --baseline MODEL");
    return qrt_class_count(&output->max) > 0 ||
           qrt_fail(error,
                    "the data has one label for each sample, but output '%s' (%s) is no row of "
                    "class scores; compare with fp32 instead, with --baseline MODEL",
                    output->name, qrt_shape_text((int)output->min.rank, output->min.dims).text);
}

static bool evaluate(struct job *job, qrt_error *error) {
    const struct request *request = &job->request;
    if (!qrt_job_has_data(job))
        return qrt_fail_as(error, QRT_BAD_OPTION, "say what to score on, with --data PATH");
    const qrt_plan *plan = qrt_job_open_plan(job, error);
    if (!plan)
        return false;
    struct signature signature = qrt_plan_signature(job->region, plan);
    struct data data;
    if (!qrt_job_open_data(job, &signature, DATA_TO_SCORE, &data, error))
        return false;
    struct scoring scoring = {plan, .reporter = job->reporter};
    if (request->baseline) {
        const struct graph *graph = qrt_job_baseline(job, plan, error);
        if (!graph)
            return false;
        scoring.fp32 = qrt_engine_create(job->region, graph, request->settings.threads);
    } else if (!check_scorable(plan, &data, error)) {
        return false;
    }
    scoring.samples = qrt_data_to_score(&data, request->selection, job->reporter, error);
    scoring.context = scoring.samples ? qrt_job_context(job, plan, error) : NULL;
    return scoring.context && qrt_job_score(job, &scoring, error);
}

bool qrt_evaluate(const char *plan, const qrt_options *options, char **result, qrt_error *error) {
    return qrt_job_run(evaluate, plan, options, result, error);
}

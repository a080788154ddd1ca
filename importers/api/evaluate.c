#include "calib/ops/picks.h"
#include "importers/api/job.h"
#include "importers/api/json.h"
#include "runtime/tensor.h"

/* The least rounding reorders what top-k or suppression picks, so comparing it in order says
 * nothing. */
static const bool *picked_outputs(struct region *region, const struct graph *graph) {
    struct picks picks = qrt_find_picks(region, graph);
    bool *picked = NEW(region, bool, graph->output_count);
    for (int i = 0; i < graph->output_count; i++)
        picked[i] = picks.picked[graph->outputs[i].value->id];
    return picked;
}

static bool add_scores(struct job *job, const struct scoring *scoring, qrt_error *error) {
    struct score score;
    if (!qrt_score(scoring, &score, error))
        return false;
    if (scoring->fp32 && scoring->uncompared[0] && isnan(score.sqnr_db) && isnan(score.metric))
        qrt_warn(job->reporter,
                 "output '%s' is picked by top-k or suppression, so it cannot be compared number "
                 "by number; for a detector, name its outputs with --boxes and --scores",
                 qrt_plan_output(scoring->plan, 0)->name);
    qrt_warn_of_chance(job->reporter, &score, job->request.data.label_offset);
    json_object_set_new(job->result, "samples", json_integer(score.samples));
    json_object_set_new(job->result, "top1", qrt_json_number(score.plan.top1));
    json_object_set_new(job->result, "top5", qrt_json_number(score.plan.top5));
    json_object_set_new(job->result, "fp32_top1", qrt_json_number(score.fp32.top1));
    json_object_set_new(job->result, "fp32_top5", qrt_json_number(score.fp32.top5));
    json_object_set_new(job->result, "agreement", qrt_json_number(score.agreement));
    json_object_set_new(job->result, "sqnr_db", qrt_json_number(score.sqnr_db));
    if (scoring->metric)
        qrt_job_add_metric(job, scoring->metric, score.metric, score.fp32_metric);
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

bool qrt_job_evaluate(struct job *job, const qrt_plan *plan, qrt_error *error) {
    const struct request *request = &job->request;
    struct signature signature = qrt_plan_signature(job->region, plan);
    struct data data;
    if (!qrt_job_open_data(job, &signature, DATA_TO_SCORE, &data, error))
        return false;
    struct scoring scoring = {plan, .reporter = job->reporter};
    struct metric metric = request->goal.metric;
    scoring.metric = metric_is_given(&metric) ? &metric : NULL;
    if (request->baseline) {
        const struct graph *graph = qrt_job_baseline(job, plan, error);
        if (!graph)
            return false;
        scoring.fp32 = qrt_engine_create(job->region, graph, request->settings.threads);
        scoring.uncompared = picked_outputs(job->region, graph);
    } else if (!scoring.metric && !check_scorable(plan, &data, error)) {
        return false;
    }
    struct metric_subject subject = {NEW(job->region, qrt_port, qrt_plan_output_count(plan)),
                                     qrt_plan_output_count(plan), data.samples.labelled,
                                     scoring.fp32 != NULL};
    for (size_t i = 0; i < subject.output_count; i++)
        subject.outputs[i] = *qrt_plan_output(plan, i);
    if (scoring.metric && !qrt_metric_settle(&metric, &subject, error))
        return false;
    scoring.samples = qrt_data_to_score(&data, request->selection, job->reporter, error);
    scoring.context = scoring.samples ? qrt_job_context(job, plan, error) : NULL;
    return scoring.context && add_scores(job, &scoring, error);
}

static bool evaluate(struct job *job, qrt_error *error) {
    if (!qrt_job_has_data(job))
        return qrt_fail_as(error, QRT_BAD_OPTION, "say what to score on, with --data PATH");
    const qrt_plan *plan = qrt_job_open_plan(job, error);
    return plan && qrt_job_evaluate(job, plan, error);
}

bool qrt_evaluate(const char *plan, const qrt_options *options, char **result, qrt_error *error) {
    return qrt_job_run(evaluate, plan, options, result, error);
}

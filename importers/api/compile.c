#include "calib/compile.h"
#include "importers/api/exports.h"
#include "runtime/cpu.h"

enum { DEFAULT_SAMPLES = 300 };

/* Whether the plan is to be scored on the rest of a split. */
static bool scores_split(const struct request *request) {
    return request->eval.count == 0 && request->selection.split > 0 &&
           (request->goal.loss.kind || metric_is_given(&request->goal.metric) ||
            request->eval_samples);
}

static bool check_goal(const struct request *request, qrt_error *error) {
    const struct goal *goal = &request->goal;
    bool has_data = request->eval.count > 0 || scores_split(request);
    if (!has_data && (goal->loss.kind || metric_is_given(&goal->metric) || request->eval_samples))
        return qrt_fail_as(error, QRT_BAD_OPTION,
                           "%s needs data to score on: --eval PATH, or the rest of --split 80%%",
                           goal->loss.kind         ? "--max-loss"
                           : request->eval_samples ? "--eval-samples"
                                                   : "a metric");
    if (!goal->loss.kind && (goal->max_trials || goal->max_seconds))
        return qrt_fail_as(
            error, QRT_BAD_OPTION,
            "--max-trials and --max-time limit the search for a --max-loss; give one");
    return !(goal->loss.kind && request->settings.fp32) ||
           qrt_fail_as(error, QRT_BAD_OPTION, "--precision fp32 leaves --max-loss nothing to tune");
}

/* Opens the data to calibrate on, and to score on. A label file belongs to the second. */
static bool open_data(const struct job *job, struct signature *signature, struct data *data,
                      const struct samples **to_score, qrt_error *error) {
    const struct request *request = &job->request;
    bool split = scores_split(request);
    struct selection selection = {request->eval_samples, split ? request->selection.split : 0,
                                  request->selection.seed};
    struct job calibrating = *job;
    struct data *scored = data;
    if (request->eval.count > 0) {
        struct job scoring = *job;
        scoring.request.data.paths = request->eval;
        scoring.request.data.memory = (struct memory_samples){0};
        scored = NEW(job->region, struct data, 1);
        if (!qrt_job_open_data(&scoring, signature, DATA_TO_SCORE, scored, error))
            return qrt_with_context(error, "--eval");
        signature->class_names = scored->class_names;
        calibrating.request.data.labels = NULL;
    }
    if (!qrt_job_open_data(&calibrating, signature, split ? DATA_TO_SCORE : DATA_TO_CALIBRATE, data,
                           error))
        return false;
    if (scored == data && !split)
        return true;
    *to_score = qrt_data_to_score(scored, selection, job->reporter, error);
    return *to_score != NULL;
}

static bool choose_samples(const struct job *job, const struct data *data,
                           struct compile_job *compilation, qrt_error *error) {
    struct selection selection = job->request.selection;
    selection.limit = selection.limit ? selection.limit : DEFAULT_SAMPLES;
    if (data->samples.count == 0)
        return true;
    compilation->samples = qrt_data_to_calibrate(data, selection, job->reporter, error);
    return compilation->samples != NULL;
}

static bool load_statistics(const struct job *job, struct compile_job *compilation,
                            qrt_error *error) {
    struct texts paths = job->request.statistics;
    struct saved_statistics *saved = NEW(job->region, struct saved_statistics, paths.count);
    for (size_t i = 0; i < paths.count; i++) {
        struct bytes bytes;
        if (!qrt_file_map(job->region, paths.items[i], &bytes, error))
            return false;
        saved[i] = (struct saved_statistics){paths.items[i], bytes.data, bytes.size};
    }
    compilation->saved = saved;
    compilation->saved_count = paths.count;
    return true;
}

static bool write_files(const struct job *job, const struct compile_result *result,
                        const struct exports *exports, qrt_error *error) {
    const struct request *request = &job->request;
    const char *page =
        request->report ? qrt_report_page(&result->diagnosis, job->path, job->reporter) : "";
    const struct output_file own[] = {
        {request->report, {(const uint8_t *)page, strlen(page)}},
        {request->save_statistics, {result->statistics.bytes, result->statistics.size}},
        {request->output, {result->plan.data, result->plan.size}},
    };
    struct output_file *files = NULL;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (own[i].path)
            APPEND(job->region, files, count, own[i]);
    for (size_t i = 0; i < exports->count; i++)
        for (size_t k = 0; k < exports->targets[i].file_count; k++)
            APPEND(job->region, files, count, exports->targets[i].files[k]);
    return qrt_progress(job->reporter, "writing", 0, 1, error) &&
           qrt_outputs_write(job->region, files, count, error);
}

/* Adds to the job's result, and makes the exports. */
static bool finish(const struct job *job, const struct compile_result *result,
                   const struct exports *exports, qrt_error *error) {
    if (!result->plan.data) {
        json_object_set_new(job->result, "samples", json_integer(result->diagnosis.samples));
        return true;
    }
    const qrt_plan *plan =
        qrt_job_load_plan(job, (struct bytes){result->plan.data, result->plan.size}, error);
    const qrt_context *context = plan ? qrt_job_context(job, plan, error) : NULL;
    if (!context)
        return false;
    qrt_job_measure(job, plan, context);
    qrt_job_summarize(job, &result->diagnosis);
    return qrt_exports_make(job, exports, plan, &result->diagnosis, error);
}

static bool check_tuning(const struct job *job, const struct tuning *tuning, qrt_error *error) {
    if (!tuning->blocker)
        return true;
    const struct metric *metric = &tuning->judge->goal.metric;
    return qrt_fail_as(
        error, QRT_GOAL_MISSED,
        "the goal was missed: %s should be at least %s, and is %s in the best plan%s; %s",
        qrt_metric_name(job->region, metric),
        qrt_metric_text(job->region, metric, tuning->judge->target),
        qrt_metric_text(job->region, metric, tuning->trials[tuning->chosen].score.metric),
        job->request.output || job->request.exports.count ? ", which was written" : "",
        tuning->blocker);
}

static bool compile(struct job *job, qrt_error *error) {
    const struct request *request = &job->request;
    bool keeps_model = request->output || request->exports.count > 0;
    if (!keeps_model && !request->save_statistics)
        return qrt_fail_as(error, QRT_BAD_OPTION, "say where to write the plan, with -o PLAN");
    if (request->settings.fp32 && (request->save_statistics || request->statistics.count))
        return qrt_fail_as(error, QRT_BAD_OPTION, "--precision fp32 has no use for statistics");
    if (!qrt_chosen_features(&(unsigned){0}, error)) /* The plan is run at the end. */
        return false;
    struct exports exports;
    if (!check_goal(request, error) || !qrt_exports_open(job, &exports, error))
        return false;
    struct graph *graph = qrt_job_import(job, job->path, error);
    if (!graph)
        return false;
    struct signature signature = qrt_graph_signature(job->region, graph);
    struct data data;
    const struct samples *to_score = NULL;
    if (!open_data(job, &signature, &data, &to_score, error))
        return false;
    struct compile_job compilation = {
        .graph = graph,
        .settings = request->settings,
        .notes = {signature.preprocess, data.class_names.items, data.class_names.count,
                  .options = qrt_job_plan_options(job, graph)},
        .reporter = job->reporter,
        .save_statistics = request->save_statistics != NULL,
        .statistics_only = !keeps_model && !request->report && !to_score,
        .check = qrt_exports_check,
        .check_user = &exports,
        .to_score = to_score,
        .goal = request->goal,
        .label_offset = request->data.label_offset,
        .timed = request->report != NULL,
    };
    struct compile_result result;
    if (!load_statistics(job, &compilation, error) ||
        !choose_samples(job, &data, &compilation, error) ||
        !qrt_compile_graph(&compilation, &result, error))
        return false;
    return finish(job, &result, &exports, error) && write_files(job, &result, &exports, error) &&
           check_tuning(job, &result.diagnosis.tuning, error);
}

bool qrt_compile(const char *model, const qrt_options *options, char **result, qrt_error *error) {
    return qrt_job_run(compile, model, options, result, error);
}

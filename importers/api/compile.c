#include "calib/compile.h"
#include "importers/api/job.h"
#include "runtime/cpu.h"

enum { DEFAULT_SAMPLES = 300 };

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
                        qrt_error *error) {
    const struct request *request = &job->request;
    struct bytes statistics = {result->statistics.bytes, result->statistics.size};
    struct bytes plan = {result->plan.data, result->plan.size};
    return (!request->save_statistics ||
            qrt_job_write(job, request->save_statistics, statistics, error)) &&
           (!request->output || qrt_job_write(job, request->output, plan, error));
}

static bool compile(struct job *job, qrt_error *error) {
    const struct request *request = &job->request;
    if (!request->output && !request->save_statistics)
        return qrt_fail_as(error, QRT_BAD_OPTION, "say where to write the plan, with -o PLAN");
    if (request->settings.fp32 && (request->save_statistics || request->statistics.count))
        return qrt_fail_as(error, QRT_BAD_OPTION, "--precision fp32 has no use for statistics");
    if (!qrt_chosen_features(&(unsigned){0}, error)) /* The plan is run at the end. */
        return false;
    struct graph *graph = qrt_job_import(job, job->path, error);
    if (!graph)
        return false;
    struct signature signature = qrt_graph_signature(job->region, graph);
    struct data data;
    if (!qrt_job_open_data(job, &signature, DATA_TO_CALIBRATE, &data, error))
        return false;
    struct compile_job compilation = {
        .graph = graph,
        .settings = request->settings,
        .notes = {signature.preprocess, data.class_names.items, data.class_names.count,
                  qrt_job_plan_options(job)},
        .reporter = job->reporter,
        .save_statistics = request->save_statistics != NULL,
    };
    struct compile_result result;
    if (!load_statistics(job, &compilation, error) ||
        !choose_samples(job, &data, &compilation, error) ||
        !qrt_compile_graph(&compilation, &result, error))
        return false;
    const qrt_plan *plan =
        qrt_job_load_plan(job, (struct bytes){result.plan.data, result.plan.size}, error);
    const qrt_context *context = plan ? qrt_job_context(job, plan, error) : NULL;
    if (!context)
        return false;
    qrt_job_measure(job, plan, context);
    json_object_update_missing(job->result, result.summary);
    return write_files(job, &result, error);
}

bool qrt_compile(const char *model, const qrt_options *options, char **result, qrt_error *error) {
    return qrt_job_run(compile, model, options, result, error);
}

#include "importers/api/job.h"

#include "importers/api/grids.h"
#include "importers/api/json.h"

#include <errno.h>
#include <string.h>

struct call {
    job_body *body;
    const char *path;
    const qrt_options *options;
    char **result;
};

static void pass_warning(void *user, const char *message) {
    const qrt_options *options = user;
    if (options->on_warning)
        options->on_warning(options->warning_user, message);
}

static bool pass_progress(void *user, const char *stage, int64_t done, int64_t total) {
    const qrt_options *options = user;
    return !options->on_progress ||
           options->on_progress(options->progress_user, stage, done, total);
}

/* `text` may have an input's name and '=' before its path. */
static bool names_file(const char *text, const char *path) {
    const char *sign = strchr(text, '=');
    return qrt_same_file(text, path) || (sign && qrt_same_file(sign + 1, path));
}

bool qrt_job_spares_inputs(const struct job *job, const char *option, const char *path,
                           qrt_error *error) {
    bool taken = qrt_same_file(job->path, path);
    for (size_t i = 0; i < job->options.count; i++)
        if (job->options.items[i].row->traits & OPTION_READ)
            taken |= names_file(job->options.items[i].text, path);
    return !taken ||
           qrt_fail(error, "'%s' is also an input, and would be lost; choose another --%s", path,
                    option);
}

static bool check_output(const struct job *job, const struct assignment *output, qrt_error *error) {
    for (size_t i = 0; i < job->options.count; i++) {
        const struct assignment *other = &job->options.items[i];
        if (other != output && (other->row->traits & OPTION_WRITTEN) &&
            qrt_same_place(job->region, other->text, output->text))
            return qrt_fail(error, "--%s and --%s both name '%s'", output->row->about.name,
                            other->row->about.name, output->text);
    }
    return qrt_job_spares_inputs(job, output->row->about.name, output->text, error) &&
           ((output->row->traits & OPTION_FOLDER) ||
            qrt_file_check_writable(job->region, output->text, error));
}

char *qrt_job_result_text(const struct job *job) {
    json_t *warnings = json_array();
    for (size_t i = 0; i < job->reporter->warning_count; i++)
        json_array_append_new(warnings, qrt_json_text(job->reporter->warnings[i]));
    json_object_set_new(job->result, "warnings", warnings);
    return json_dumps(job->result, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
}

static bool run_call(struct region *region, void *context, qrt_error *error) {
    const struct call *call = context;
    struct reporter *reporter = NEW(region, struct reporter, 1);
    *reporter =
        (struct reporter){region, pass_warning, pass_progress, .user = (void *)call->options};
    struct job job = {region, call->path, .reporter = reporter,
                      .result = qrt_json_keep(region, json_object())};
    if (!qrt_options_resolve(region, call->options, &job.request, &job.options, error))
        return false;
    for (size_t i = 0; i < job.options.count; i++)
        if ((job.options.items[i].row->traits & OPTION_WRITTEN) &&
            !check_output(&job, &job.options.items[i], error))
            return false;
    bool done = call->body(&job, error);
    if (!call->result || (!done && error->status != QRT_GOAL_MISSED))
        return done;
    *call->result = qrt_job_result_text(&job);
    return *call->result ? done : qrt_fail(error, "out of memory");
}

bool qrt_job_run(job_body *body, const char *path, const qrt_options *options, char **result,
                 qrt_error *error) {
    static const qrt_options none;
    if (result)
        *result = NULL;
    struct call call = {body, path ? path : "", options ? options : &none, result};
    return qrt_region_run(run_call, &call, error ? error : &(qrt_error){0});
}

bool qrt_job_write(const struct job *job, const char *path, struct bytes bytes, qrt_error *error) {
    return qrt_progress(job->reporter, "writing", 0, 1, error) &&
           qrt_file_write(job->region, path, bytes, error);
}

static json_t *option_value(const struct job *job, const struct option_row *row) {
    json_t *value = NULL;
    for (size_t i = 0; i < job->options.count; i++) {
        if (job->options.items[i].row != row)
            continue;
        json_t *text = qrt_json_text(job->options.items[i].text);
        if (!(row->traits & OPTION_LIST))
            return text;
        value = value ? value : json_array();
        json_array_append_new(value, text);
    }
    return value;
}

const char *qrt_job_plan_options(const struct job *job, const struct graph *graph) {
    errno = 0;
    json_t *object = qrt_json_keep(job->region, json_object());
    const struct option_row *row = NULL;
    for (size_t i = 0; (row = qrt_option_row(i)); i++) {
        bool stored = !(row->traits & (OPTION_READ | OPTION_WRITTEN | OPTION_LOCAL));
        json_t *value = stored ? option_value(job, row) : NULL;
        if (value)
            json_object_set_new(object, row->about.name, value);
    }
    json_t *grids = qrt_describe_grids(graph);
    if (grids)
        json_object_set(object, "grids", grids);
    return qrt_json_whole_text(job->region, object, JSON_COMPACT);
}

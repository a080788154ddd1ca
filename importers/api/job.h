/* What the commands share: one call's memory, request and result, and opening its files. */
#ifndef QRT_IMPORTERS_API_JOB_H
#define QRT_IMPORTERS_API_JOB_H

#include "calib/report/diagnosis.h"
#include "importers/api/options.h"
#include "importers/output.h"

#include <jansson.h>

struct job {
    struct region *region;
    const char *path; /* The model or plan. */
    struct request request;
    struct assignments options; /* The request, as text. */
    struct reporter *reporter;
    json_t *result; /* An object, which gains "warnings" at the end. */
};

typedef bool job_body(struct job *job, qrt_error *error);

/* Runs `body` as a command of compile.h. Files that it is to write are checked first. */
bool qrt_job_run(job_body *body, const char *path, const qrt_options *options, char **result,
                 qrt_error *error);

/* Fails if `path`, which `option` would have written, is a file that the job reads. */
bool qrt_job_spares_inputs(const struct job *job, const char *option, const char *path,
                           qrt_error *error);

/* Writes a file, unless the caller has asked to stop. */
bool qrt_job_write(const struct job *job, const char *path, struct bytes bytes, qrt_error *error);

/* The extension counts too, so that a damaged plan is refused as a plan. */
bool qrt_is_plan(struct region *region, const char *path);

/* What these return lives as long as the job; NULL is a failure. */

struct graph *qrt_job_import(struct job *job, const char *path, qrt_error *error);
qrt_plan *qrt_job_open_plan(const struct job *job, qrt_error *error);
qrt_plan *qrt_job_load_plan(const struct job *job, struct bytes bytes, qrt_error *error);
qrt_context *qrt_job_context(const struct job *job, const qrt_plan *plan, qrt_error *error);

/* The request's baseline, simplified, with the shapes and outputs that `plan` was made with. */
struct graph *qrt_job_baseline(struct job *job, const qrt_plan *plan, qrt_error *error);

struct signature qrt_graph_signature(struct region *region, const struct graph *graph);
struct signature qrt_plan_signature(struct region *region, const qrt_plan *plan);

/* Opens the request's data, after putting its preprocessing in `signature`. */
bool qrt_job_open_data(const struct job *job, struct signature *signature,
                       enum data_purpose purpose, struct data *data, qrt_error *error);
bool qrt_job_has_data(const struct job *job);

/* Parts of results. */

/* The options that shape a plan, as a JSON object of texts and lists of texts. */
const char *qrt_job_plan_options(const struct job *job, const struct graph *graph);

/* In the words of the options, so that it can be given as options again. */
json_t *qrt_describe_preprocess(struct region *region, const struct preprocess *preprocess);

/* The result so far, with its warnings, to be released with free; or NULL. */
char *qrt_job_result_text(const struct job *job);

/* Scores a plan on the request's data. Adds samples, top1, top5, fp32_top1, fp32_top5, agreement
 * and sqnr_db to the result. */
bool qrt_job_evaluate(struct job *job, const qrt_plan *plan, qrt_error *error);

/* Adds metric, score and fp32_score. */
void qrt_job_add_metric(const struct job *job, const struct metric *metric, double score,
                        double fp32_score);

/* Adds the summary of a compile. */
void qrt_job_summarize(const struct job *job, const struct diagnosis *diagnosis);

/* Adds int8_mac_share, macs, arena_bytes and plan_bytes to the result. */
void qrt_job_measure(const struct job *job, const qrt_plan *plan, const qrt_context *context);

#endif

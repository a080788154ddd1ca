/* `qbench PLAN`: a sweep of measurements, and then accuracy. */
#include "runtime/plan.h"
#include "bench/qbench/commands.h"
#include "bench/qbench/host.h"
#include "bench/qbench/latency.h"
#include "bench/qbench/result.h"
#include "runtime/topology.h"

static bool measure(const struct subject *subject, struct setup setup, json_t *row,
                    qrt_error *error) {
    const qrt_shape *shape = &subject->sample->shape;
    setup.threads = setup.threads ? setup.threads : qrt_this_machine(0).threads;
    put_text(row, "isa", setup.isa);
    put_integer(row, "threads", setup.threads);
    put_integer(row, "batch", setup.batch ? setup.batch : shape->rank ? shape->dims[0] : 1);
    struct region *region = qrt_region_child(subject->job->region);
    bool measured = qrt_measure_latency(region, subject, setup, row, error);
    qrt_region_clear(region);
    return measured;
}

static struct counts or_default(struct region *region, struct counts counts, int64_t value) {
    if (counts.count == 0)
        APPEND(region, counts.items, counts.count, value);
    return counts;
}

/* The first point's keys are the result's own. */
static bool sweep(const struct subject *subject, struct texts isas, qrt_error *error) {
    const struct job *job = subject->job;
    const struct bench_options *options = bench_options_of(job);
    struct counts threads =
        or_default(job->region, options->threads, job->request.settings.threads);
    struct counts batches = or_default(job->region, options->batches, 0);
    json_t *rows = qrt_json_keep(job->region, json_array());
    for (size_t i = 0; i < isas.count; i++)
        for (size_t j = 0; j < threads.count; j++)
            for (size_t k = 0; k < batches.count; k++) {
                struct setup setup = {isas.items[i], threads.items[j], batches.items[k]};
                if (!measure(subject, setup, add_row(rows), error))
                    return false;
            }
    json_object_update(job->result, json_array_get(rows, 0));
    if (json_array_size(rows) > 1)
        json_object_set(job->result, "sweep", rows);
    return true;
}

static bool score(const struct subject *subject, qrt_error *error) {
    struct job *job = subject->job;
    if (!subject->samples || (!job->request.baseline && !subject->samples->labelled))
        return true;
    struct scoring scoring = {subject->plan, qrt_job_context(job, subject->plan, error),
                              .samples = subject->samples, .reporter = job->reporter};
    if (scoring.context && job->request.baseline) {
        const struct graph *graph = qrt_job_baseline(job, subject->plan, error);
        if (!graph)
            return false;
        scoring.fp32 = qrt_engine_create(job->region, graph, job->request.settings.threads);
    }
    return scoring.context && qrt_job_score(job, &scoring, error);
}

bool qrt_bench_plan(struct job *job, qrt_error *error) {
    const struct bench_options *options = bench_options_of(job);
    if (options->threads.count > 0)
        job->request.settings.threads = options->threads.items[0];
    struct texts isas = {0};
    struct subject subject;
    put_text(job->result, "file", job->path);
    if (!qrt_host_isas(job->region, options->isas, &isas, error) ||
        !qrt_host_describe(job, error) || !qrt_subject_open(job, &subject, error))
        return false;
    json_object_set_new(job->result, "synthetic", json_boolean(!subject.samples));
    put_integer(job->result, "plan_bytes", (int64_t)subject.plan->size);
    return sweep(&subject, isas, error) && score(&subject, error);
}

/* `qbench PLAN`: a sweep of measurements, and then accuracy. */
#include "runtime/plan.h"
#include "bench/qbench/commands.h"
#include "bench/qbench/files.h"
#include "bench/qbench/host.h"
#include "bench/qbench/modes.h"
#include "bench/qbench/result.h"
#include "runtime/topology.h"

static bool measure(const struct subject *subject, struct setup setup, json_t *row,
                    qrt_error *error) {
    const qrt_shape *shape = &subject->sample->shape;
    put_text(row, "isa", setup.isa);
    put_integer(row, "batch", setup.batch ? setup.batch : shape->rank ? shape->dims[0] : 1);
    struct region *region = qrt_region_child(subject->job->region);
    bench_mode *mode = bench_options_of(subject->job)->instances.count ? qrt_measure_throughput
                                                                       : qrt_measure_latency;
    bool measured = mode(region, subject, setup, row, error);
    qrt_region_clear(region);
    return measured;
}

/* Takes one of `counts` by the lowest digit of `point`, and leaves the other digits. */
static int64_t take_digit(size_t *point, struct counts counts, int64_t otherwise) {
    if (counts.count == 0)
        return otherwise;
    int64_t value = counts.items[*point % counts.count];
    *point /= counts.count;
    return value;
}

/* Every combination of the options' values. The first one's keys are the result's own. */
static bool sweep(const struct subject *subject, struct texts isas, qrt_error *error) {
    const struct job *job = subject->job;
    const struct bench_options *options = bench_options_of(job);
    for (size_t i = 0; i < options->batches.count; i++)
        if (!qrt_subject_takes_batch(subject, options->batches.items[i], error))
            return false;
    json_t *rows = qrt_json_keep(job->region, json_array());
    for (size_t next = 0;; next++) {
        size_t point = next;
        struct setup setup = {.batch = take_digit(&point, options->batches, 0)};
        setup.threads = take_digit(&point, options->threads, job->request.settings.threads);
        setup.instances = take_digit(&point, options->instances, 0);
        if (point == isas.count)
            break;
        setup.isa = isas.items[point];
        if (!measure(subject, setup, add_row(rows), error))
            return false;
    }
    json_object_update(job->result, json_array_get(rows, 0));
    if (json_array_size(rows) > 1)
        json_object_set(job->result, "sweep", rows);
    return true;
}

/* Data with nothing to score against only gives the input to time. */
static bool score(const struct subject *subject, qrt_error *error) {
    const struct request *request = &subject->job->request;
    bool scorable = subject->samples && (request->baseline || subject->samples->labelled ||
                                         metric_is_given(&request->goal.metric));
    return !scorable || qrt_job_evaluate(subject->job, subject->plan, error);
}

bool qrt_bench_plan(struct job *job, qrt_error *error) {
    struct bench_options *options = bench_options_of(job);
    options->profile = options->profile || options->trace || options->html;
    if (options->profile && options->instances.count > 0)
        return qrt_fail_as(error, QRT_BAD_OPTION,
                           "a profile is of one instance; leave out --instances");
    if (options->threads.count > 0)
        job->request.settings.threads = options->threads.items[0];
    struct texts isas = {0};
    struct subject subject;
    put_text(job->result, "file", job->path);
    if (!qrt_host_isas(job->region, options->isas, &isas, error) ||
        !qrt_host_describe(job, error) || !qrt_subject_open(job, &subject, error) ||
        !qrt_subject_find_tuning(&subject, error))
        return false;
    const qrt_context *context = qrt_job_context(job, subject.plan, error);
    if (!context)
        return false;
    qrt_job_measure(job, subject.plan, context);
    json_object_set_new(job->result, "synthetic", json_boolean(!subject.samples));
    if (subject.tuning)
        put_text(job->result, "tuning", subject.tuning);
    return sweep(&subject, isas, error) && score(&subject, error) && qrt_write_results(job, error);
}

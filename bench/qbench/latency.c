#include "bench/qbench/latency.h"

#include "bench/baseline/baseline.h"
#include "bench/qbench/host.h"
#include "bench/qbench/profile.h"
#include "bench/qbench/result.h"
#include "runtime/context.h"

#include <sys/stat.h>

enum { STARTS = 5, RACE_MILLISECONDS = 2000 };

static const double most_untuned_share = 0.1;

struct measurement {
    struct region *region;
    const struct subject *subject;
    struct setup setup;
    struct array *inputs;
    json_t *row;
};

void qrt_put_times(struct region *region, json_t *row, const char *prefix, struct times times) {
    put_number(row, qrt_format(region, "%sp50_ms", prefix), times.p50);
    put_number(row, qrt_format(region, "%sp90_ms", prefix), times.p90);
    put_number(row, qrt_format(region, "%sp99_ms", prefix), times.p99);
    put_number(row, qrt_format(region, "%smin_ms", prefix), times.min);
    put_number(row, qrt_format(region, "%sspread", prefix), times.spread);
    put_integer(row, qrt_format(region, "%sruns", prefix), times.runs);
}

/* From opening the plan, with its file cached and no derived weights. */
static bool time_start(const struct measurement *measurement, qrt_error *error) {
    struct region *region = qrt_region_child(measurement->region);
    double ready[STARTS], first_result[STARTS];
    for (int i = 0; i < STARTS; i++) {
        int64_t start = qrt_system_now();
        const qrt_plan *plan = qrt_subject_plan(region, measurement->subject, error);
        struct instance *instance =
            plan ? qrt_instance_create(region, plan, measurement->setup, measurement->inputs, error)
                 : NULL;
        ready[i] = qrt_milliseconds_since(start);
        if (!instance || !qrt_instance_run(instance, error))
            return false;
        first_result[i] = qrt_milliseconds_since(start);
        qrt_region_clear(region);
    }
    put_number(measurement->row, "ready_ms", qrt_times_of(ready, STARTS).p50);
    put_number(measurement->row, "first_result_ms", qrt_times_of(first_result, STARTS).p50);
    return true;
}

static struct instance *start_plan(const struct measurement *measurement, qrt_error *error) {
    double mark = qrt_memory_mark();
    qrt_plan *plan = qrt_subject_plan(measurement->region, measurement->subject, error);
    int64_t start = qrt_system_now();
    if (!plan || !qrt_subject_prepare(measurement->subject, plan, measurement->setup, error))
        return NULL;
    if (!bench_options_of(measurement->subject->job)->skip_prepare) {
        put_number(measurement->row, "prepare_ms", qrt_milliseconds_since(start));
        put_integer(measurement->row, "prepared_bytes", (int64_t)plan->prepared_bytes);
    }
    struct instance *instance = qrt_instance_create(measurement->region, plan, measurement->setup,
                                                    measurement->inputs, error);
    if (!instance || !qrt_instance_run(instance, error))
        return NULL;
    put_integer(measurement->row, "arena_bytes", instance->context->arena_bytes);
    put_number(measurement->row, "peak_memory_bytes", qrt_memory_peak_since(mark));
    return instance;
}

static bool run_baseline(void *baseline, qrt_error *error) {
    return qrt_baseline_run(baseline, error) != NULL;
}

/* It runs on the plan's own OpenMP team, so neither has idle threads to disturb the other. */
static struct baseline *start_baseline(const struct measurement *measurement, qrt_error *error) {
    struct job job = *measurement->subject->job;
    job.region = measurement->region;
    qrt_use_threads(job.region, measurement->setup.threads);
    double mark = qrt_memory_mark();
    int64_t start = qrt_system_now();
    const struct graph *graph = qrt_job_baseline(&job, measurement->subject->plan, error);
    struct baseline *baseline =
        graph ? qrt_baseline_create(job.region, graph, measurement->inputs, error) : NULL;
    put_number(measurement->row, "fp32_ready_ms", qrt_milliseconds_since(start));
    if (!baseline || !run_baseline(baseline, error))
        return NULL;
    put_number(measurement->row, "fp32_first_result_ms", qrt_milliseconds_since(start));
    put_number(measurement->row, "fp32_peak_memory_bytes", qrt_memory_peak_since(mark));
    struct stat file;
    if (stat(job.request.baseline, &file) == 0)
        put_integer(measurement->row, "fp32_model_bytes", file.st_size);
    return baseline;
}

static void compare_with_baseline(const struct measurement *measurement, struct times plan,
                                  const struct contender *fp32) {
    double untuned = qrt_baseline_untuned_share(fp32->user);
    qrt_put_times(measurement->region, measurement->row, "fp32_", fp32->times);
    put_number(measurement->row, "fp32_untuned_share", untuned);
    put_number(measurement->row, "speedup", fp32->times.p50 / plan.p50);
    if (untuned > most_untuned_share)
        qrt_warn(measurement->subject->job->reporter,
                 "%.0f%% of the fp32 baseline's time went to ops that oneDNN lacks, which ran as "
                 "plain loops; the speed-up over a tuned runtime would be lower",
                 100 * untuned);
}

bool qrt_measure_latency(struct region *region, const struct subject *subject, struct setup setup,
                         json_t *row, qrt_error *error) {
    const struct job *job = subject->job;
    const struct bench_options *options = bench_options_of(job);
    struct measurement measurement = {region, subject, setup,
                                      qrt_subject_inputs(region, subject, setup.batch), row};
    struct instance *instance = start_plan(&measurement, error);
    if (!instance || !time_start(&measurement, error))
        return false;
    struct contender contenders[] = {{.run = qrt_instance_run, .user = instance},
                                     {.run = run_baseline}};
    struct race race = {contenders, 1, options->runs, RACE_MILLISECONDS, job->reporter};
    if (job->request.baseline) {
        contenders[race.count++].user = start_baseline(&measurement, error);
        if (!contenders[1].user)
            return false;
    }
    if (!qrt_race(region, &race, error))
        return false;
    qrt_put_times(region, row, "", contenders[0].times);
    for (size_t i = 0; i < race.count; i++)
        qrt_warn_of_noise(job->reporter, contenders[i].times.spread);
    if (job->request.baseline)
        compare_with_baseline(&measurement, contenders[0].times, &contenders[1]);
    return !options->profile || qrt_profile(region, instance, contenders[0].times.runs, row, error);
}

/* Latency mode. */
#include "bench/qbench/modes.h"

#include "bench/qbench/host.h"
#include "bench/qbench/profile.h"
#include "bench/qbench/result.h"
#include "runtime/context.h"
#include "runtime/topology.h"

#include <string.h>
#include <sys/stat.h>

enum { STARTS = 5, RACE_MILLISECONDS = 2000 };

struct measurement {
    struct region *region;
    const struct subject *subject;
    struct setup setup;
    struct array *inputs;
    json_t *row;
};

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

/* Binding a reserved context to the measured shapes from others, with the caches as a run leaves
 * them. A plan that cannot reserve for its largest shapes has no such time. */
static bool time_rebinding(const struct measurement *measurement, struct instance *running,
                           qrt_error *error) {
    const qrt_plan *plan = running->context->binding.plan;
    struct region *region = qrt_region_child(measurement->region);
    qrt_shape *own = NEW(region, qrt_shape, plan->input_count);
    qrt_shape *others = NEW(region, qrt_shape, plan->input_count);
    bool smallest = true, largest = true;
    for (size_t i = 0; i < plan->input_count; i++) {
        const qrt_port *port = qrt_plan_input(plan, i);
        own[i] = measurement->inputs[i].shape;
        smallest &= memcmp(own[i].dims, port->min.dims, own[i].rank * sizeof(int64_t)) == 0;
        largest &= memcmp(own[i].dims, port->max.dims, own[i].rank * sizeof(int64_t)) == 0;
    }
    if (smallest && largest)
        return true;
    for (size_t i = 0; i < plan->input_count; i++)
        others[i] = smallest ? qrt_plan_input(plan, i)->max : qrt_plan_input(plan, i)->min;
    struct instance *instance =
        qrt_instance_create(region, plan, measurement->setup, measurement->inputs, error);
    bool ok = instance, reserved = ok && qrt_context_reserve(instance->context, NULL);
    double times[STARTS];
    for (int i = 0; ok && reserved && i < STARTS; i++) {
        ok = qrt_context_bind(instance->context, others, error) && qrt_instance_run(running, error);
        int64_t start = qrt_system_now();
        ok = ok && qrt_context_bind(instance->context, own, error);
        times[i] = qrt_milliseconds_since(start);
    }
    if (ok && reserved)
        put_number(measurement->row, "rebind_ms", qrt_times_of(times, STARTS).p50);
    qrt_region_clear(region);
    return ok;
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
    put_bytes(measurement->row, "peak_memory_bytes",
              qrt_memory_peak_since(mark) + (double)measurement->subject->compiled.size);
    return instance;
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
    if (!baseline || !qrt_run_baseline(baseline, error))
        return NULL;
    put_number(measurement->row, "fp32_first_result_ms", qrt_milliseconds_since(start));
    put_bytes(measurement->row, "fp32_peak_memory_bytes", qrt_memory_peak_since(mark));
    struct stat file;
    if (stat(job.request.baseline, &file) == 0)
        put_integer(measurement->row, "fp32_model_bytes", file.st_size);
    return baseline;
}

bool qrt_measure_latency(struct region *region, const struct subject *subject, struct setup setup,
                         json_t *row, qrt_error *error) {
    const struct job *job = subject->job;
    const struct bench_options *options = bench_options_of(job);
    setup.threads = setup.threads ? setup.threads : qrt_this_machine(0).threads;
    put_integer(row, "threads", setup.threads);
    struct measurement measurement = {region, subject, setup,
                                      qrt_subject_inputs(region, subject, setup.batch), row};
    struct instance *instance = start_plan(&measurement, error);
    if (!instance || !time_start(&measurement, error) ||
        !time_rebinding(&measurement, instance, error))
        return false;
    struct contender contenders[] = {{.run = qrt_instance_run, .user = instance},
                                     {.run = qrt_run_baseline}};
    struct race race = {contenders, 1, options->runs, RACE_MILLISECONDS, job->reporter};
    if (job->request.baseline) {
        contenders[race.count++].user = start_baseline(&measurement, error);
        if (!contenders[1].user)
            return false;
    }
    if (!qrt_race(region, &race, error))
        return false;
    qrt_put_times(job->reporter, row, "", contenders[0].times);
    if (job->request.baseline) {
        qrt_put_times(job->reporter, row, "fp32_", contenders[1].times);
        qrt_put_untuned_share(job->reporter, row, qrt_baseline_untuned_share(contenders[1].user));
        put_number(row, "speedup", contenders[1].times.p50 / contenders[0].times.p50);
    }
    return !options->profile || qrt_profile(region, instance, contenders[0].times.runs, row, error);
}

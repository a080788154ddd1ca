/* Throughput mode. Each instance is made on its own thread and cores, so its memory is local. */
#include "bench/qbench/host.h"
#include "bench/qbench/modes.h"
#include "bench/qbench/placement.h"
#include "bench/qbench/result.h"
#include "runtime/system.h"

#include <string.h>

enum { WARM_MILLISECONDS = 200, TIMED_MILLISECONDS = 2000, MOST_KEPT_TIMES = 20000 };

/* A NUMA node's copy of the plan, made by the first instance there. */
struct replica {
    pthread_mutex_t lock;
    qrt_plan *plan;
};

struct fleet {
    struct region *region;
    const struct subject *subject;
    struct setup setup;
    hwloc_topology_t topology;
    struct seating seating;
    const qrt_plan *plan;
    struct replica *replicas;  /* By node. */
    const struct graph *model; /* While it is set, the instances are baselines. */
    _Atomic int64_t warm, finished;
    atomic_bool failed;
};

struct worker {
    struct fleet *fleet;
    const struct seat *seat;
    hwloc_cpuset_t cpus;
    struct thread thread;
    double *milliseconds; /* Of the latest runs. */
    double runs_per_second, untuned_share;
    int64_t runs;
    qrt_error error;
};

static const qrt_plan *local_plan(const struct worker *worker, qrt_error *error) {
    struct replica *replica = &worker->fleet->replicas[worker->seat->node];
    pthread_mutex_lock(&replica->lock);
    if (!replica->plan)
        replica->plan = qrt_plan_replicate(worker->fleet->plan, QRT_THIS_NODE, error);
    const qrt_plan *plan = replica->plan;
    pthread_mutex_unlock(&replica->lock);
    return plan;
}

static struct contender enlist(struct region *region, const struct worker *worker,
                               qrt_error *error) {
    const struct fleet *fleet = worker->fleet;
    struct array *inputs = qrt_subject_inputs(region, fleet->subject, fleet->setup.batch);
    if (fleet->model) {
        qrt_use_threads(region, fleet->setup.threads);
        return (struct contender){qrt_run_baseline,
                                  .user = qrt_baseline_create(region, fleet->model, inputs, error)};
    }
    const qrt_plan *plan = local_plan(worker, error);
    struct instance *instance =
        plan ? qrt_instance_create(region, plan, fleet->setup, inputs, error) : NULL;
    bool pinned = instance && (fleet->setup.threads == 1 ||
                               qrt_context_pin(instance->context, worker->seat->cpus, error));
    return (struct contender){qrt_instance_run, .user = pinned ? instance : NULL};
}

/* Keeps the load on until every instance has come this far. */
static bool meet(struct fleet *fleet, _Atomic int64_t *arrived, struct contender contender,
                 qrt_error *error) {
    for (++*arrived; *arrived < fleet->seating.instances && !fleet->failed;)
        if (!contender.run(contender.user, error))
            return false;
    return true;
}

static bool work(struct region *region, void *context, qrt_error *error) {
    struct worker *worker = context;
    struct fleet *fleet = worker->fleet;
    if (hwloc_set_cpubind(fleet->topology, worker->cpus, HWLOC_CPUBIND_THREAD) != 0)
        return qrt_fail(error, "cannot bind a thread to CPU %d", worker->seat->cpus[0]);
    struct contender contender = enlist(region, worker, error);
    if (!contender.user || !qrt_warm_up(&contender, WARM_MILLISECONDS, &(double){0}, error) ||
        !meet(fleet, &fleet->warm, contender, error))
        return false;
    int64_t runs = bench_options_of(fleet->subject->job)->runs, first = qrt_system_now();
    do {
        int64_t start = qrt_system_now();
        if (!contender.run(contender.user, error))
            return false;
        worker->milliseconds[worker->runs++ % MOST_KEPT_TIMES] = qrt_milliseconds_since(start);
    } while (!fleet->failed &&
             (runs ? worker->runs < runs : qrt_milliseconds_since(first) < TIMED_MILLISECONDS));
    worker->runs_per_second = 1e3 * (double)worker->runs / qrt_milliseconds_since(first);
    worker->untuned_share = fleet->model ? qrt_baseline_untuned_share(contender.user) : 0;
    return meet(fleet, &fleet->finished, contender, error);
}

static void *start_worker(void *context) {
    struct worker *worker = context;
    if (!qrt_region_run(work, worker, &worker->error))
        worker->fleet->failed = true;
    return NULL;
}

static void free_cpus(void *cpus) {
    hwloc_bitmap_free(cpus);
}

static hwloc_cpuset_t cpus_of(const struct fleet *fleet, const struct seat *seat) {
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    qrt_region_defer(fleet->region, free_cpus, cpus);
    for (int64_t i = 0; cpus && i < fleet->seating.cores; i++)
        hwloc_bitmap_set(cpus, (unsigned)seat->cpus[i]);
    return cpus;
}

static bool run_workers(struct fleet *fleet, struct worker *workers, qrt_error *error) {
    int64_t started = 0;
    fleet->warm = fleet->finished = 0;
    while (started < fleet->seating.instances && workers[started].cpus &&
           qrt_system_start_thread(&workers[started].thread, start_worker, &workers[started]))
        started++;
    if (started < fleet->seating.instances) {
        fleet->failed = true;
        qrt_error_set(error, QRT_FAILED, "cannot start a thread for each instance");
    }
    for (int64_t i = 0; i < started; i++) {
        qrt_system_join_thread(&workers[i].thread);
        if (workers[i].error.status)
            *error = workers[i].error;
    }
    return !fleet->failed;
}

static bool run_fleet(struct fleet *fleet, json_t *row, const char *prefix, qrt_error *error) {
    struct reporter *reporter = fleet->subject->job->reporter;
    int64_t count = fleet->seating.instances, kept = 0, runs = 0;
    struct worker *workers = NEW(fleet->region, struct worker, count);
    double *times = NEW(fleet->region, double, MOST_KEPT_TIMES *count), rate = 0;
    for (int64_t i = 0; i < count; i++) {
        const struct seat *seat = &fleet->seating.seats[i];
        workers[i] = (struct worker){fleet, seat, cpus_of(fleet, seat),
                                     .milliseconds = times + i * MOST_KEPT_TIMES};
    }
    if (!qrt_progress(reporter, "timing", 0, 1, error) || !run_workers(fleet, workers, error))
        return false;
    for (const struct worker *worker = workers; worker < workers + count; worker++) {
        int64_t own = min_i64(worker->runs, MOST_KEPT_TIMES);
        memmove(times + kept, worker->milliseconds, (size_t)own * sizeof *times);
        kept += own;
        runs += worker->runs;
        rate += worker->runs_per_second;
    }
    struct times summary = qrt_times_of(times, kept);
    summary.runs = runs;
    put_number(row, qrt_format(fleet->region, "%ssamples_per_s", prefix),
               rate * number_at(row, "batch"));
    qrt_put_times(reporter, row, prefix, summary);
    if (fleet->model)
        qrt_put_untuned_share(reporter, row, workers->untuned_share);
    return true;
}

static void put_placement(const struct fleet *fleet, json_t *list) {
    for (int64_t i = 0; i < fleet->seating.instances; i++) {
        const struct seat *seat = &fleet->seating.seats[i];
        json_t *row = add_row(list);
        put_integer(row, "instance", i);
        put_integer(row, "node", seat->node);
        put_text(row, "within", hwloc_obj_type_string(seat->within->type));
        json_t *cpus = put_list(row, "cpus");
        for (int64_t core = 0; core < fleet->seating.cores; core++)
            json_array_append_new(cpus, json_integer(seat->cpus[core]));
    }
}

static void close_replica(void *replica) {
    qrt_plan_close(((struct replica *)replica)->plan);
}

bool qrt_measure_throughput(struct region *region, const struct subject *subject,
                            struct setup setup, json_t *row, qrt_error *error) {
    struct fleet fleet = {region, subject, setup, qrt_host_topology(region, error),
                          .seating = {setup.instances, setup.threads, NULL}};
    if (!fleet.topology || !qrt_place(region, fleet.topology, &fleet.seating, error))
        return false;
    fleet.setup.threads = fleet.seating.cores;
    put_integer(row, "instances", fleet.seating.instances);
    put_integer(row, "threads", fleet.seating.cores);
    put_placement(&fleet, put_list(row, "placement"));

    qrt_plan *plan = qrt_subject_plan(region, subject, error);
    if (!plan || !qrt_subject_prepare(subject, plan, setup, error))
        return false;
    fleet.plan = plan;
    int nodes = hwloc_bitmap_last(hwloc_topology_get_topology_nodeset(fleet.topology)) + 1;
    fleet.replicas = NEW(region, struct replica, nodes);
    for (int node = 0; node < nodes; node++) {
        fleet.replicas[node] = (struct replica){.lock = PTHREAD_MUTEX_INITIALIZER};
        qrt_region_defer(region, close_replica, &fleet.replicas[node]);
    }
    if (!run_fleet(&fleet, row, "", error))
        return false;
    if (!subject->job->request.baseline)
        return true;

    struct job job = *subject->job;
    job.region = region;
    fleet.model = qrt_job_baseline(&job, subject->plan, error);
    if (!fleet.model || !run_fleet(&fleet, row, "fp32_", error))
        return false;
    put_number(row, "speedup",
               number_at(row, "samples_per_s") / number_at(row, "fp32_samples_per_s"));
    return true;
}

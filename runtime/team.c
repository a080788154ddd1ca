#include "runtime/team.h"

#include "runtime/float_mode.h"
#include "runtime/memory.h"
#include "runtime/system.h"

#include <stdatomic.h>

/* Some tens of microseconds. After that, another thread may need this CPU to end the wait. */
enum { SPINS_BEFORE_YIELDING = 1000 };

/* A worker's run of tasks: the next in the low half, the end in the high half. Its owner takes from
 * the front, so that from step to step it meets the data that it wrote. Thieves take from the back.
 */
struct share {
    _Alignas(CACHE_LINE) _Atomic uint64_t tasks;
    /* Only a worker that has taken a task reads the job, which cannot change until it reports. It
     * is here because every line that crosses between cores delays a step by some 100 ns. */
    struct team_job job;
};

struct team {
    size_t size, active;
    void (*lead)(void *);
    void *argument;
    const int *cpus;
    atomic_bool dismissed;
    _Alignas(CACHE_LINE) _Atomic int64_t unfinished;
    struct share shares[];
};

struct team *qrt_team_create(size_t workers) {
    struct team *team = qrt_allocate_small(1, sizeof *team + workers * sizeof(struct share));
    if (team)
        team->size = workers;
    return team;
}

static void wait_a_moment(int *spins) {
    if (*spins == SPINS_BEFORE_YIELDING) {
        qrt_system_yield();
        return;
    }
    ++*spins;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static bool has_tasks(uint64_t tasks) {
    return (uint32_t)tasks < tasks >> 32;
}

/* A task, or -1. */
static int64_t take_task(struct share *share, bool own) {
    uint64_t tasks = atomic_load_explicit(&share->tasks, memory_order_relaxed);
    while (has_tasks(tasks)) {
        uint64_t rest = own ? tasks + 1 : tasks - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak_explicit(&share->tasks, &tasks, rest, memory_order_acquire,
                                                  memory_order_relaxed))
            return own ? (uint32_t)tasks : (int64_t)(rest >> 32);
    }
    return -1;
}

/* Empties the worker's own share, then each of the others. */
static void work(struct team *team, size_t worker) {
    for (size_t distance = 0; distance < team->active; distance++) {
        struct share *share = &team->shares[(worker + distance) % team->active];
        int64_t finished = 0;
        for (int64_t task = 0; (task = take_task(share, distance == 0)) >= 0; finished++) {
            const struct team_job *job = &share->job;
            job->run(job->step, task, job->scratch + (int64_t)worker * job->scratch_stride);
        }
        if (finished > 0)
            atomic_fetch_sub_explicit(&team->unfinished, finished, memory_order_release);
    }
}

void qrt_team_run(struct team *team, struct team_job job) {
    int64_t count = job.step->task_count;
    if (team->active == 1 || count <= 1) {
        for (int64_t task = 0; task < count; task++)
            job.run(job.step, task, job.scratch);
        return;
    }
    atomic_store_explicit(&team->unfinished, count, memory_order_relaxed);
    int64_t sharers = min_i64(count, (int64_t)team->active);
    for (int64_t worker = sharers - 1; worker >= 0; worker--) {
        struct range part = range_part(count, sharers, worker);
        team->shares[worker].job = job;
        atomic_store_explicit(&team->shares[worker].tasks,
                              (uint64_t)part.end << 32 | (uint64_t)part.begin,
                              memory_order_release);
    }
    work(team, 0);
    for (int spins = 0; atomic_load_explicit(&team->unfinished, memory_order_acquire) > 0;)
        wait_a_moment(&spins);
}

static void help(struct team *team, size_t worker) {
    for (int spins = 0; !atomic_load_explicit(&team->dismissed, memory_order_relaxed);) {
        if (has_tasks(atomic_load_explicit(&team->shares[worker].tasks, memory_order_relaxed))) {
            work(team, worker);
            spins = 0;
        } else {
            wait_a_moment(&spins);
        }
    }
}

static void serve(void *argument, size_t worker) {
    struct team *team = argument;
    fenv_t host = float_mode_enter();
    if (worker == 0) {
        team->lead(team->argument);
        atomic_store_explicit(&team->dismissed, true, memory_order_relaxed);
    } else {
        help(team, worker);
    }
    float_mode_leave(&host);
}

/* The thread may be the host's, so it gets its own CPUs back. */
static void serve_pinned(void *argument, size_t worker) {
    int cpu = ((const struct team *)argument)->cpus[worker];
    struct cpu_set own;
    struct cpu_set one = {0};
    one.words[cpu / 64] = (uint64_t)1 << cpu % 64;
    bool pinned = qrt_system_get_cpus(&own) && qrt_system_set_cpus(&one);
    serve(argument, worker);
    if (pinned)
        (void)qrt_system_set_cpus(&own);
}

void qrt_team_gather(struct team *team, const struct staffing *staffing, bool helpers,
                     void (*lead)(void *), void *argument) {
    team->lead = lead;
    team->argument = argument;
    team->cpus = staffing->cpus;
    team->active = helpers ? team->size : 1;
    atomic_store_explicit(&team->dismissed, false, memory_order_relaxed);
    qrt_pool_run(&staffing->pool, team->active, team->cpus ? serve_pinned : serve, team);
}

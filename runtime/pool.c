#include "runtime/pool.h"

#include "runtime/crew.h"
#include "runtime/error.h"
#include "runtime/system.h"

#include <stdatomic.h>

#if defined(_OPENMP)

#include <omp.h>

/* A forked child has only one of its parent's threads, and OpenMP would wait for the others for
 * ever. The host may have started them as well as qrt, so what counts is whether there were any. */
static atomic_bool forking_with_threads, threads_are_lost;

static void before_fork(void) {
    forking_with_threads = !qrt_system_has_one_thread();
}

static void in_child(void) {
    threads_are_lost = threads_are_lost || forking_with_threads;
}

__attribute__((constructor)) static void watch_forks(void) {
    threads_are_lost = !qrt_system_on_fork(before_fork, in_child);
}

static const bool needs_crew = false;

static void run_on_own_threads(const struct pool *pool, size_t workers, qrt_work *serve,
                               void *argument) {
    (void)pool;
    if (threads_are_lost) {
        serve(argument, 0);
        return;
    }
#pragma omp parallel num_threads((int)workers)
    serve(argument, (size_t)omp_get_thread_num());
}

#else

static const bool needs_crew = true;

static void run_on_own_threads(const struct pool *pool, size_t workers, qrt_work *serve,
                               void *argument) {
    (void)workers;
    qrt_crew_run(pool->crew, serve, argument);
}

#endif

bool qrt_pool_start(struct pool *pool, size_t workers, qrt_error *error) {
    if (!needs_crew || workers == 1)
        return true;
    pool->crew = qrt_crew_create(workers);
    return pool->crew || qrt_fail(error, "out of memory for %zu threads", workers);
}

void qrt_pool_stop(struct pool *pool) {
    qrt_crew_destroy(pool->crew);
    pool->crew = NULL;
}

struct arrivals {
    qrt_work *serve;
    void *argument;
    atomic_size_t count;
};

/* The host may make its calls in any order, even one after another, so the first to arrive leads.
 */
static void arrive(void *argument, size_t index) {
    (void)index;
    struct arrivals *arrivals = argument;
    arrivals->serve(arrivals->argument, atomic_fetch_add(&arrivals->count, 1));
}

void qrt_pool_run(const struct pool *pool, size_t workers, qrt_work *serve, void *argument) {
    if (workers == 1)
        serve(argument, 0);
    else if (pool->host)
        pool->host(pool->user, workers, arrive, &(struct arrivals){serve, argument, 0});
    else
        run_on_own_threads(pool, workers, serve, argument);
}

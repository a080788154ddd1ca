#include "runtime/pool.h"

#if defined(_OPENMP)

#include "runtime/system.h"

#include <omp.h>
#include <stdatomic.h>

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

#endif

void qrt_pool_run(size_t workers, void (*serve)(void *argument, size_t worker), void *argument) {
#if defined(_OPENMP)
    if (workers > 1 && !threads_are_lost) {
#pragma omp parallel num_threads((int)workers)
        serve(argument, (size_t)omp_get_thread_num());
        return;
    }
#endif
    (void)workers;
    serve(argument, 0);
}

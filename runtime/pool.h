/* Where threads come from: the host, OpenMP, or a crew in a build without it. */
#ifndef QRT_RUNTIME_POOL_H
#define QRT_RUNTIME_POOL_H

#include "qrt/qrt.h"

struct pool {
    qrt_pool_callback *host; /* Optional. */
    void *user;
    struct crew *crew;
};

/* Starts the threads that the pool keeps for itself, if it is of that kind. */
bool qrt_pool_start(struct pool *pool, size_t workers, qrt_error *error);
void qrt_pool_stop(struct pool *pool);

/* Calls `serve` as worker 0 and, as far as threads are to be had, as each other worker on a thread
 * of its own. Returns when all of those calls have. Except in the host's pool, worker 0 is this
 * thread. */
void qrt_pool_run(const struct pool *pool, size_t workers, qrt_work *serve, void *argument);

#endif

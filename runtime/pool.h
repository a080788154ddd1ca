/* Where threads come from. Nothing else in libqrt knows of OpenMP. */
#ifndef QRT_RUNTIME_POOL_H
#define QRT_RUNTIME_POOL_H

#include <stddef.h>

/* Calls `serve` as worker 0 on this thread and, as far as threads are to be had, as each other
 * worker on a thread of its own. Returns when all of those calls have. */
void qrt_pool_run(size_t workers, void (*serve)(void *argument, size_t worker), void *argument);

#endif

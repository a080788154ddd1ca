/* Threads of a context's own, for builds without OpenMP. They sleep between runs. */
#ifndef QRT_RUNTIME_CREW_H
#define QRT_RUNTIME_CREW_H

#include "qrt/qrt.h"

struct crew;

/* Starts workers 1..workers-1, or as many as the system allows. NULL when out of memory. */
struct crew *qrt_crew_create(size_t workers);
void qrt_crew_destroy(struct crew *crew);

/* As qrt_pool_run. In a forked child, which has lost the threads, only worker 0 is called. */
void qrt_crew_run(struct crew *crew, qrt_work *serve, void *argument);

#endif

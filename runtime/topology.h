/* The cores and caches that the process may use. */
#ifndef QRT_RUNTIME_TOPOLOGY_H
#define QRT_RUNTIME_TOPOLOGY_H

#include "runtime/steps/step.h"

/* This machine's caches, with the kernels for `features` (enum cpu_feature). */
struct machine qrt_machine_with_threads(unsigned features, int64_t threads);

/* The same, with one thread for each core that the process may use, within its CPU quota. */
struct machine qrt_this_machine(unsigned features);

#endif

/* The cores and caches that the process may use. */
#ifndef QRT_RUNTIME_TOPOLOGY_H
#define QRT_RUNTIME_TOPOLOGY_H

#include "runtime/steps/step.h"

/* One thread and typical caches, without asking the system. */
struct machine qrt_typical_machine(unsigned features);

/* This machine's caches, and one thread for each core that the process may use. */
struct machine qrt_this_machine(unsigned features);

#endif

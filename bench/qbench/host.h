/* The machine and the build that a result comes from. */
#ifndef QRT_BENCH_QBENCH_HOST_H
#define QRT_BENCH_QBENCH_HOST_H

#include "importers/api/job.h"

#include <hwloc.h>

/* The part of this machine that the process may use. It lives as long as `region`. */
hwloc_topology_t qrt_host_topology(struct region *region, qrt_error *error);

/* Adds cpu, compiler, version and onednn to the result. */
bool qrt_host_describe(const struct job *job, qrt_error *error);

/* Turns names of ISAs, among which may be "all", into those that this CPU has, slowest first. */
bool qrt_host_isas(struct region *region, struct texts names, struct texts *isas, qrt_error *error);

/* All that this CPU has but portable C, unless it has no other. */
struct texts qrt_host_tuned_isas(struct region *region);

/* The features of an ISA that qrt_host_isas gave. */
unsigned qrt_host_features(const char *isa);

/* Peak memory: the most that the process has held since the mark, beyond what it held then. Both
 * are NaN where the system does not say. */
double qrt_memory_mark(void);
double qrt_memory_peak_since(double mark);

#endif

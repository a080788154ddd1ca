/* Giving each instance cores of its own. */
#ifndef QRT_BENCH_QBENCH_PLACEMENT_H
#define QRT_BENCH_QBENCH_PLACEMENT_H

#include "calib/graph/region.h"

#include <hwloc.h>

struct seat {
    int *cpus;          /* One hardware thread of each core, as the system numbers them. */
    int node;           /* The NUMA node of the first. */
    hwloc_obj_t within; /* The smallest cache, node or package that holds them all. */
};

struct seating {
    int64_t instances, cores; /* `cores` are each instance's. */
    struct seat *seats;
};

/* Fills `seats`. An instance's cores are as close together as the machine allows, and instances as
 * far apart, so that each has the most cache and memory bandwidth. A count of 0 becomes as many as
 * fit; if both are 0, each instance gets one core. */
bool qrt_place(struct region *region, hwloc_topology_t topology, struct seating *seating,
               qrt_error *error);

#endif

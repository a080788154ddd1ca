/* Starting hwloc takes longer than opening a large plan, so it is asked only to count cores. */
#include "runtime/topology.h"

#include "runtime/cpu.h"
#include "runtime/quota.h"
#include "runtime/system.h"

#include <pthread.h>

#if defined(QRT_HWLOC)

#include <hwloc.h>

static int core_count; /* Stays 0 if hwloc cannot say. */

static void count_cores(void) {
    hwloc_topology_t topology = NULL;
    hwloc_cpuset_t usable = hwloc_bitmap_alloc();
    if (usable && hwloc_topology_init(&topology) == 0) {
        /* That component would move this thread to each CPU in turn. */
        (void)hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                            "x86");
        (void)hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
        if (hwloc_topology_load(topology) == 0 && hwloc_get_cpubind(topology, usable, 0) == 0 &&
            hwloc_topology_restrict(topology, usable, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS) == 0)
            core_count = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
        hwloc_topology_destroy(topology);
    }
    hwloc_bitmap_free(usable);
}

#endif

static int usable_cores(void) {
    int cpus = qrt_system_cpu_count(); /* May shrink after the cores were counted. */
#if defined(QRT_HWLOC)
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (cpus > 1 && pthread_once(&once, count_cores) == 0 && core_count > 0 && core_count < cpus)
        return core_count;
#endif
    return cpus;
}

/* Typical sizes, until the system says otherwise. */
static int64_t cache_bytes[] = {32 << 10, 512 << 10, 8 << 20};
static int l3_rate = 8, memory_rate = 5;

static void measure_caches(void) {
    for (size_t i = 0; i < COUNT_OF(cache_bytes); i++) {
        int64_t bytes = qrt_system_cache_bytes((int)i + 1);
        if (bytes > 0)
            cache_bytes[i] = bytes;
    }
    if (qrt_cpu_streams_fast()) {
        l3_rate = 20;
        memory_rate = 10;
    }
}

struct machine qrt_machine_with_threads(unsigned features, int64_t threads) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, measure_caches);
    return (struct machine){.kernels = qrt_kernels_select(features),
                            .threads = threads,
                            .l1_bytes = cache_bytes[0],
                            .l2_bytes = cache_bytes[1],
                            .l3_bytes = cache_bytes[2],
                            .l3_rate = l3_rate,
                            .memory_rate = memory_rate};
}

struct machine qrt_this_machine(unsigned features) {
    return qrt_machine_with_threads(features, min_i64(usable_cores(), qrt_cpu_quota("")));
}

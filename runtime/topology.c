#include "runtime/topology.h"

#include "runtime/system.h"

#include <pthread.h>

#if defined(QRT_HWLOC)
#include <hwloc.h>
#endif

enum { CACHE_LEVELS = 3 };

/* Found once. A 0 is unknown. */
static struct {
    int64_t cores;
    int64_t cache_bytes[CACHE_LEVELS];
} found;

#if defined(QRT_HWLOC)

static void read_topology(hwloc_topology_t topology, hwloc_cpuset_t usable) {
    /* That component would move this thread to each CPU in turn. */
    (void)hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(topology) != 0 || hwloc_get_cpubind(topology, usable, 0) != 0 ||
        hwloc_topology_restrict(topology, usable, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS) != 0)
        return;
    found.cores = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
    const hwloc_obj_type_t caches[] = {HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE};
    for (int level = 0; level < CACHE_LEVELS; level++) {
        hwloc_obj_t cache = hwloc_get_obj_by_type(topology, caches[level], 0);
        found.cache_bytes[level] = cache ? (int64_t)cache->attr->cache.size : 0;
    }
}

static void ask_system(void) {
    hwloc_topology_t topology = NULL;
    hwloc_cpuset_t usable = hwloc_bitmap_alloc();
    if (usable && hwloc_topology_init(&topology) == 0) {
        read_topology(topology, usable);
        hwloc_topology_destroy(topology);
    }
    hwloc_bitmap_free(usable);
}

#else

static void ask_system(void) {
    for (int level = 0; level < CACHE_LEVELS; level++)
        found.cache_bytes[level] = qrt_system_cache_bytes(level + 1);
}

#endif

struct machine qrt_typical_machine(unsigned features) {
    return (struct machine){.kernels = qrt_kernels_select(features),
                            .threads = 1,
                            .l1_bytes = 32 << 10,
                            .l2_bytes = 512 << 10,
                            .l3_bytes = 8 << 20};
}

static int64_t known_or(int64_t value, int64_t otherwise) {
    return value > 0 ? value : otherwise;
}

struct machine qrt_this_machine(unsigned features) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, ask_system);
    struct machine machine = qrt_typical_machine(features);
    int64_t cpus = qrt_system_cpu_count(); /* May have shrunk since. */
    machine.threads = min_i64(known_or(found.cores, cpus), cpus);
    machine.l1_bytes = known_or(found.cache_bytes[0], machine.l1_bytes);
    machine.l2_bytes = known_or(found.cache_bytes[1], machine.l2_bytes);
    machine.l3_bytes = known_or(found.cache_bytes[2], machine.l3_bytes);
    return machine;
}

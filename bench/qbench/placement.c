#include "bench/qbench/placement.h"

#include "kernels/common.h"

#include <inttypes.h>

struct candidate {
    struct seat seat;
    int64_t crowding; /* The depths of its common ancestors with the seats that are taken. */
    bool taken;
};

struct search {
    struct region *region;
    int64_t cores;
    int core_depth;
    hwloc_obj_t *spare; /* A stack of the cores that are in no seat yet. */
    int64_t spare_count;
    struct candidate *candidates;
    int64_t count;
};

/* Each part of the machine makes what seats it can, and hands its other cores up. */
static void gather(struct search *search, hwloc_obj_t object) {
    int64_t first = search->spare_count;
    if (object->depth == search->core_depth)
        search->spare[search->spare_count++] = object;
    for (unsigned i = 0; object->depth < search->core_depth && i < object->arity; i++)
        gather(search, object->children[i]);

    int64_t used = first;
    for (; search->spare_count - used >= search->cores; used += search->cores) {
        struct seat seat = {NEW(search->region, int, search->cores),
                            hwloc_bitmap_first(search->spare[used]->nodeset), object};
        for (int64_t i = 0; i < search->cores; i++)
            seat.cpus[i] = hwloc_bitmap_first(search->spare[used + i]->cpuset);
        APPEND(search->region, search->candidates, search->count, (struct candidate){.seat = seat});
    }
    while (used < search->spare_count)
        search->spare[first++] = search->spare[used++];
    search->spare_count = first;
}

static bool is_better(const struct candidate *a, const struct candidate *b) {
    int deeper = a->seat.within->depth - b->seat.within->depth;
    return deeper != 0 ? deeper > 0 : a->crowding < b->crowding;
}

static struct seat take_best(const struct search *search, hwloc_topology_t topology) {
    struct candidate *best = search->candidates, *end = best + search->count;
    for (struct candidate *other = best; other < end; other++)
        if (!other->taken && (best->taken || is_better(other, best)))
            best = other;
    best->taken = true;
    for (struct candidate *other = search->candidates; other < end; other++)
        other->crowding +=
            hwloc_get_common_ancestor_obj(topology, other->seat.within, best->seat.within)->depth;
    return best->seat;
}

bool qrt_place(struct region *region, hwloc_topology_t topology, struct seating *seating,
               qrt_error *error) {
    int core_depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    int64_t cores = hwloc_get_nbobjs_by_depth(topology, core_depth);
    if (seating->cores == 0)
        seating->cores = seating->instances ? max_i64(cores / seating->instances, 1) : 1;
    if (seating->instances == 0)
        seating->instances = max_i64(cores / seating->cores, 1);
    struct search search = {region, seating->cores, core_depth,
                            .spare = NEW(region, hwloc_obj_t, cores)};
    gather(&search, hwloc_get_root_obj(topology));
    if (search.count < seating->instances)
        return qrt_fail(error,
                        "--instances %" PRId64 " with --threads %" PRId64 " needs %" PRId64
                        " cores, but the process may use %" PRId64,
                        seating->instances, seating->cores, seating->instances * seating->cores,
                        cores);
    seating->seats = NEW(region, struct seat, seating->instances);
    for (int64_t i = 0; i < seating->instances; i++)
        seating->seats[i] = take_best(&search, topology);
    return true;
}

/* A replica is one mapping: a copy of the plan's file, then a copy of its derived weights. */
#include "runtime/plan.h"

#include <string.h>

static void copy_prepared(qrt_plan *replica, const qrt_plan *plan, char *memory) {
    replica->prepared_start = memcpy(memory, plan->prepared_start, plan->prepared_bytes);
    replica->prepared_bytes = plan->prepared_bytes;
    replica->prepared_features = plan->prepared_features;
    for (size_t i = 0; i < plan->step_count; i++) {
        const char *prepared = plan->notes[i].prepared;
        if (prepared)
            replica->notes[i].prepared = memory + (prepared - plan->prepared_start);
    }
}

qrt_plan *qrt_plan_replicate(const qrt_plan *plan, int node, qrt_error *error) {
    size_t file_bytes = (size_t)round_up((int64_t)plan->size, PLAN_ALIGNMENT);
    struct mapping copy = {0};
    qrt_plan *replica = NULL;
    /* Without a node, pages land where they are first touched. */
    if (qrt_system_map_memory(file_bytes + plan->prepared_bytes, &copy, error) &&
        (node == QRT_THIS_NODE || qrt_system_place_memory(copy, node, error)))
        replica =
            qrt_plan_from_memory(memcpy(copy.data, plan->header, plan->size), plan->size, error);
    if (replica && (!plan->choices || qrt_plan_choose(replica, plan->choices, error))) {
        replica->file = copy;
        if (plan->prepared_bytes > 0)
            copy_prepared(replica, plan, (char *)copy.data + file_bytes);
        return replica;
    }
    qrt_plan_close(replica);
    qrt_system_unmap(&copy);
    qrt_error_prefix(error, "replicating the plan");
    return NULL;
}

/* Which nodes the wanted outputs need, and in what order. */
#ifndef QRT_IMPORTERS_ONNX_SCHEDULE_H
#define QRT_IMPORTERS_ONNX_SCHEDULE_H

#include "calib/graph/name_map.h"
#include "importers/onnx/messages.h"

struct schedule {
    const char **outputs;
    size_t output_count;
    const onnx_node **nodes; /* Producers first, and otherwise in the model's order. */
    size_t node_count;
    struct name_map *needed; /* Holds each tensor name that is read. */
};

/* Fills in the rest, given the outputs. Fails with a list of all the unsupported ops among them. */
bool qrt_onnx_schedule(struct region *region, const onnx_graph *graph, struct schedule *schedule,
                       qrt_error *error);

#endif

/* Which nodes of a model lie between the wanted inputs and outputs, and in what order. For every
 * format whose tensors have names. */
#ifndef QRT_IMPORTERS_COMMON_SCHEDULE_H
#define QRT_IMPORTERS_COMMON_SCHEDULE_H

#include "calib/graph/name_map.h"
#include "importers/model.h"

struct tensor_names {
    const char *const *items; /* "" is one that is left out. */
    size_t count;
};

struct source_node {
    const void *source; /* The importer's own. */
    const char *name;
    const char *unsupported;    /* Its op, if that is not supported. */
    struct tensor_names inputs; /* With the outer tensors that its bodies read. */
    struct tensor_names outputs;
    struct source_node *inner; /* The nodes of its bodies, so that their ops are listed too. */
    size_t inner_count;
    bool branches; /* A constant condition may pass its bodies by. */
};

struct source_graph {
    const struct source_node *nodes;
    size_t node_count;
    struct tensor_names inputs, outputs; /* As the model declares them. */
};

struct schedule {
    const char **outputs; /* The model's, or those of --outputs; each once. */
    size_t output_count;
    const void **nodes; /* Their sources: producers first, and otherwise in the model's order. */
    size_t node_count;
    struct name_map *needed; /* Holds each tensor name that is read. */
    struct name_map *fed;    /* Holds those of --inputs, which the importer adds as inputs. */
    /* The list of unsupported ops, if all lie in `branches`. The importer fails with it on meeting
     * one. */
    const char *branch_gaps;
};

/* Fails with a list of all the unsupported ops among these nodes. */
bool qrt_check_supported(struct region *region, const struct source_node *nodes, size_t count,
                         qrt_error *error);

/* Fails likewise for the nodes that are needed. */
bool qrt_schedule(struct region *region, const struct source_graph *graph,
                  const struct import_request *request, struct schedule *schedule,
                  qrt_error *error);

#endif

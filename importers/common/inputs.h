/* A graph's inputs: what the model declares, as --shape and --dim amend it. For every format. */
#ifndef QRT_IMPORTERS_COMMON_INPUTS_H
#define QRT_IMPORTERS_COMMON_INPUTS_H

#include "importers/model.h"

struct declared_input {
    const char *name;
    qrt_type type;
    bool unused;                           /* An option has cut it off. */
    int rank;                              /* -1 if the model does not say. */
    struct dim_request dims[QRT_MAX_RANK]; /* Neither a symbol nor a size: open and unnamed. */
};

/* Adds those that are used to the graph, in order. Changes `inputs`. */
bool qrt_add_inputs(struct graph *graph, struct declared_input *inputs, size_t count,
                    const struct import_request *request);

#endif

/* What the integers mean that a quantized model takes and gives. */
#ifndef QRT_IMPORTERS_API_GRIDS_H
#define QRT_IMPORTERS_API_GRIDS_H

#include "calib/graph/graph.h"
#include "importers/api/json.h"

/* Each such port's scale and zero_point, by its name; or NULL if there is none. */
json_t *qrt_describe_grids(const struct graph *graph);

#endif

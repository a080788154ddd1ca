/* Getting an ONNX graph's nodes ready to translate. */
#ifndef QRT_IMPORTERS_ONNX_SCHEDULE_H
#define QRT_IMPORTERS_ONNX_SCHEDULE_H

#include "importers/common/schedule.h"
#include "importers/onnx/messages.h"

/* Replaces each call of a model's own function by the function's nodes, also in bodies. */
bool qrt_onnx_inline_functions(struct region *region, Qrt__Onnx__Model *model, qrt_error *error);

/* qrt_schedule, whose nodes are then onnx_node. */
bool qrt_onnx_schedule(struct region *region, const onnx_graph *graph,
                       const struct import_request *request, struct schedule *schedule,
                       qrt_error *error);

#endif

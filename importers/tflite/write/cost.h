/* What it costs that the file rounds every tensor, where the plan keeps some in float. */
#ifndef QRT_IMPORTERS_TFLITE_WRITE_COST_H
#define QRT_IMPORTERS_TFLITE_WRITE_COST_H

#include "importers/export/export.h"
#include "importers/tflite/write/writer.h"

/* Measures the finished file, adds the results to the summary, and warns if they matter. */
bool qrt_lite_report_cost(const struct lite_writer *writer, const struct export_model *model,
                          struct bytes file, qrt_error *error);

/* Imports a file that was written from `original`, with that graph's types for its inputs and
 * outputs, so that the same samples serve both. */
struct graph *qrt_lite_read_back(struct region *region, struct bytes file,
                                 const struct graph *original, qrt_error *error);

#endif

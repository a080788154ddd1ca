/* TFLite models, which LiteRT runs. */
#ifndef QRT_IMPORTERS_TFLITE_TFLITE_H
#define QRT_IMPORTERS_TFLITE_TFLITE_H

#include "importers/export/export.h"
#include "importers/model.h"

bool qrt_is_tflite(struct bytes file);
struct graph *qrt_import_tflite(struct region *region, const struct import_request *request,
                                struct bytes file, qrt_error *error);

extern const struct export_format qrt_tflite_export;

#endif

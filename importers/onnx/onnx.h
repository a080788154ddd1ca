/* The ONNX importer and writer. */
#ifndef QRT_IMPORTERS_ONNX_ONNX_H
#define QRT_IMPORTERS_ONNX_ONNX_H

#include "importers/export/export.h"
#include "importers/model.h"

bool qrt_is_onnx(struct bytes file);
struct graph *qrt_import_onnx(struct region *region, const struct import_request *request,
                              struct bytes file, qrt_error *error);

extern const struct export_format qrt_onnx_export;

#endif

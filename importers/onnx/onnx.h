/* The ONNX importer. */
#ifndef QRT_IMPORTERS_ONNX_ONNX_H
#define QRT_IMPORTERS_ONNX_ONNX_H

#include "importers/file.h"
#include "importers/model.h"

struct onnx_model;

/* The model does not refer to `file`. */
const struct onnx_model *qrt_onnx_parse(struct region *region, const char *path, struct bytes file,
                                        qrt_error *error);

/* The graph's constants refer to the model. */
struct graph *qrt_onnx_import(struct region *region, const struct onnx_model *model,
                              const struct import_request *request, qrt_error *error);

#endif

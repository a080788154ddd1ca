/* The TensorFlow importer, for SavedModels and frozen graphs, and the SavedModel writer. */
#ifndef QRT_IMPORTERS_TENSORFLOW_TENSORFLOW_H
#define QRT_IMPORTERS_TENSORFLOW_TENSORFLOW_H

#include "importers/export/export.h"
#include "importers/model.h"

bool qrt_is_tensorflow(struct bytes file);
struct graph *qrt_import_tensorflow(struct region *region, const struct import_request *request,
                                    struct bytes file, qrt_error *error);

extern const struct export_format qrt_saved_model_export;

#endif

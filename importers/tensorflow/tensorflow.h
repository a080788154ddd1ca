/* The TensorFlow importer: SavedModels and frozen graphs. */
#ifndef QRT_IMPORTERS_TENSORFLOW_TENSORFLOW_H
#define QRT_IMPORTERS_TENSORFLOW_TENSORFLOW_H

#include "importers/model.h"

bool qrt_is_tensorflow(struct bytes file);
struct graph *qrt_import_tensorflow(struct region *region, const struct import_request *request,
                                    struct bytes file, qrt_error *error);

#endif

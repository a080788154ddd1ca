/* Keras 2 and 3 models: a .keras file, the folder that it unpacks to, or a whole model as .h5. */
#ifndef QRT_IMPORTERS_KERAS_KERAS_H
#define QRT_IMPORTERS_KERAS_KERAS_H

#include "importers/file.h"
#include "importers/model.h"

bool qrt_is_keras(struct bytes file);
struct graph *qrt_import_keras(struct region *region, const struct import_request *request,
                               struct bytes file, qrt_error *error);

#endif

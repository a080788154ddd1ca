/* OpenVINO IR, versions 10 and 11: an .xml file, with its weights in a .bin file beside it. */
#ifndef QRT_IMPORTERS_OPENVINO_OPENVINO_H
#define QRT_IMPORTERS_OPENVINO_OPENVINO_H

#include "importers/model.h"

bool qrt_is_openvino(struct bytes file);
struct graph *qrt_import_openvino(struct region *region, const struct import_request *request,
                                  struct bytes file, qrt_error *error);

#endif

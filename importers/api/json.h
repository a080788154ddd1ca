/* JSON values from what jansson alone would refuse. */
#ifndef QRT_IMPORTERS_API_JSON_H
#define QRT_IMPORTERS_API_JSON_H

#include "calib/graph/region.h"

#include <jansson.h>

/* Bytes that are not UTF-8 become U+FFFD. */
json_t *qrt_json_text(const char *text);

/* Null where it is not finite. */
json_t *qrt_json_number(double number);

json_t *qrt_json_shape(const qrt_shape *shape);

/* Ties a reference to a region. */
json_t *qrt_json_keep(struct region *region, json_t *json);

/* The text of what was built since errno was cleared. jansson leaves out what it has no memory for,
 * so errno is all that tells; the region then unwinds, as for an allocation of its own. */
const char *qrt_json_whole_text(struct region *region, const json_t *json, size_t flags);

#endif

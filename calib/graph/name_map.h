/* A hash map from names to pointers. It keeps the names without copying them. */
#ifndef QRT_CALIB_GRAPH_NAME_MAP_H
#define QRT_CALIB_GRAPH_NAME_MAP_H

#include "calib/graph/region.h"

struct name_map;

struct name_map *qrt_name_map_create(struct region *region);
void qrt_name_map_set(struct name_map *map, const char *name, void *item);

/* NULL for a name that was never set. */
void *qrt_name_map_get(const struct name_map *map, const char *name);

#endif

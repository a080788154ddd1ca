/* The arrays and texts of an HDF5 file, by path. */
#ifndef QRT_IMPORTERS_KERAS_STORE_H
#define QRT_IMPORTERS_KERAS_STORE_H

#include "calib/graph/graph.h"
#include "importers/file.h"

#define HDF5_MAGIC "\x89HDF\r\n\x1a\n"

/* A dataset "group/name" as f32, or an attribute "group@name" that holds strings. */
struct store_item {
    const char *path;
    struct array array; /* Its data is NULL for an attribute. */
    const char **texts;
    size_t text_count;
};

struct store {
    struct store_item *items;
    size_t count;
};

/* Leaves out the optimizer's state. */
bool qrt_store_read(struct region *region, struct bytes file, struct store *store,
                    qrt_error *error);

#endif

/* Reading and writing whole files, with errors that name them. */
#ifndef QRT_IMPORTERS_FILE_H
#define QRT_IMPORTERS_FILE_H

#include "calib/graph/region.h"

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* Maps a file for as long as `region` lives. */
bool qrt_file_map(struct region *region, const char *path, struct bytes *bytes, qrt_error *error);

#endif

/* Reading whole files, with errors that name them. */
#ifndef QRT_IMPORTERS_FILE_H
#define QRT_IMPORTERS_FILE_H

#include "calib/graph/region.h"

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* Whether `bytes` has the `size` bytes of `magic` at `offset`. */
bool qrt_has_magic(struct bytes bytes, size_t offset, const char *magic, size_t size);

/* Maps a file for as long as `region` lives. */
bool qrt_file_map(struct region *region, const char *path, struct bytes *bytes, qrt_error *error);

/* Gives a part of a mapped file back to the system until it is read again, so that walking a large
 * file takes little memory. */
void qrt_file_release(struct bytes part);

/* A stream of bytes, such as a decompressor's. */
struct stream {
    /* Returns how many bytes it read, 0 at the end, or -1 with `error` set. */
    int64_t (*read)(void *state, void *buffer, size_t size, qrt_error *error);
    void *state;
    uint64_t expected_size; /* An estimate. */
};

/* Maps all that a stream holds, by way of a nameless file: on disk, if it is large. */
bool qrt_file_spool(struct region *region, struct stream stream, struct bytes *bytes,
                    qrt_error *error);

/* Whether both paths lead to one file that exists. */
bool qrt_same_file(const char *path, const char *other);

/* `path` as seen from the folder that holds `file`. */
const char *qrt_path_beside(struct region *region, const char *file, const char *path);

/* Leaves the reason for a failure in errno. */
bool qrt_write_all(int descriptor, struct bytes bytes);

#endif

/* Writing files so that a failure leaves the earlier ones as they were. */
#ifndef QRT_IMPORTERS_OUTPUT_H
#define QRT_IMPORTERS_OUTPUT_H

#include "importers/file.h"

#include <string.h>

struct output_file {
    const char *path; /* One that ends in '/' is a folder, which is made if it is missing. */
    struct bytes bytes;
};

static inline bool output_is_folder(const struct output_file *file) {
    const char *slash = strrchr(file->path, '/');
    return slash && !slash[1];
}

/* Whether both paths lead to one file, which need not exist yet. */
bool qrt_same_place(struct region *region, const char *path, const char *other);

/* Checks that qrt_outputs_write could succeed, and changes nothing. */
bool qrt_outputs_check(struct region *region, const struct output_file *files, size_t count,
                       qrt_error *error);

/* Replaces no file until all are safely on disk, and then each in one step. */
bool qrt_outputs_write(struct region *region, const struct output_file *files, size_t count,
                       qrt_error *error);

/* The same for one plain file. */
bool qrt_file_check_writable(struct region *region, const char *path, qrt_error *error);
bool qrt_file_write(struct region *region, const char *path, struct bytes bytes, qrt_error *error);

#endif

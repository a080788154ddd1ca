/* Telling the kinds of data file apart. */
#ifndef QRT_IMPORTERS_DATA_FORMAT_H
#define QRT_IMPORTERS_DATA_FORMAT_H

#include "importers/file.h"

enum data_format {
    FORMAT_UNKNOWN,
    FORMAT_IMAGE,
    FORMAT_NPY,
    FORMAT_NPZ,
    FORMAT_IDX,
    FORMAT_TFRECORD,
    FORMAT_RAW, /* Known by its extension alone. */
};

struct data_file {
    const char *path;
    enum data_format format;
    struct bytes bytes; /* Mapped, and unpacked if the file is gzip. */
};

/* Goes by the content. Only where that says nothing does the extension count, so that a damaged
 * file is refused as what it was meant to be. */
bool qrt_data_file_open(struct region *region, const char *path, struct data_file *file,
                        qrt_error *error);

/* By the extension, in any case, of the first `length` bytes of `path`. */
enum data_format qrt_format_of_name(const char *path, size_t length);

/* A quick guess for the files of a folder: by the extension, or else by the first bytes. */
enum data_format qrt_format_guess(const char *path);

#endif

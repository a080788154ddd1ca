#include "importers/data/format.h"

#include "importers/data/bytes.h"
#include "importers/data/image.h"
#include "importers/data/stored.h"
#include "importers/data/tfrecord.h"
#include "kernels/common.h"

#include <errno.h>
#include <zlib.h>

static const struct {
    const char *extension;
    enum data_format format;
} extensions[] = {
    {".jpg", FORMAT_IMAGE}, {".jpeg", FORMAT_IMAGE},        {".png", FORMAT_IMAGE},
    {".bmp", FORMAT_IMAGE}, {".npy", FORMAT_NPY},           {".npz", FORMAT_NPZ},
    {".bin", FORMAT_RAW},   {".tfrecord", FORMAT_TFRECORD}, {".tfrecords", FORMAT_TFRECORD},
    {".raw", FORMAT_RAW},
};

enum data_format qrt_format_of_name(const char *path, size_t length) {
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        size_t size = strlen(extensions[i].extension);
        if (length >= size && strncasecmp(path + length - size, extensions[i].extension, size) == 0)
            return extensions[i].format;
    }
    return FORMAT_UNKNOWN;
}

static enum data_format format_of_content(struct bytes bytes) {
    if (qrt_is_tfrecord(bytes))
        return FORMAT_TFRECORD;
    if (qrt_is_image(bytes))
        return FORMAT_IMAGE;
    if (HAS_MAGIC(bytes, NPY_MAGIC))
        return FORMAT_NPY;
    if (HAS_MAGIC(bytes, "PK\3\4"))
        return FORMAT_NPZ;
    return qrt_is_idx(bytes) ? FORMAT_IDX : FORMAT_UNKNOWN;
}

enum data_format qrt_format_guess(const char *path) {
    enum data_format format = qrt_format_of_name(path, strlen(path));
    gzFile file = format == FORMAT_UNKNOWN ? gzopen(path, "rbe") : NULL;
    if (!file)
        return format;
    uint8_t start[64];
    int count = gzread(file, start, sizeof start);
    gzclose(file);
    format = format_of_content((struct bytes){start, count < 0 ? 0 : (size_t)count});
    return format == FORMAT_NPZ ? FORMAT_UNKNOWN : format; /* Many other files are zip files. */
}

static void close_gzip(void *file) {
    gzclose(file);
}

static int64_t read_gzip(void *file, void *buffer, size_t size, qrt_error *error) {
    int count = gzread(file, buffer, (unsigned)size);
    int status = Z_OK;
    gzerror(file, &status);
    if (status == Z_OK)
        return count;
    qrt_error_set(error, QRT_FAILED, "its gzip data is %s",
                  status == Z_BUF_ERROR ? "truncated" : "damaged");
    return -1;
}

static bool unpack_gzip(struct region *region, struct data_file *file, qrt_error *error) {
    gzFile packed = gzopen(file->path, "rbe");
    if (!packed)
        return qrt_fail(error, "%s", strerror(errno));
    qrt_region_defer(region, close_gzip, packed);
    struct stream stream = {read_gzip, packed, 4 * (uint64_t)file->bytes.size};
    return qrt_file_spool(region, stream, &file->bytes, error);
}

bool qrt_data_file_open(struct region *region, const char *path, struct data_file *file,
                        qrt_error *error) {
    enum data_format named = qrt_format_of_name(path, strlen(path));
    *file = (struct data_file){.path = path, .format = named};
    if (!qrt_file_map(region, path, &file->bytes, error))
        return false;
    if (named == FORMAT_RAW) /* Its values may look like anything. */
        return true;
    if (HAS_MAGIC(file->bytes, "\x1F\x8B\x08") && !qrt_is_tfrecord(file->bytes) &&
        !unpack_gzip(region, file, error))
        return qrt_with_context(error, "cannot read '%s'", path);
    enum data_format found = format_of_content(file->bytes);
    file->format = found == FORMAT_UNKNOWN ? named : found;
    return true;
}

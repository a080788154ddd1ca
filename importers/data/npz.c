#include "importers/data/npz.h"

#include "importers/common/archive.h"

#include <string.h>
#include <zip.h>

static const char extension[] = ".npy";

bool qrt_npz_open(struct region *region, struct bytes bytes, struct npz *npz, qrt_error *error) {
    *npz = (struct npz){.region = region, .zip = qrt_archive_open(region, bytes)};
    if (!npz->zip)
        return qrt_fail(error, "it is truncated or damaged, or no .npz file");
    for (int64_t i = 0; i < zip_get_num_entries(npz->zip, 0); i++) {
        const char *name = zip_get_name(npz->zip, (uint64_t)i, ZIP_FL_ENC_RAW);
        const char *dot = name ? strrchr(name, '.') : NULL;
        if (!dot || strcmp(dot, extension) != 0)
            return qrt_fail(error, "it is a zip file that holds '%s', and no .npz file; unpack it",
                            name ? name : "");
        APPEND(region, npz->names.items, npz->names.count,
               qrt_format(region, "%.*s", (int)(dot - name), name));
    }
    return npz->names.count > 0 || qrt_fail(error, "it holds no arrays");
}

bool qrt_npz_read(const struct npz *npz, int index, struct stored *stored, qrt_error *error) {
    struct bytes bytes;
    const char *name = qrt_format(npz->region, "%s%s", npz->names.items[index], extension);
    return (qrt_archive_read(npz->region, npz->zip, name, &bytes, error) &&
            qrt_npy_parse(npz->region, bytes, stored, error)) ||
           qrt_with_context(error, "array '%s'", npz->names.items[index]);
}

bool qrt_npz_encode(struct region *region, struct texts names, const struct array *arrays,
                    struct bytes *bytes, qrt_error *error) {
    struct bytes *members = NEW(region, struct bytes, names.count);
    const char **files = NEW(region, const char *, names.count);
    for (size_t i = 0; i < names.count; i++) {
        members[i] = qrt_npy_encode(region, &arrays[i]);
        files[i] = qrt_format(region, "%s%s", names.items[i], extension);
    }
    return qrt_archive_write(region, files, members, names.count, bytes, error);
}

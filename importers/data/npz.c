#include "importers/data/npz.h"

#include <string.h>
#include <time.h>
#include <zip.h>

static const char extension[] = ".npy";

static void discard_zip(void *zip) {
    zip_discard(zip);
}

static void free_source(void *source) {
    zip_source_free(source);
}

static void close_member(void *member) {
    zip_fclose(member);
}

/* The source stays until the region goes; the archive takes a reference of its own. */
static zip_t *open_in_memory(struct region *region, struct bytes bytes, int flags,
                             zip_source_t **source) {
    *source = zip_source_buffer_create(bytes.data, bytes.size, 0, NULL);
    if (!*source)
        return NULL;
    qrt_region_defer(region, free_source, *source);
    zip_t *zip = zip_open_from_source(*source, flags, NULL);
    if (zip)
        zip_source_keep(*source);
    return zip;
}

bool qrt_npz_open(struct region *region, struct bytes bytes, struct npz *npz, qrt_error *error) {
    zip_source_t *source = NULL;
    *npz =
        (struct npz){.region = region, .zip = open_in_memory(region, bytes, ZIP_RDONLY, &source)};
    if (!npz->zip)
        return qrt_fail(error, "it is truncated or damaged, or no .npz file");
    qrt_region_defer(region, discard_zip, npz->zip);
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

static int64_t read_member(void *member, void *buffer, size_t size, qrt_error *error) {
    int64_t count = zip_fread(member, buffer, size);
    if (count < 0)
        qrt_error_set(error, QRT_FAILED, "it is damaged: %s", zip_file_strerror(member));
    return count;
}

static bool unpack_member(const struct npz *npz, uint64_t index, struct bytes *bytes,
                          qrt_error *error) {
    zip_stat_t status;
    zip_file_t *member = zip_fopen_index(npz->zip, index, 0);
    if (member)
        qrt_region_defer(npz->region, close_member, member);
    if (!member || zip_stat_index(npz->zip, index, 0, &status) != 0)
        return qrt_fail(error, "%s", zip_strerror(npz->zip));
    return qrt_file_spool(npz->region, (struct stream){read_member, member, status.size}, bytes,
                          error);
}

bool qrt_npz_read(const struct npz *npz, int index, struct stored *stored, qrt_error *error) {
    struct bytes bytes;
    return (unpack_member(npz, (uint64_t)index, &bytes, error) &&
            qrt_npy_parse(npz->region, bytes, stored, error)) ||
           qrt_with_context(error, "array '%s'", npz->names.items[index]);
}

static bool add_member(zip_t *zip, const char *name, struct bytes bytes) {
    zip_source_t *source = zip_source_buffer(zip, bytes.data, bytes.size, 0);
    int64_t index = source ? zip_file_add(zip, name, source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0) {
        zip_source_free(source);
        return false;
    }
    time_t first_zip_day = mktime(&(struct tm){.tm_year = 80, .tm_mday = 1, .tm_isdst = -1});
    return zip_set_file_compression(zip, (uint64_t)index, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_mtime(zip, (uint64_t)index, first_zip_day, 0) == 0;
}

static bool read_back(struct region *region, zip_source_t *source, struct bytes *bytes) {
    zip_stat_t status;
    if (zip_source_stat(source, &status) != 0)
        return false;
    uint8_t *data = NEW(region, uint8_t, status.size);
    *bytes = (struct bytes){data, status.size};
    return zip_source_open(source) == 0 &&
           zip_source_read(source, data, status.size) == (int64_t)status.size;
}

bool qrt_npz_encode(struct region *region, struct texts names, const struct array *arrays,
                    struct bytes *bytes, qrt_error *error) {
    struct bytes *members = NEW(region, struct bytes, names.count);
    const char **files = NEW(region, const char *, names.count);
    for (size_t i = 0; i < names.count; i++) {
        members[i] = qrt_npy_encode(region, &arrays[i]);
        files[i] = qrt_format(region, "%s%s", names.items[i], extension);
    }
    zip_source_t *source = NULL;
    zip_t *zip = open_in_memory(region, (struct bytes){0}, ZIP_TRUNCATE, &source);
    if (!zip)
        return qrt_fail(error, "out of memory");
    bool added = true;
    for (size_t i = 0; added && i < names.count; i++) /* A model may list an output twice. */
        added =
            qrt_text_find(names, names.items[i]) != (int)i || add_member(zip, files[i], members[i]);
    if (!added || zip_close(zip) != 0) {
        qrt_error_set(error, QRT_FAILED, "cannot make an .npz file: %s", zip_strerror(zip));
        zip_discard(zip);
        return false;
    }
    return read_back(region, source, bytes) || qrt_fail(error, "out of memory");
}

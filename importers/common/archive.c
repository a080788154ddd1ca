#include "importers/common/archive.h"

#include <time.h>
#include <zip.h>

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

struct zip *qrt_archive_open(struct region *region, struct bytes bytes) {
    zip_source_t *source = NULL;
    zip_t *zip = open_in_memory(region, bytes, ZIP_RDONLY, &source);
    if (zip)
        qrt_region_defer(region, discard_zip, zip);
    return zip;
}

static int64_t read_member(void *member, void *buffer, size_t size, qrt_error *error) {
    int64_t count = zip_fread(member, buffer, size);
    if (count < 0)
        qrt_error_set(error, QRT_FAILED, "it is damaged: %s", zip_file_strerror(member));
    return count;
}

bool qrt_archive_read(struct region *region, struct zip *zip, const char *name, struct bytes *bytes,
                      qrt_error *error) {
    zip_stat_t status;
    zip_file_t *member = zip_fopen(zip, name, ZIP_FL_ENC_RAW);
    if (member)
        qrt_region_defer(region, close_member, member);
    if (!member || zip_stat(zip, name, ZIP_FL_ENC_RAW, &status) != 0)
        return qrt_fail(error, "%s", zip_strerror(zip));
    return qrt_file_spool(region, (struct stream){read_member, member, status.size}, bytes, error);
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

bool qrt_archive_write(struct region *region, const char *const *names, const struct bytes *members,
                       size_t count, struct bytes *bytes, qrt_error *error) {
    zip_source_t *source = NULL;
    zip_t *zip = open_in_memory(region, (struct bytes){0}, ZIP_TRUNCATE, &source);
    if (!zip)
        return qrt_fail(error, "out of memory");
    bool added = true;
    for (size_t i = 0; added && i < count; i++)
        added = zip_name_locate(zip, names[i], ZIP_FL_ENC_GUESS) >= 0 ||
                add_member(zip, names[i], members[i]);
    if (!added || zip_close(zip) != 0) {
        qrt_error_set(error, QRT_FAILED, "cannot make a zip file: %s", zip_strerror(zip));
        zip_discard(zip);
        return false;
    }
    return read_back(region, source, bytes) || qrt_fail(error, "out of memory");
}

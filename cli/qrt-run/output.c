/* From output tensors to a .npz, .npy or raw file. */
#include "qrt-run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Write errors are sticky, and are checked once, when the file is closed. */
static size_t put_bytes(FILE *file, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, file);
}

static size_t data_bytes(const struct tensor *tensor) {
    return qrt_tensor_bytes(tensor->port->type, &tensor->shape);
}

static size_t put_tensor(FILE *file, const struct tensor *tensor, bool with_header) {
    struct npy_header header = npy_header(tensor);
    size_t size = with_header ? put_bytes(file, header.bytes, header.size) : 0;
    return size + put_bytes(file, tensor->data, data_bytes(tensor));
}

static uint32_t zip_crc(uint32_t crc, const void *bytes, size_t size) {
    crc = ~crc;
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        for (int bit = 0; bit < 8; bit++)
            crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320U : 0);
    }
    return ~crc;
}

/* A zip file's records, little-endian like the machine. A member is described twice: before its
 * data, and in the directory at the end. */
struct __attribute__((packed)) zip_member {
    uint16_t version, flags, method, time, date;
    uint32_t crc, stored_bytes, bytes;
    uint16_t name_bytes, extra_bytes;
};

struct __attribute__((packed)) zip_entry {
    uint16_t made_by;
    struct zip_member member;
    uint16_t comment_bytes, disk, internal_attributes;
    uint32_t external_attributes, offset;
};

struct __attribute__((packed)) zip_end {
    uint16_t disk, directory_disk, disk_entries, entries;
    uint32_t directory_bytes, directory_offset;
    uint16_t comment_bytes;
};

static struct zip_member describe_member(const struct tensor *tensor) {
    enum { VERSION = 20, UTF8_NAME = 1 << 11, FIRST_OF_JANUARY_1980 = 0x21 };
    struct npy_header header = npy_header(tensor);
    uint32_t bytes = (uint32_t)(header.size + data_bytes(tensor));
    return (struct zip_member){
        .version = VERSION,
        .flags = UTF8_NAME,
        .date = FIRST_OF_JANUARY_1980,
        .crc = zip_crc(zip_crc(0, header.bytes, header.size), tensor->data, data_bytes(tensor)),
        .stored_bytes = bytes,
        .bytes = bytes,
        .name_bytes = (uint16_t)(strlen(tensor->port->name) + strlen(".npy")),
    };
}

static size_t put_record(FILE *file, const char *magic, const void *record, size_t size,
                         const struct tensor *named) {
    size_t total = put_bytes(file, magic, 4);
    total += put_bytes(file, record, size);
    return total + (named ? (size_t)fprintf(file, "%s.npy", named->port->name) : 0);
}

static bool put_npz(FILE *file, const struct tensor *outputs, size_t count, qrt_error *error) {
    struct zip_entry *entries = calloc(count + 1, sizeof *entries);
    if (!entries)
        return fail(error, "out of memory");
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        struct zip_member member = describe_member(&outputs[i]);
        entries[i] = (struct zip_entry){member.version, member, .offset = (uint32_t)size};
        size += put_record(file, "PK\3\4", &member, sizeof member, &outputs[i]);
        size += put_tensor(file, &outputs[i], true);
    }
    struct zip_end end = {.disk_entries = (uint16_t)count,
                          .entries = (uint16_t)count,
                          .directory_offset = (uint32_t)size};
    for (size_t i = 0; i < count; i++)
        end.directory_bytes +=
            (uint32_t)put_record(file, "PK\1\2", &entries[i], sizeof *entries, &outputs[i]);
    put_record(file, "PK\5\6", &end, sizeof end, NULL);
    free(entries);
    return (size < UINT32_MAX && count < UINT16_MAX) ||
           fail(error, "the outputs are too large for a .npz; write raw data");
}

/* `name` gives the format. */
static bool write_file(const char *path, const char *name, const struct tensor *outputs,
                       size_t count, qrt_error *error) {
    bool npy = has_suffix(name, ".npy");
    if (npy && count != 1)
        return fail(error, "a .npy holds one array, but the plan has %zu outputs; use .npz", count);
    FILE *file = fopen(path, "wb");
    if (!file)
        return fail(error, "cannot create it: %s", strerror(errno));
    bool done = true;
    if (has_suffix(name, ".npz"))
        done = put_npz(file, outputs, count, error);
    else
        for (size_t i = 0; i < count; i++)
            put_tensor(file, &outputs[i], npy);
    bool written = !ferror(file);
    if (fclose(file) != 0 || !written)
        return fail(error, "cannot write it: %s", strerror(errno));
    return done;
}

static bool replace_file(const char *path, const struct tensor *outputs, size_t count,
                         qrt_error *error) {
    char *temporary = NULL;
    if (asprintf(&temporary, "%s.%d.part", path, (int)getpid()) < 0)
        return fail(error, "out of memory");
    bool done =
        write_file(temporary, path, outputs, count, error) &&
        (rename(temporary, path) == 0 || fail(error, "cannot replace it: %s", strerror(errno)));
    if (!done)
        (void)remove(temporary);
    free(temporary);
    return done;
}

bool write_outputs(const char *path, const struct tensor *outputs, size_t count, qrt_error *error) {
    struct stat status; /* A pipe, device or link is written through, not replaced. */
    bool special = lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
    return (special ? write_file(path, path, outputs, count, error)
                    : replace_file(path, outputs, count, error)) ||
           fail(error, "%s: %s", path, error->message);
}

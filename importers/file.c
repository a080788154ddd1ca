#include "importers/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SPOOL_CHUNK = 1 << 16, LARGEST_SPOOL_IN_MEMORY = 16 << 20 };

struct mapping {
    void *start;
    size_t size;
};

bool qrt_has_magic(struct bytes bytes, size_t offset, const char *magic, size_t size) {
    return bytes.size >= offset + size && memcmp(bytes.data + offset, magic, size) == 0;
}

static void unmap(void *resource) {
    const struct mapping *mapping = resource;
    munmap(mapping->start, mapping->size);
}

static bool map_descriptor(int descriptor, struct mapping *mapping, qrt_error *error) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return qrt_fail(error, "%s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return qrt_fail(error, "it is %s", S_ISDIR(status.st_mode) ? "a folder" : "no plain file");
    mapping->size = (size_t)status.st_size;
    if (mapping->size == 0)
        return true;
    mapping->start = mmap(NULL, mapping->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return mapping->start != MAP_FAILED || qrt_fail(error, "%s", strerror(errno));
}

static struct bytes keep_mapping(struct region *region, struct mapping *mapping) {
    if (mapping->size)
        qrt_region_defer(region, unmap, mapping);
    return (struct bytes){mapping->size ? mapping->start : "", mapping->size};
}

bool qrt_file_map(struct region *region, const char *path, struct bytes *bytes, qrt_error *error) {
    struct mapping *mapping = NEW(region, struct mapping, 1);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return qrt_fail(error, "cannot read '%s': %s", path, strerror(errno));
    bool mapped = map_descriptor(descriptor, mapping, error);
    close(descriptor);
    if (!mapped)
        return qrt_with_context(error, "cannot read '%s'", path);
    *bytes = keep_mapping(region, mapping);
    return true;
}

void qrt_file_release(struct bytes part) {
    size_t lead = (uintptr_t)part.data % (size_t)sysconf(_SC_PAGESIZE);
    if (part.size)
        (void)madvise((void *)(part.data - lead), part.size + lead, MADV_DONTNEED);
}

bool qrt_write_all(int descriptor, struct bytes bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = write(descriptor, bytes.data + done, bytes.size - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

static int open_nameless(char *template) {
    int descriptor = mkostemp(template, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(template);
    return descriptor;
}

static bool copy_stream(struct stream stream, int descriptor, qrt_error *error) {
    uint8_t chunk[SPOOL_CHUNK];
    for (int64_t count; (count = stream.read(stream.state, chunk, sizeof chunk, error)) != 0;) {
        if (count < 0)
            return false;
        if (!qrt_write_all(descriptor, (struct bytes){chunk, (size_t)count}))
            return qrt_fail(error, "cannot unpack it: %s; set TMPDIR to a folder with room",
                            strerror(errno));
    }
    return true;
}

bool qrt_file_spool(struct region *region, struct stream stream, struct bytes *bytes,
                    qrt_error *error) {
    struct mapping *mapping = NEW(region, struct mapping, 1);
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/var/tmp";
    int descriptor = stream.expected_size <= LARGEST_SPOOL_IN_MEMORY
                         ? memfd_create("qrt", MFD_CLOEXEC)
                         : open_nameless(qrt_format(region, "%s/qrt-XXXXXX", folder));
    if (descriptor < 0)
        return qrt_fail(error, "cannot unpack it in '%s': %s; set TMPDIR to another folder", folder,
                        strerror(errno));
    bool done =
        copy_stream(stream, descriptor, error) && map_descriptor(descriptor, mapping, error);
    close(descriptor);
    if (done)
        *bytes = keep_mapping(region, mapping);
    return done;
}

bool qrt_same_file(const char *path, const char *other) {
    struct stat a;
    struct stat b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

const char *qrt_path_beside(struct region *region, const char *file, const char *path) {
    const char *slash = strrchr(file, '/');
    if (!slash || path[0] == '/')
        return path;
    return qrt_format(region, "%.*s/%s", (int)(slash - file), file, path);
}

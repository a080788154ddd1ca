#include "importers/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct mapping {
    void *start;
    size_t size;
};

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

bool qrt_file_map(struct region *region, const char *path, struct bytes *bytes, qrt_error *error) {
    struct mapping *mapping = NEW(region, struct mapping, 1);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return qrt_fail(error, "cannot read '%s': %s", path, strerror(errno));
    bool mapped = map_descriptor(descriptor, mapping, error);
    close(descriptor);
    if (!mapped)
        return qrt_with_context(error, "cannot read '%s'", path);
    if (mapping->size)
        qrt_region_defer(region, unmap, mapping);
    *bytes = (struct bytes){mapping->size ? mapping->start : "", mapping->size};
    return true;
}

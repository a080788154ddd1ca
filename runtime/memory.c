#include "runtime/memory.h"

#include "runtime/error.h"

static struct {
    qrt_allocate_callback *allocate;
    qrt_release_callback *release;
    void *user;
} host;

void qrt_use_allocator(qrt_allocate_callback *allocate, qrt_release_callback *release, void *user) {
    host.allocate = allocate;
    host.release = release;
    host.user = user;
}

static size_t whole_lines(size_t bytes) {
    return (bytes / CACHE_LINE + 1) * CACHE_LINE;
}

void *qrt_allocate_small(size_t count, size_t size) {
    size_t bytes = whole_lines(count * size);
    void *memory =
        host.allocate ? host.allocate(host.user, bytes) : aligned_alloc(CACHE_LINE, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

void qrt_release_small(void *memory) {
    if (!host.allocate)
        free(memory);
    else if (host.release && memory)
        host.release(host.user, memory);
}

bool qrt_allocate_large(size_t size, struct mapping *memory, qrt_error *error) {
    if (!host.allocate)
        return qrt_system_map_memory(size, memory, error);
    void *data = host.allocate(host.user, whole_lines(size));
    if (!data)
        return qrt_fail(error, "out of memory: the allocator did not give %zu bytes", size);
    *memory = (struct mapping){data, size};
    return true;
}

void qrt_release_large(struct mapping *memory) {
    if (host.allocate)
        qrt_release_small(memory->data);
    else
        qrt_system_unmap(memory);
    *memory = (struct mapping){0};
}

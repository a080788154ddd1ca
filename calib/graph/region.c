#include "calib/graph/region.h"

#include "kernels/common.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each allocation is one calloc, so that sanitizers see its end and large ones are lazily zeroed.
 */
struct block {
    struct block *previous;
    void (*release)(void *);
    void *resource;
};

struct region {
    struct block *latest;
    jmp_buf *out_of_memory;
};

static struct block *add_block(struct region *region, size_t bytes) {
    struct block *block = calloc(1, sizeof *block + bytes);
    if (block) {
        block->previous = region->latest;
        region->latest = block;
    }
    return block;
}

void qrt_region_clear(struct region *region) {
    while (region->latest) {
        struct block *block = region->latest;
        region->latest = block->previous;
        if (block->release)
            block->release(block->resource);
        free(block);
    }
}

void qrt_region_defer(struct region *region, void (*release)(void *), void *resource) {
    struct block *block = add_block(region, 0);
    if (!block) {
        release(resource);
        longjmp(*region->out_of_memory, 1);
    }
    block->release = release;
    block->resource = resource;
}

static bool run_guarded(struct region *region, bool (*body)(struct region *, void *, qrt_error *),
                        void *context, qrt_error *error) {
    if (setjmp(*region->out_of_memory))
        return qrt_fail(error, "out of memory");
    return body(region, context, error);
}

bool qrt_region_run(bool (*body)(struct region *region, void *context, qrt_error *error),
                    void *context, qrt_error *error) {
    jmp_buf out_of_memory;
    struct region region = {.out_of_memory = &out_of_memory};
    bool done = run_guarded(&region, body, context, error);
    qrt_region_clear(&region);
    return done;
}

static void clear_child(void *child) {
    qrt_region_clear(child);
}

struct region *qrt_region_child(struct region *parent) {
    struct region *child = NEW(parent, struct region, 1);
    child->out_of_memory = parent->out_of_memory;
    qrt_region_defer(parent, clear_child, child);
    return child;
}

void *qrt_allocate(struct region *region, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        longjmp(*region->out_of_memory, 1);
    size_t alignment = bytes < CACHE_LINE ? _Alignof(max_align_t) : CACHE_LINE;
    struct block *block = add_block(region, bytes + alignment);
    if (!block)
        longjmp(*region->out_of_memory, 1);
    char *start = (char *)(block + 1);
    return start + (-(uintptr_t)start & (alignment - 1));
}

void *qrt_duplicate(struct region *region, const void *bytes, size_t size) {
    void *copy = qrt_allocate(region, 1, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *qrt_format(struct region *region, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    size_t size = length > 0 ? (size_t)length + 1 : 1;
    char *text = qrt_allocate(region, 1, size);
    va_start(arguments, format);
    (void)vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void *qrt_grow(struct region *region, void *items, size_t count, size_t size) {
    bool full = (count & (count - 1)) == 0; /* The capacity is the next power of two. */
    if (!full)
        return items;
    void *larger = qrt_allocate(region, count ? 2 * count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

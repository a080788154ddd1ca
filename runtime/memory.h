/* The runtime's small allocations. Arenas and derived weights are mappings instead. */
#ifndef QRT_RUNTIME_MEMORY_H
#define QRT_RUNTIME_MEMORY_H

#include "kernels/common.h"

#include <stdlib.h>
#include <string.h>

/* Zeroed, on cache lines of its own, and NULL only when memory has run out. Release with free. */
static inline void *allocate_lines(size_t count, size_t size) {
    size_t bytes = (count * size / CACHE_LINE + 1) * CACHE_LINE;
    void *memory = aligned_alloc(CACHE_LINE, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

/* Points `array` at `count` new elements, and is true unless that failed. */
#define ALLOCATE(array, count) (((array) = allocate_lines(count, sizeof *(array))) != NULL)

#endif

/* The runtime's memory, which comes from the host's allocator if it has set one. */
#ifndef QRT_RUNTIME_MEMORY_H
#define QRT_RUNTIME_MEMORY_H

#include "kernels/common.h"
#include "runtime/system.h"

#include <stdlib.h>
#include <string.h>

/* Zeroed, on cache lines of its own, and NULL only when memory has run out. */
void *qrt_allocate_small(size_t count, size_t size);
void qrt_release_small(void *memory);

/* Points `array` at `count` new elements, and is true unless that failed. */
#define ALLOCATE(array, count) (((array) = qrt_allocate_small(count, sizeof *(array))) != NULL)

/* For arenas and derived weights: 64-byte aligned, untouched, and holding anything. */
bool qrt_allocate_large(size_t size, struct mapping *memory, qrt_error *error);
void qrt_release_large(struct mapping *memory);

#endif

/* A region: memory that is freed at once, so that passes hold no clean-up code.
 *
 * Allocation never returns NULL. When memory runs out it unwinds to the nearest qrt_region_run,
 * which frees the region and reports the error. So tie every other resource to a region with
 * qrt_region_defer, and allocate from a region only on the thread that runs it. */
#ifndef QRT_CALIB_GRAPH_REGION_H
#define QRT_CALIB_GRAPH_REGION_H

#include "runtime/error.h"

struct region;

/* Calls `body` with a new region, which is freed when it returns or runs out of memory. */
bool qrt_region_run(bool (*body)(struct region *region, void *context, qrt_error *error),
                    void *context, qrt_error *error);

/* A region that is freed with its parent, and that can be cleared earlier: one for each sample. */
struct region *qrt_region_child(struct region *parent);
void qrt_region_clear(struct region *region);

/* `release(resource)` is called when the region is cleared or freed, latest first. */
void qrt_region_defer(struct region *region, void (*release)(void *), void *resource);

/* Zeroed. Blocks of 64 bytes or more are 64-byte aligned. */
__attribute__((returns_nonnull)) void *qrt_allocate(struct region *region, size_t count,
                                                    size_t size);
#define NEW(region, type, count) ((type *)qrt_allocate(region, (size_t)(count), sizeof(type)))

__attribute__((returns_nonnull)) void *qrt_duplicate(struct region *region, const void *bytes,
                                                     size_t size);
__attribute__((returns_nonnull))
PRINTF_LIKE(2) char *qrt_format(struct region *region, const char *format, ...);

/* Makes room for one more in an array that has only ever grown this way, from NULL. */
__attribute__((returns_nonnull)) void *qrt_grow(struct region *region, void *items, size_t count,
                                                size_t size);
#define APPEND(region, items, count, ...)                                                          \
    ((items) = qrt_grow(region, items, (size_t)(count), sizeof *(items)),                          \
     (items)[count] = (__VA_ARGS__), (void)(count)++)

/* Such a list is NULL while it is empty, and C does not let even 0 be added to that. */
#define END_OF(items, count) ((count) ? (items) + (count) : (items))

#endif

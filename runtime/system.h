/* Every call that libqrt makes to the operating system. A port replaces system.c. */
#ifndef QRT_RUNTIME_SYSTEM_H
#define QRT_RUNTIME_SYSTEM_H

#include "qrt/qrt.h"

/* Pages from the system. All zeros is no mapping. */
struct mapping {
    void *data;
    size_t size;
};

/* Maps a whole file, read-only. An empty file gives no mapping. */
bool qrt_system_map_file(const char *path, struct mapping *mapping, qrt_error *error);

/* Maps at least `size` zeroed bytes, on huge pages where the size makes that worthwhile. */
bool qrt_system_map_memory(size_t size, struct mapping *mapping, qrt_error *error);

void qrt_system_unmap(struct mapping *mapping);

/* How many logical CPUs the process may use: at least 1. */
int qrt_system_cpu_count(void);

/* The size of this CPU's data cache at `level` 1, 2 or 3, or 0 if the system does not say. */
int64_t qrt_system_cache_bytes(int level);

/* Nanoseconds on a clock that never goes back. */
int64_t qrt_system_now(void);

/* Lets another thread have this CPU. */
void qrt_system_yield(void);

/* True only if the process is known to have a single thread. */
bool qrt_system_has_one_thread(void);

/* Has these called around each fork from now on. */
bool qrt_system_on_fork(void (*before)(void), void (*in_child)(void));

#if defined(__x86_64__)
/* Asks to use AMX's tile registers. The system may refuse, as when a signal stack is too small. */
bool qrt_system_permit_tiles(void);
#elif defined(__aarch64__)
/* A set of enum cpu_feature. */
unsigned qrt_system_arm_features(void);
#endif

#endif

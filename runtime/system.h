/* Every call that libqrt makes to the operating system. A port replaces system.c. */
#ifndef QRT_RUNTIME_SYSTEM_H
#define QRT_RUNTIME_SYSTEM_H

#include "runtime/error.h"

#include <pthread.h>
#include <stdatomic.h>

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

/* Asks for a mapping's pages, which are still untouched, to come from a NUMA node. */
bool qrt_system_place_memory(struct mapping mapping, int node, qrt_error *error);

/* Reads the start of the file whose path `format` spells. One that cannot be read gives "". */
PRINTF_LIKE(3) void qrt_system_read_text(char *text, size_t size, const char *format, ...);

enum { MAX_CPUS = 8192 };

struct cpu_set {
    uint64_t words[MAX_CPUS / 64];
};

static inline bool cpu_set_has(const struct cpu_set *set, int cpu) {
    return cpu >= 0 && cpu < MAX_CPUS && (set->words[cpu / 64] >> cpu % 64 & 1);
}

/* The CPUs that this thread may use. */
bool qrt_system_get_cpus(struct cpu_set *set);
bool qrt_system_set_cpus(const struct cpu_set *set);

/* The lowest-numbered CPU of the same core. */
int qrt_system_first_sibling(int cpu);

/* How many logical CPUs the process may use: at least 1. */
int qrt_system_cpu_count(void);

/* The size of this CPU's data cache at `level` 1, 2 or 3, or 0 if the system does not say. */
int64_t qrt_system_cache_bytes(int level);

/* Nanoseconds on a clock that never goes back. */
int64_t qrt_system_now(void);

/* Lets another thread have this CPU. */
void qrt_system_yield(void);

struct thread {
    pthread_t handle;
    int process;
};

/* The new thread takes none of the process's signals. */
bool qrt_system_start_thread(struct thread *thread, void *(*body)(void *), void *argument);

/* Waits for the thread to end, unless a fork has left it behind. */
void qrt_system_join_thread(const struct thread *thread);

/* Sleeps while `word` holds `value`, until it is woken. Neither takes a lock. */
void qrt_system_sleep_while(atomic_uint *word, unsigned value);
void qrt_system_wake_all(atomic_uint *word);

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

/* The first CPU's main ID register, or 0. */
uint32_t qrt_system_arm_model(void);
#endif

#endif

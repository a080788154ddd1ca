/* Linux. */
#include "runtime/system.h"

#include "kernels/kernels.h"
#include "runtime/error.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, MAX_CPUS = 8192 };

static bool map_open_file(int file, struct mapping *mapping, qrt_error *error) {
    struct stat status;
    if (fstat(file, &status) != 0)
        return qrt_fail(error, "cannot read it: %s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return qrt_fail(error, "it is %s, not a regular file",
                        S_ISDIR(status.st_mode) ? "a folder" : "a pipe or device");
    if (status.st_size == 0)
        return true;
    size_t size = (size_t)status.st_size;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
    if (data == MAP_FAILED)
        return qrt_fail(error, "cannot map its %zu bytes: %s", size, strerror(errno));
    *mapping = (struct mapping){data, size};
    return true;
}

bool qrt_system_map_file(const char *path, struct mapping *mapping, qrt_error *error) {
    *mapping = (struct mapping){0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A pipe must not block. */
    if (file < 0)
        return qrt_fail(error, "cannot open it: %s", strerror(errno));
    bool mapped = map_open_file(file, mapping, error);
    (void)close(file);
    return mapped;
}

bool qrt_system_map_memory(size_t size, struct mapping *mapping, qrt_error *error) {
    /* A huge page must be aligned: map one more, and trim both ends. */
    size_t spare = size >= HUGE_PAGE / 2 ? HUGE_PAGE : 0;
    size_t kept = (size_t)round_up(max_i64((int64_t)size, 1), spare ? HUGE_PAGE : 1);
    char *data =
        mmap(NULL, kept + spare, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return qrt_fail(error, "out of memory: cannot get %zu bytes", size);
    if (spare) {
        size_t before = -(uintptr_t)data % HUGE_PAGE;
        if (before)
            (void)munmap(data, before);
        data += before;
        (void)munmap(data + kept, spare - before);
        (void)madvise(data, kept, MADV_HUGEPAGE);
    }
    *mapping = (struct mapping){data, kept};
    return true;
}

void qrt_system_unmap(struct mapping *mapping) {
    if (mapping->data)
        (void)munmap(mapping->data, mapping->size);
    *mapping = (struct mapping){0};
}

int qrt_system_cpu_count(void) {
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof sets, sets) != 0)
        return (int)max_i64(sysconf(_SC_NPROCESSORS_ONLN), 1);
    return CPU_COUNT_S(sizeof sets, sets);
}

/* The number at the start of one of a cache's files in sysfs, or 0. */
static int64_t read_cache_number(int cpu, int cache, const char *name) {
    char text[96];
    (void)snprintf(text, sizeof text, "/sys/devices/system/cpu/cpu%d/cache/index%d/%s", cpu, cache,
                   name);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t length = read(file, text, sizeof text - 1);
    (void)close(file);
    text[max_i64(length, 0)] = '\0';
    return strtoll(text, NULL, 10);
}

/* Linux lists a level's data cache before its instruction cache, and gives sizes in KiB. */
int64_t qrt_system_cache_bytes(int level) {
    int cpu = sched_getcpu();
    for (int cache = 0; cache <= level; cache++)
        if (read_cache_number(cpu, cache, "level") == level)
            return read_cache_number(cpu, cache, "size") * 1024;
    return 0;
}

int64_t qrt_system_now(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void qrt_system_yield(void) {
    (void)sched_yield();
}

/* That folder has two links, and one more for each thread. */
bool qrt_system_has_one_thread(void) {
    struct stat status;
    return stat("/proc/self/task", &status) == 0 && status.st_nlink == 3;
}

bool qrt_system_on_fork(void (*before)(void), void (*in_child)(void)) {
    return pthread_atfork(before, NULL, in_child) == 0;
}

#if defined(__x86_64__)

bool qrt_system_permit_tiles(void) {
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}

#elif defined(__aarch64__)

unsigned qrt_system_arm_features(void) {
    unsigned long capabilities = getauxval(AT_HWCAP);
    return (capabilities & HWCAP_ASIMD ? CPU_NEON : 0U) |
           (capabilities & HWCAP_ASIMDDP ? CPU_DOTPROD : 0U);
}

#endif

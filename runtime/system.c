/* Linux. */
#include "runtime/system.h"

#include "kernels/kernels.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CPU_FOLDER "/sys/devices/system/cpu/cpu%d"

enum { HUGE_PAGE = 2 << 20, MAX_NODES = 1024 };
enum { THREAD_STACK = 1 << 20 }; /* musl's default is 128 KiB. */

/* From the kernel's headers, which a musl toolchain may lack. */
enum { POLICY_PREFERRED = 1, FUTEX_PRIVATE_WAIT = 128, FUTEX_PRIVATE_WAKE = 129 };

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

bool qrt_system_place_memory(struct mapping mapping, int node, qrt_error *error) {
    uint64_t nodes[MAX_NODES / 64] = {0};
    if (node < 0 || node >= MAX_NODES)
        return qrt_fail(error, "there is no NUMA node %d", node);
    nodes[node / 64] = (uint64_t)1 << node % 64;
    long result = syscall(SYS_mbind, mapping.data, mapping.size, (long)POLICY_PREFERRED, nodes,
                          MAX_NODES + 1L, 0L);
    if (result == 0 || (errno == ENOSYS && node == 0))
        return true;
    if (errno == EINVAL || errno == ENOSYS)
        return qrt_fail(error, "there is no NUMA node %d that this process may use", node);
    return qrt_fail(error,
                    "cannot place memory on NUMA node %d: %s; ask for QRT_THIS_NODE from a thread "
                    "on that node",
                    node, strerror(errno));
}

void qrt_system_read_text(char *text, size_t size, const char *format, ...) {
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int path_length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    *text = '\0';
    int file = path_length < PATH_MAX ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return;
    text[max_i64(read(file, text, size - 1), 0)] = '\0';
    (void)close(file);
}

bool qrt_system_get_cpus(struct cpu_set *set) {
    return sched_getaffinity(0, sizeof *set, (cpu_set_t *)set) == 0;
}

bool qrt_system_set_cpus(const struct cpu_set *set) {
    return sched_setaffinity(0, sizeof *set, (const cpu_set_t *)set) == 0;
}

int qrt_system_first_sibling(int cpu) {
    char text[16];
    qrt_system_read_text(text, sizeof text, CPU_FOLDER "/topology/thread_siblings_list", cpu);
    return *text ? (int)strtol(text, NULL, 10) : cpu;
}

int qrt_system_cpu_count(void) {
    struct cpu_set set;
    if (!qrt_system_get_cpus(&set))
        return (int)max_i64(sysconf(_SC_NPROCESSORS_ONLN), 1);
    return CPU_COUNT_S(sizeof set, (cpu_set_t *)&set);
}

/* The number at the start of one of a cache's files in sysfs, or 0. */
static int64_t read_cache_number(int cpu, int cache, const char *name) {
    char text[32];
    qrt_system_read_text(text, sizeof text, CPU_FOLDER "/cache/index%d/%s", cpu, cache, name);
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

bool qrt_system_start_thread(struct thread *thread, void *(*body)(void *), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    (void)pthread_attr_setstacksize(&attributes, THREAD_STACK);
    sigset_t all;
    sigset_t before;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    thread->process = getpid();
    bool started = pthread_create(&thread->handle, &attributes, body, argument) == 0;
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    (void)pthread_attr_destroy(&attributes);
    return started;
}

void qrt_system_join_thread(const struct thread *thread) {
    if (thread->process == getpid())
        (void)pthread_join(thread->handle, NULL);
}

void qrt_system_sleep_while(atomic_uint *word, unsigned value) {
    while (atomic_load(word) == value)
        (void)syscall(SYS_futex, word, FUTEX_PRIVATE_WAIT, value, NULL);
}

void qrt_system_wake_all(atomic_uint *word) {
    (void)syscall(SYS_futex, word, FUTEX_PRIVATE_WAKE, INT_MAX);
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

uint32_t qrt_system_arm_model(void) {
    char text[32];
    qrt_system_read_text(text, sizeof text, CPU_FOLDER "/regs/identification/midr_el1", 0);
    return (uint32_t)strtoull(text, NULL, 16);
}

#endif

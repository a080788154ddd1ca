/* What a host may decide about how a context runs: whose threads, on which CPUs, and how long. */
#include "runtime/context.h"
#include "runtime/memory.h"

size_t qrt_context_threads(const qrt_context *context) {
    return (size_t)context->binding.machine.threads;
}

void qrt_context_use_pool(qrt_context *context, qrt_pool_callback *callback, void *user) {
    struct pool *pool = &context->staffing.pool;
    pool->host = callback;
    pool->user = user;
}

void qrt_context_cancel_when(qrt_context *context, qrt_cancel_callback *callback, void *user) {
    context->cancelled = callback;
    context->cancel_user = user;
}

/* The first CPU of every core comes before the second of any. */
static bool choose_cpus(const struct cpu_set *allowed, int *cpus, size_t count, qrt_error *error) {
    size_t chosen = 0;
    for (int siblings = 0; siblings <= 1; siblings++)
        for (int cpu = 0; cpu < MAX_CPUS && chosen < count; cpu++)
            if (cpu_set_has(allowed, cpu) && (qrt_system_first_sibling(cpu) != cpu) == siblings)
                cpus[chosen++] = cpu;
    return chosen == count ||
           qrt_fail(error, "cannot pin %zu threads: this thread may use only %zu CPUs", count,
                    chosen);
}

static bool copy_cpus(const struct cpu_set *allowed, int *cpus, const int *given, size_t count,
                      qrt_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!cpu_set_has(allowed, given[i]))
            return qrt_fail(error, "cannot pin thread %zu to CPU %d, which is outside the cpuset",
                            i, given[i]);
        cpus[i] = given[i];
    }
    return true;
}

bool qrt_context_pin(qrt_context *context, const int *cpus, qrt_error *error) {
    size_t count = qrt_context_threads(context);
    struct cpu_set allowed;
    if (!qrt_system_get_cpus(&allowed))
        return qrt_fail(error, "cannot pin: the system does not say which CPUs may be used");
    int *own = NULL;
    if (!ALLOCATE(own, count))
        return qrt_fail(error, "out of memory for a list of %zu CPUs", count);
    bool valid = cpus ? copy_cpus(&allowed, own, cpus, count, error)
                      : choose_cpus(&allowed, own, count, error);
    qrt_release_small(valid ? context->staffing.cpus : own);
    if (valid)
        context->staffing.cpus = own;
    return valid;
}

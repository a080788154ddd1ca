#include "bench/qbench/host.h"

#include "bench/qbench/result.h"
#include "runtime/cpu.h"

#include <malloc.h>
#include <math.h>
#include <oneapi/dnnl/dnnl.h>
#include <stdlib.h>
#include <string.h>

#if defined(__clang__)
#define COMPILER "clang " __clang_version__
#else
#define COMPILER "gcc " __VERSION__
#endif

static void destroy_topology(void *topology) {
    hwloc_topology_destroy(topology);
}

hwloc_topology_t qrt_host_topology(struct region *region, qrt_error *error) {
    hwloc_topology_t topology = NULL;
    if (hwloc_topology_init(&topology) == 0) {
        qrt_region_defer(region, destroy_topology, topology);
        unsigned long flags =
            HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING;
        if (hwloc_topology_set_flags(topology, flags) == 0 && hwloc_topology_load(topology) == 0)
            return topology;
    }
    qrt_error_set(error, QRT_FAILED, "hwloc cannot read this machine's topology");
    return NULL;
}

bool qrt_host_describe(const struct job *job, qrt_error *error) {
    hwloc_topology_t topology = qrt_host_topology(job->region, error);
    if (!topology)
        return false;
    hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
    const char *model = package ? hwloc_obj_get_info_by_name(package, "CPUModel") : NULL;
    if (!model)
        model = hwloc_obj_get_info_by_name(hwloc_get_root_obj(topology), "Architecture");
    const dnnl_version_t *onednn = dnnl_version();
    put_text(job->result, "cpu", model ? model : "unknown");
    put_text(job->result, "compiler", qrt_text_field(job->region, COMPILER, strlen(COMPILER)));
    put_text(job->result, "version", qrt_version());
    put_text(job->result, "onednn",
             qrt_format(job->region, "%d.%d.%d", onednn->major, onednn->minor, onednn->patch));
    return true;
}

bool qrt_host_isas(struct region *region, struct texts names, struct texts *isas,
                   qrt_error *error) {
    unsigned features = 0;
    bool all = qrt_text_find(names, "all") >= 0;
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], "all") != 0 &&
            !qrt_isa_features(names.items[i], qrt_cpu_features(), &features, error))
            return false;
    for (size_t i = 0; i < qrt_kernel_path_count; i++) {
        const char *isa = qrt_kernel_paths[i].isa;
        if ((all || qrt_text_find(names, isa) >= 0) && qrt_text_find(*isas, isa) < 0 &&
            qrt_isa_features(isa, qrt_cpu_features(), &features, NULL))
            APPEND(region, isas->items, isas->count, isa);
    }
    if (isas->count > 0)
        return true;
    if (!qrt_chosen_features(&features, error))
        return false;
    APPEND(region, isas->items, isas->count, qrt_isa_name(features));
    return true;
}

struct texts qrt_host_tuned_isas(struct region *region) {
    struct texts isas = {0};
    (void)qrt_host_isas(region, (struct texts){(const char *[]){"all"}, 1}, &isas, NULL);
    return isas.count > 1 ? (struct texts){isas.items + 1, isas.count - 1} : isas;
}

unsigned qrt_host_features(const char *isa) {
    unsigned features = qrt_cpu_features();
    if (strcmp(isa, qrt_isa_name(features)) != 0) /* The best has them all, as by default. */
        (void)qrt_isa_features(isa, features, &features, NULL);
    return features;
}

static double status_bytes(const char *field) {
    FILE *file = fopen("/proc/self/status", "re");
    double bytes = NAN;
    for (char line[256]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, field, strlen(field)) == 0)
            bytes = 1024 * (double)strtoll(line + strlen(field), NULL, 10);
    if (file)
        (void)fclose(file);
    return bytes;
}

double qrt_memory_mark(void) {
#if defined(__GLIBC__)
    malloc_trim(0); /* Or memory that was freed would be used again, unseen. */
#endif
    FILE *file = fopen("/proc/self/clear_refs", "we");
    if (!file)
        return NAN;
    bool asked = fputs("5", file) >= 0; /* Resets the peak. */
    return fclose(file) == 0 && asked ? status_bytes("VmRSS:") : NAN;
}

double qrt_memory_peak_since(double mark) {
    return status_bytes("VmHWM:") - mark;
}

#include "calib/compile.h"

#include "calib/fuse/fuse.h"
#include "calib/quantize/quantize.h"
#include "calib/simplify/simplify.h"
#include "kernels/gemm/weights.h"

static void release_json(void *json) {
    json_decref(json);
}

static struct statistics *gather_statistics(const struct compile_job *job, qrt_error *error) {
    struct statistics *statistics = qrt_statistics_create(job->graph->region, job->graph);
    for (size_t i = 0; i < job->saved_count; i++)
        if (!qrt_statistics_merge(statistics, &job->saved[i], error))
            return NULL;
    if (job->samples &&
        !qrt_observe(statistics, job->samples, &job->settings, job->reporter, error))
        return NULL;
    return statistics;
}

/* The share of all multiply-adds that have each weight bound. */
static json_t *bound_shares(const struct findings *findings) {
    double macs[GEMM_MAX_BOUND + 1] = {0}, all = 0;
    for (const struct node_finding *finding = findings->nodes;
         finding < findings->nodes + findings->node_count; finding++) {
        all += (double)finding->macs;
        macs[finding->bound] += finding->precision == PRECISION_INT8 ? (double)finding->macs : 0;
    }
    all = fmax(all, 1);
    return json_pack("{sf sf sf sf}", "8", macs[8] / all, "4", macs[4] / all, "2", macs[2] / all,
                     "unbounded", macs[0] / all);
}

bool qrt_compile_graph(const struct compile_job *job, struct compile_result *result,
                       qrt_error *error) {
    struct graph *graph = job->graph;
    struct region *region = graph->region;
    const struct settings *settings = &job->settings;
    *result = (struct compile_result){0};
    if (!qrt_simplify(graph, settings, error) || !qrt_check_patterns(graph, settings, error))
        return false;

    int64_t samples = 0;
    struct findings findings = {0};
    if (!settings->fp32) {
        const struct statistics *statistics = gather_statistics(job, error);
        if (!statistics ||
            (job->save_statistics && !qrt_statistics_save(statistics, &result->statistics, error)))
            return false;
        struct quantizer *quantizer =
            qrt_quantizer_create(region, statistics, settings, job->reporter, error);
        if (!quantizer)
            return false;
        graph = qrt_graph_clone(region, graph);
        findings = qrt_quantize(quantizer, graph, NULL);
        samples = statistics->samples;
    }

    qrt_fuse(graph, settings);
    if (!qrt_pack(graph, settings, &job->notes, &result->plan, error))
        return false;
    result->summary = json_pack("{sI sf so}", "samples", (json_int_t)samples, "int8_mac_share",
                                findings.int8_mac_share, "weight_bounds", bound_shares(&findings));
    qrt_region_defer(region, release_json, result->summary);
    return result->summary || qrt_fail(error, "out of memory");
}

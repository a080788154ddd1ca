#include "calib/tune/build.h"

#include "calib/fuse/fuse.h"
#include "calib/quantize/bias.h"
#include "calib/quantize/given.h"

#define PREPARE_BUDGET ((size_t)64 << 20)

bool qrt_build_plan(struct region *region, const struct workshop *workshop,
                    const struct override *overrides, struct build *build, qrt_error *error) {
    *build = (struct build){workshop->graph, .graph = qrt_graph_clone(region, workshop->graph)};
    if (workshop->quantizer)
        build->findings = qrt_quantize(workshop->quantizer, build->graph, overrides);
    if (workshop->given)
        qrt_quantize_as_given(workshop->graph, build->graph, workshop->settings, &build->findings);
    if (workshop->settings->disabled[PASS_FLOAT_BIAS])
        qrt_round_biases(build->graph);
    build->unfused = qrt_graph_clone(region, build->graph);
    build->unrounded = qrt_fuse(build->graph, workshop->settings);
    struct plan_notes notes = workshop->notes;
    notes.placements = build->placements = NEW(region, struct placement, build->graph->value_count);
    return qrt_pack(build->graph, workshop->settings, &notes, &build->bytes, error);
}

static void close_plan(void *plan) {
    qrt_plan_close(plan);
}

static void destroy_context(void *context) {
    qrt_context_destroy(context);
}

qrt_plan *qrt_plan_keep(struct region *region, qrt_plan *plan) {
    qrt_region_defer(region, close_plan, plan);
    return plan;
}

qrt_context *qrt_context_keep(struct region *region, qrt_context *context) {
    qrt_region_defer(region, destroy_context, context);
    return context;
}

qrt_context *qrt_build_context(struct region *region, const struct workshop *workshop,
                               const struct build *build, qrt_error *error) {
    qrt_plan *plan =
        qrt_plan_keep(region, qrt_plan_from_memory(build->bytes.data, build->bytes.size, error));
    if (!plan || !qrt_plan_prepare(plan, PREPARE_BUDGET, error))
        return NULL;
    return qrt_context_keep(region,
                            qrt_context_create(plan, (size_t)workshop->settings->threads, error));
}

#include "calib/quantize/tables.h"

#include "calib/ops/ops.h"

/* Where the activations leave the outputs less SQNR than the first figure, a function is computed
 * if that saves as much noise as would by itself leave the second. */
#define POOR_DB 23.0
#define SAVING_DB 36.0

struct functions {
    const struct node **nodes;
    size_t count;
};

/* Whether a node is a table, and all that becomes of an int8 convolution's output. */
static bool can_compute(const struct scheme *scheme, const struct node *node) {
    if (node->op != &qrt_op_unary || !runs_in_int8(scheme, node) ||
        !scheme->values[node->outputs[0]->id].rounded || qrt_is_forced(scheme->settings, node))
        return false;
    const struct node *layer = node->inputs[0]->producer;
    return node->inputs[0]->use_count == 1 && runs_in_int8(scheme, layer) &&
           layer->op == &qrt_op_conv && qrt_can_write_f32(scheme, layer);
}

static struct scheme with_all_computed(const struct scheme *scheme, struct functions functions) {
    struct need *needs =
        qrt_duplicate(scheme->region, scheme->needs,
                      scheme->statistics->graph->value_count * sizeof *scheme->needs);
    for (size_t i = 0; i < functions.count; i++)
        needs[functions.nodes[i]->inputs[0]->id].wide_value = true;
    struct scheme other = *scheme;
    other.needs = needs;
    qrt_choose_precisions(&other);
    qrt_choose_grids(&other);
    return other;
}

/* A pool or a concat would follow the function into f32, which costs more than is weighed here. */
static bool keeps_readers(const struct scheme *scheme, const struct scheme *computed,
                          const struct value *value) {
    for (int i = 0; i < value->use_count; i++)
        if (reads_u8(scheme, value->uses[i]) != reads_u8(computed, value->uses[i]))
            return false;
    return true;
}

/* The noises of the roundings on both sides of each function, by value id. */
static const double *probe_sides(struct prober *prober, const struct scheme *scheme,
                                 struct functions functions, qrt_error *error) {
    struct probe *probes =
        NEW(scheme->region, struct probe, scheme->statistics->graph->value_count);
    for (size_t i = 0; i < functions.count; i++) {
        const struct node *node = functions.nodes[i];
        uint32_t input = node->inputs[0]->id, output = node->outputs[0]->id;
        probes[input] = qrt_storage_probe(&scheme->values[input]);
        probes[output] = qrt_storage_probe(&scheme->values[output]);
    }
    return qrt_probe_each(prober, probes, error);
}

bool qrt_choose_computed_functions(struct prober *prober, const struct scheme *scheme, double noise,
                                   struct need *needs, bool *changed, qrt_error *error) {
    const bool *disabled = scheme->settings->disabled;
    if (disabled[PASS_WIDEN] || disabled[PASS_CHANNEL_SCALES] || disabled[PASS_CHANNEL_RESCALING] ||
        noise <= pow(10, -POOR_DB / 10))
        return true;
    struct functions functions = {0};
    for (const struct node *node = scheme->statistics->graph->first; node; node = node->next)
        if (can_compute(scheme, node))
            APPEND(scheme->region, functions.nodes, functions.count, node);
    if (functions.count == 0)
        return true;

    struct scheme computed = with_all_computed(scheme, functions);
    size_t kept = 0;
    for (size_t i = 0; i < functions.count; i++)
        if (keeps_readers(scheme, &computed, functions.nodes[i]->outputs[0]))
            functions.nodes[kept++] = functions.nodes[i];
    functions.count = kept;
    const double *before = probe_sides(prober, scheme, functions, error);
    const double *after = before ? probe_sides(prober, &computed, functions, error) : NULL;
    for (size_t i = 0; after && i < functions.count; i++) {
        const struct node *node = functions.nodes[i];
        uint32_t input = node->inputs[0]->id, output = node->outputs[0]->id;
        if (before[input] + before[output] - after[output] >= pow(10, -SAVING_DB / 10))
            *changed = needs[input].wide_value = true;
    }
    return after;
}

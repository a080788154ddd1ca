/* Which nodes run in int8. Every weighted node does that may. Any other does only on a path from
 * one int8 layer to another, so nothing is quantized only to be dequantized, and whatever comes
 * before the first layer or after the last stays in float. */
#include "calib/quantize/given.h"
#include "calib/quantize/scheme.h"

#include "calib/ops/ops.h"

#include <fnmatch.h>

const char *qrt_precision_text(enum precision precision) {
    static const char *const texts[] = {
#define X(precision, text) text,
        PRECISIONS(X)
#undef X
    };
    return texts[precision];
}

/* A name such as "block[0]" is also a pattern, and one that does not match itself. */
static bool matches(const char *pattern, const struct node *node) {
    return strcmp(pattern, node->name) == 0 || fnmatch(pattern, node->name, 0) == 0 ||
           fnmatch(pattern, node->op->name, FNM_CASEFOLD) == 0;
}

static bool matches_any(const struct patterns *patterns, const struct node *node) {
    for (size_t i = 0; i < patterns->count; i++)
        if (matches(patterns->items[i], node))
            return true;
    return false;
}

bool qrt_is_forced(const struct settings *settings, const struct node *node) {
    return matches_any(&settings->force, node);
}

bool qrt_is_excluded(const struct settings *settings, const struct node *node) {
    return matches_any(&settings->exclude, node) && !qrt_is_forced(settings, node);
}

static bool has_int8_form(const struct node *node) {
    if (node->op->rule == RULE_RECURRENT)
        return true;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]->type != QRT_F32)
            return false;
    if (node->op->rule == RULE_WEIGHTED && node->inputs[WEIGHTED_INPUT]->data)
        return false;
    return node->op->rule != RULE_FLOAT && node->outputs[0]->type == QRT_F32;
}

static bool check_pattern(const struct graph *graph, const char *pattern, bool forced,
                          qrt_error *error) {
    const struct node *match = NULL;
    for (const struct node *node = graph->first; node; node = node->next) {
        if (!matches(pattern, node))
            continue;
        if (!forced || has_int8_form(node))
            return true;
        match = node;
    }
    if (match)
        return qrt_fail(error, "cannot force '%s' into int8: node '%s' (%s) has no int8 form",
                        pattern, match->name, match->op->name);
    const struct node *example = graph->last;
    while (example && example->previous && example->op->rule != RULE_WEIGHTED)
        example = example->previous;
    return qrt_fail(error,
                    "cannot %s '%s': it matches no node; expected a pattern for a node's name or "
                    "its op, such as '%s' or '%s'",
                    forced ? "force" : "exclude", pattern, example ? example->name : "*",
                    example ? example->op->name : "conv");
}

bool qrt_check_patterns(const struct graph *graph, const struct settings *settings,
                        qrt_error *error) {
    for (size_t i = 0; i < settings->exclude.count; i++)
        if (!check_pattern(graph, settings->exclude.items[i], false, error))
            return false;
    for (size_t i = 0; i < settings->force.count; i++)
        if (!check_pattern(graph, settings->force.items[i], true, error))
            return false;
    return true;
}

bool qrt_can_write_f32(const struct scheme *scheme, const struct node *node) {
    return node->op->rule == RULE_WEIGHTED &&
           !node->op->weight_layout(scheme->statistics->graph, node).depthwise;
}

/* A node's precision, if some int8 node turns out to read its output. */
static enum precision best_precision(const struct scheme *scheme, const struct node *node) {
    const struct value *output = node->outputs[0];
    if (!has_int8_form(node))
        return FLOAT_NO_INT8_FORM;
    if (qrt_tensor_rows(qrt_statistics_of(scheme->statistics, output)) == 0)
        return FLOAT_NEVER_RAN;
    if (qrt_is_excluded(scheme->settings, node))
        return FLOAT_EXCLUDED;
    if (qrt_is_given_layer(scheme->statistics->graph, node))
        return FLOAT_NOT_GIVEN; /* Until qrt_quantize_as_given has its turn. */
    if (qrt_is_forced(scheme->settings, node))
        return PRECISION_INT8;
    if (override_of(scheme, output).keep_float)
        return FLOAT_OVERRIDDEN;
    if (node->op->defies_ranges && node->op->defies_ranges(scheme->statistics->graph, node))
        return FLOAT_NO_RANGE;
    struct need need = scheme->needs[output->id];
    if (need.wide_weights || (need.wide_value && !qrt_can_write_f32(scheme, node)))
        return FLOAT_WIDENED;
    if (node->op->rule == RULE_RECURRENT)
        return PRECISION_INT8;
    bool fed_u8 = false;
    for (int i = 0; i < node->input_count; i++) {
        if (is_float_input(node, i))
            continue;
        if (scheme->needs[node->inputs[i]->id].wide_value)
            return FLOAT_WIDENED;
        fed_u8 |= runs_in_int8(scheme, node->inputs[i]->producer);
    }
    return fed_u8 || node->op->rule == RULE_WEIGHTED ? PRECISION_INT8 : FLOAT_NO_GAIN;
}

bool qrt_takes_row_ranges(const struct scheme *scheme, const struct value *value) {
    for (int i = 0; i < value->use_count; i++)
        if (runs_in_int8(scheme, value->uses[i].node) && value->uses[i].node->op != &qrt_op_dense)
            return false;
    return scheme->values[value->id].read_u8;
}

static bool wants_row_ranges(const struct scheme *scheme, const struct value *value) {
    return scheme->needs[value->id].row_ranges && qrt_takes_row_ranges(scheme, value);
}

/* Called after all of the node's readers. */
static void settle(struct scheme *scheme, const struct node *node) {
    bool wanted = false;
    for (int i = 0; i < node->output_count; i++)
        wanted |= scheme->values[node->outputs[i]->id].read_u8 &&
                  !wants_row_ranges(scheme, node->outputs[i]);
    if (!wanted && node->op->rule != RULE_WEIGHTED && !qrt_is_forced(scheme->settings, node)) {
        for (int i = 0; i < node->output_count; i++)
            scheme->values[node->outputs[i]->id].precision = FLOAT_NO_GAIN;
        return;
    }
    for (int i = 0; i < node->output_count; i++) {
        uint32_t id = node->outputs[i]->id;
        scheme->values[id].written_u8 =
            (wanted && !scheme->needs[id].wide_value) || !qrt_can_write_f32(scheme, node);
    }
    for (int i = 0; i < node->input_count; i++)
        if (!is_float_input(node, i))
            scheme->values[node->inputs[i]->id].read_u8 = !node->inputs[i]->data;
}

void qrt_choose_precisions(struct scheme *scheme) {
    const struct graph *graph = scheme->statistics->graph;
    scheme->values = NEW(scheme->region, struct storage, graph->value_count);
    scheme->activations = NEW(scheme->region, const struct value *, graph->value_count);
    scheme->activation_count = 0;
    for (int i = 0; i < graph->input_count; i++)
        scheme->activations[scheme->activation_count++] = graph->inputs[i];
    for (const struct node *node = graph->first; node; node = node->next) {
        enum precision precision = best_precision(scheme, node);
        for (int i = 0; i < node->output_count; i++) {
            scheme->activations[scheme->activation_count++] = node->outputs[i];
            scheme->values[node->outputs[i]->id].precision = precision;
        }
    }
    for (const struct node *node = graph->last; node; node = node->previous)
        if (runs_in_int8(scheme, node))
            settle(scheme, node);
    for (size_t i = 0; i < scheme->activation_count; i++) {
        struct storage *storage = &scheme->values[scheme->activations[i]->id];
        storage->per_row = !storage->written_u8 && wants_row_ranges(scheme, scheme->activations[i]);
    }
}

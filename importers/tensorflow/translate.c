#include "importers/tensorflow/translate.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_OUTPUTS = 1 << 16 };

/* These have no bearing on the results of inference. */
#define IDLE_ATTRIBUTES                                                                            \
    "N use_cudnn_on_gpu grad_a grad_b grad_x grad_y validate_indices bad_indices_policy "          \
    "incompatible_shape_error output_shapes parallel_iterations exponential_avg_factor Truncate "  \
    "element_shape clear_after_read dynamic_size identical_element_shapes tensor_array_name "      \
    "num_elements resize_if_index_out_of_bounds container shared_name debug_name allowed_devices"

const struct tf_translator *qrt_tf_translator(const struct tf_node *node) {
#define X(group) qrt_tf_##group##_ops,
    static const struct tf_translator *const groups[] = {TF_OP_GROUPS(X)};
#undef X
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct tf_translator *row = groups[i]; row->ops; row++)
            if (tf_is(node, row->ops))
                return row;
    return NULL;
}

static void finish(struct tf_translation *translation, struct tf_node *node, struct value **outputs,
                   int count) {
    node->outputs = outputs;
    node->output_count = count;
    APPEND(translation->graph->region, translation->done.items, translation->done.count, node);
}

void qrt_tf_bind(struct tf_translation *translation, struct tf_node *node, struct value *value) {
    struct value **outputs = NEW(translation->graph->region, struct value *, 1);
    outputs[0] = value;
    finish(translation, node, outputs, 1);
}

void qrt_tf_forget(struct tf_translation *translation, size_t count) {
    while (translation->done.count > count) {
        struct tf_node *node = translation->done.items[--translation->done.count];
        node->outputs = NULL;
        node->unwritten = false;
    }
}

static struct value *output_of(const struct tf_translation *translation, struct tf_edge edge) {
    if (edge.index < edge.node->output_count && edge.node->outputs[edge.index])
        return edge.node->outputs[edge.index];
    qrt_error_set(translation->graph->error, QRT_FAILED, "output %d of '%s' (%s) is not supported",
                  edge.index, edge.node->name, edge.node->op);
    return NULL;
}

static bool check_attributes(struct tf_site *site) {
    const tf_definition *definition = site->node->definition;
    for (size_t i = 0; !site->rejected && i < definition->n_attributes; i++) {
        const char *name = definition->attributes[i]->name;
        const tf_attribute *attribute = definition->attributes[i]->attribute;
        if (!site->understood[i] && attribute && !attribute->has_type && *name != '_' &&
            !qrt_tf_among(name, IDLE_ATTRIBUTES) && site->node->body_count == 0)
            site->rejected = name;
    }
    if (!site->rejected)
        return true;
    const char *text = qrt_tf_find_attribute(site->node, site->rejected)->text;
    return TF_FAIL(site, "its attribute '%s'%s%s is not supported", site->rejected,
                   text ? " = " : "", text ? text : "");
}

static bool translate_node(struct tf_translation *translation, struct tf_node *node) {
    struct region *region = translation->graph->region;
    const struct tf_translator *translator = qrt_tf_translator(node);
    struct tf_site site = {
        .translation = translation,
        .graph = translation->graph,
        .node = node,
        .name = node->name,
        .inputs = NEW(region, struct value *, node->inputs.count),
        .input_count = node->body_count ? 0 : node->inputs.count,
        .outputs = NEW(region, struct value *, 1),
        .output_count = 1,
        .understood = NEW(region, bool, node->definition->n_attributes),
    };
    if (!translator || node->inputs.count < translator->min_inputs)
        return TF_FAIL(&site,
                       "the model is damaged: it lacks an input, or is used outside its loop");
    for (int i = 0; i < site.input_count; i++)
        if (!(site.inputs[i] = output_of(translation, qrt_tf_input(node, i))))
            return false;
    site.variant = translator->variant;
    struct value *first = translator->translate(&site);
    if (((first || site.rejected) && !check_attributes(&site)) || !first)
        return false;
    if (node->body_count == 0)
        site.outputs[0] = first;
    finish(translation, node, site.outputs, site.output_count);
    return true;
}

/* A node with bodies may have inputs that nothing needs. */
static struct tf_node *next_input(const struct tf_node *node) {
    for (int i = 0; i < node->inputs.count; i++) {
        struct tf_node *input = qrt_tf_input(node, i).node;
        if (!input->outputs && (input->needed || node->body_count == 0))
            return input;
    }
    return NULL;
}

/* With a stack of its own, since a network can be thousands of nodes deep. */
struct value *qrt_tf_value(struct tf_translation *translation, struct tf_edge edge) {
    qrt_error *error = translation->graph->error;
    struct tf_nodes stack = {0};
    edge = qrt_tf_resolve(edge);
    bool sound = true;
    for (struct tf_node *next = edge.node->outputs ? NULL : edge.node;
         sound && (next || stack.count);) {
        if (next && next->waiting) {
            sound = qrt_fail(error, "the model is damaged: '%s' depends on itself", next->name);
        } else if (next) {
            next->waiting = true;
            APPEND(translation->graph->region, stack.items, stack.count, next);
        } else {
            struct tf_node *node = stack.items[--stack.count];
            sound = translate_node(translation, node) ||
                    qrt_with_context(error, "node '%s' (%s)", node->name, node->op);
            node->waiting = false;
        }
        next = stack.count ? next_input(stack.items[stack.count - 1]) : NULL;
    }
    while (stack.count > 0)
        stack.items[--stack.count]->waiting = false;
    return sound ? output_of(translation, edge) : NULL;
}

struct value **qrt_tf_outputs(struct tf_site *site, int64_t count) {
    if (count < 1 || count > MOST_OUTPUTS)
        return TF_REFUSE(site, "it cannot have %" PRId64 " outputs", count);
    site->output_count = (int)count;
    return site->outputs = NEW(site->graph->region, struct value *, count);
}

/* From a file's nodes and functions to one network. */
#include "importers/tensorflow/network.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_CALL = 64, MOST_NODES = 1 << 21 };

#define CALLS "PartitionedCall StatefulPartitionedCall"
#define IDENTITIES                                                                                 \
    "Identity IdentityN StopGradient PreventGradient Snapshot CheckNumerics CheckNumericsV2 "      \
    "EnsureShape GuaranteeConst DebugIdentityV2 PlaceholderWithDefault RefIdentity Print"

/* Inside a function an edge is "node:output:index", with the output's name from its op's
 * definition. These are the names that do not stand for an op's first output. */
static const struct {
    const char *ops, *outputs[5];
} later_outputs[] = {
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
     {"batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2", "reserve_space_3"}},
    {"TopK TopKV2", {"indices"}},
    {"NonMaxSuppressionV4", {"valid_outputs"}},
    {"NonMaxSuppressionV5", {"selected_scores", "valid_outputs"}},
    {"CombinedNonMaxSuppression", {"nmsed_scores", "nmsed_classes", "valid_detections"}},
    {"DecodeWav", {"sample_rate"}},
    {"Switch", {"output_true"}},
    {"Merge", {"value_index"}},
    {"TensorArrayV3", {"flow"}},
};

/* One call of a function. */
struct scope {
    const struct tf_node *call;
    int depth;
    bool in_body;
    struct name_map *nodes, *arguments; /* The latter holds struct tf_edge. */
};

static bool fail_undefined(const struct tf_network *network, const char *kind, const char *name) {
    return qrt_fail(network->error,
                    "the model is truncated or damaged: it lacks %s '%s'; export it again", kind,
                    name);
}

static int output_offset(const struct tf_node *node, const char *output) {
    for (size_t i = 0; i < COUNT_OF(later_outputs); i++)
        for (int j = 0; j < 5 && later_outputs[i].outputs[j]; j++)
            if (strcmp(later_outputs[i].outputs[j], output) == 0 &&
                tf_is(node, later_outputs[i].ops))
                return j + 1;
    return 0;
}

/* `scope` is NULL outside functions. */
static struct tf_edge find_edge(const struct tf_network *network, const struct scope *scope,
                                const char *text) {
    if (!scope)
        return qrt_tf_find(network, text);
    const struct tf_edge *argument = qrt_name_map_get(scope->arguments, text);
    if (argument)
        return *argument;
    char *rest = qrt_format(network->region, "%s", text);
    struct tf_node *node = qrt_name_map_get(scope->nodes, strsep(&rest, ":"));
    const char *output = strsep(&rest, ":");
    unsigned long index = rest ? strtoul(rest, NULL, 10) : 0;
    if (!node || index > UINT16_MAX)
        return (struct tf_edge){0};
    return (struct tf_edge){node, (int)index + (output ? output_offset(node, output) : 0)};
}

static bool link_node(const struct tf_network *network, const struct scope *scope,
                      struct tf_node *node) {
    for (size_t i = 0; i < node->definition->n_inputs; i++) {
        const char *text = node->definition->inputs[i];
        bool control = *text == '^';
        struct tf_edge edge = find_edge(network, scope, text + control);
        if (!edge.node)
            return fail_undefined(network, "tensor", text);
        edge.node->consumers++;
        if (control)
            APPEND(network->region, node->controls.items, node->controls.count, edge.node);
        else
            qrt_tf_add_edge(network, &node->inputs, edge);
    }
    for (int i = 0; tf_is(node, IDENTITIES) && i < node->inputs.count; i++)
        qrt_tf_forward(network, (struct tf_edge){node, i}, node->inputs.items[i]);
    return true;
}

bool qrt_tf_link(struct tf_network *network, const tf_graph *graph) {
    network->by_name = qrt_name_map_create(network->region);
    network->functions = qrt_name_map_create(network->region);
    for (size_t i = 0; graph->library && i < graph->library->n_functions; i++) {
        tf_function *function = graph->library->functions[i];
        if (function->header)
            qrt_name_map_set(network->functions, function->header->name, function);
    }
    for (size_t i = 0; i < graph->n_nodes; i++) {
        const tf_definition *definition = graph->nodes[i];
        struct tf_node *node = qrt_tf_node(network, definition->op, definition->name, definition);
        if (qrt_name_map_get(network->by_name, node->name))
            return qrt_fail(network->error, "the model is damaged: two nodes are called '%s'",
                            node->name);
        qrt_name_map_set(network->by_name, node->name, node);
        APPEND(network->region, network->nodes.items, network->nodes.count, node);
    }
    for (size_t i = 0; i < network->nodes.count; i++)
        if (!link_node(network, NULL, network->nodes.items[i]))
            return false;
    return true;
}

/* Inlining. */

static bool expand(struct tf_network *network, struct tf_node *node, int depth);

/* The call's name is its prefix, without a last part that only says that it is a call. */
static const char *inner_name(struct region *region, const struct tf_node *call, const char *name) {
    const char *slash = strrchr(call->name, '/'), *last = slash ? slash + 1 : call->name;
    if (strstr(last, "PartitionedCall"))
        return qrt_format(region, "%.*s%s", (int)(last - call->name), call->name, name);
    return qrt_format(region, "%s/%s", call->name, name);
}

static bool add_function_nodes(struct tf_network *network, const struct scope *scope,
                               const tf_function *function) {
    struct tf_node **nodes = NEW(network->region, struct tf_node *, function->n_nodes);
    for (size_t i = 0; i < function->n_nodes; i++) {
        const tf_definition *definition = function->nodes[i];
        const char *name = inner_name(network->region, scope->call, definition->name);
        nodes[i] = qrt_tf_node(network, definition->op, name, definition);
        nodes[i]->inlined = true;
        nodes[i]->in_body = scope->in_body;
        qrt_name_map_set(scope->nodes, definition->name, nodes[i]);
        if (!scope->in_body && !qrt_name_map_get(network->by_name, name))
            qrt_name_map_set(network->by_name, name, nodes[i]);
    }
    for (size_t i = 0; i < function->n_nodes; i++)
        if (!link_node(network, scope, nodes[i]))
            return false;
    for (size_t i = 0; i < function->n_nodes; i++)
        if (!expand(network, nodes[i], scope->depth + 1))
            return false;
    return true;
}

static bool call(struct tf_network *network, struct scope scope, const char *name,
                 struct tf_edges arguments, struct tf_edges *results) {
    const tf_function *function = qrt_name_map_get(network->functions, name);
    if (!function)
        return fail_undefined(network, "function", name);
    if (scope.depth > DEEPEST_CALL || network->nodes.count > MOST_NODES)
        return qrt_fail(network->error, "function '%s' is recursive, or too large to inline", name);
    if (function->header->n_inputs != (size_t)arguments.count)
        return qrt_fail(network->error, "the model is damaged: '%s' takes %zu inputs, not %d", name,
                        function->header->n_inputs, arguments.count);
    scope.nodes = qrt_name_map_create(network->region);
    scope.arguments = qrt_name_map_create(network->region);
    for (int i = 0; i < arguments.count; i++)
        qrt_name_map_set(scope.arguments, function->header->inputs[i]->name, &arguments.items[i]);
    if (!add_function_nodes(network, &scope, function))
        return false;
    for (size_t i = 0; i < function->header->n_outputs; i++) {
        const char *output = function->header->outputs[i]->name;
        struct tf_edge edge = {0};
        for (size_t j = 0; j < function->n_results; j++)
            if (strcmp(function->results[j]->name, output) == 0)
                edge = find_edge(network, &scope, function->results[j]->tensor);
        if (!edge.node)
            return fail_undefined(network, "function result", output);
        qrt_tf_add_edge(network, results, edge);
    }
    return true;
}

static const char *callee(const struct tf_node *node, const char *attribute) {
    const Qrt__Tf__Attribute__Callee *function = qrt_tf_find_attribute(node, attribute)->function;
    return function ? function->name : "";
}

static bool replace_by_call(struct tf_network *network, struct tf_node *node, int depth,
                            const char *function, struct tf_edges arguments) {
    struct tf_edges results = {0};
    if (!call(network, (struct scope){node, depth, .in_body = node->in_body}, function, arguments,
              &results))
        return false;
    for (int i = 0; i < results.count; i++)
        if (i >= node->forwards.count || !node->forwards.items[i].node)
            qrt_tf_forward(network, (struct tf_edge){node, i}, results.items[i]);
    return true;
}

static bool add_bodies(struct tf_network *network, struct tf_node *node, int depth,
                       const char *const *functions, struct tf_edges arguments) {
    node->bodies = NEW(network->region, struct tf_edges, node->body_count);
    for (int i = 0; i < node->body_count; i++)
        if (!call(network, (struct scope){node, depth, .in_body = true}, functions[i], arguments,
                  &node->bodies[i]))
            return false;
    return true;
}

static bool fail_results(const struct tf_network *network, const struct tf_node *node) {
    return qrt_fail(network->error, "the model is damaged: the functions of '%s' do not fit it",
                    node->name);
}

/* A branch that a constant rules out, such as one for training, is never looked at. */
static bool expand_branches(struct tf_network *network, struct tf_node *node, int depth) {
    const Qrt__Tf__Attribute__List *list = qrt_tf_find_attribute(node, "branches")->list;
    bool is_if = tf_is(node, "If StatelessIf");
    int count = is_if ? 2 : list ? (int)list->n_functions : 0;
    if (count == 0 || node->inputs.count == 0)
        return fail_results(network, node);
    const char **functions = NEW(network->region, const char *, count);
    for (int i = 0; i < count; i++)
        functions[i] =
            is_if ? callee(node, i ? "then_branch" : "else_branch") : list->functions[i]->name;
    struct tf_edges arguments = {node->inputs.items + 1, node->inputs.count - 1};
    struct tf_edge chooser = qrt_tf_input(node, 0);
    int64_t chosen;
    if (tf_is(chooser.node, "Squeeze"))
        chooser = qrt_tf_input(chooser.node, 0);
    if (qrt_tf_literal(network, chooser, &chosen, 1))
        return replace_by_call(network, node, depth,
                               functions[chosen >= 0 && chosen < count ? chosen : count - 1],
                               arguments);
    node->op = is_if ? "If" : "Case";
    node->body_count = count;
    if (!add_bodies(network, node, depth, functions, arguments))
        return false;
    for (int i = 1; i < count; i++)
        if (node->bodies[i].count != node->bodies[0].count)
            return fail_results(network, node);
    return true;
}

static bool expand_loop(struct tf_network *network, struct tf_node *node, int depth) {
    struct tf_edges arguments = {0};
    for (int i = 0; i < node->inputs.count; i++) {
        struct tf_node *parameter = qrt_tf_node(network, "Parameter", node->name, NULL);
        parameter->variable = (struct tf_edge){node, i};
        APPEND(network->region, node->parameters.items, node->parameters.count, parameter);
        qrt_tf_add_edge(network, &arguments, (struct tf_edge){parameter, 0});
    }
    node->op = "While";
    node->body_count = 2;
    if (!add_bodies(network, node, depth,
                    (const char *[]){callee(node, "cond"), callee(node, "body")}, arguments))
        return false;
    if (node->bodies[TF_CONDITION].count != 1 || node->bodies[TF_STEP].count != arguments.count)
        return fail_results(network, node);
    /* Weights and all else that the body only reads are passed along as variables too. */
    for (int i = 0; i < arguments.count; i++)
        if (tf_same_edge(qrt_tf_resolve(node->bodies[TF_STEP].items[i]), arguments.items[i])) {
            qrt_tf_forward(network, arguments.items[i], node->inputs.items[i]);
            qrt_tf_forward(network, (struct tf_edge){node, i}, node->inputs.items[i]);
        }
    return true;
}

static bool expand(struct tf_network *network, struct tf_node *node, int depth) {
    APPEND(network->region, network->nodes.items, network->nodes.count, node);
    if (tf_is(node, CALLS))
        return replace_by_call(network, node, depth, callee(node, "f"), node->inputs);
    if (tf_is(node, "If StatelessIf Case StatelessCase"))
        return expand_branches(network, node, depth);
    if (tf_is(node, "While StatelessWhile"))
        return expand_loop(network, node, depth);
    return !qrt_name_map_get(network->functions, node->op) ||
           replace_by_call(network, node, depth, node->op, node->inputs);
}

bool qrt_tf_inline(struct tf_network *network, bool every_call) {
    struct tf_nodes outer = network->nodes;
    network->nodes = (struct tf_nodes){0};
    for (size_t i = 0; i < outer.count; i++) {
        struct tf_node *node = outer.items[i];
        if ((every_call || node->consumers > 0 || !tf_is(node, CALLS)) && !expand(network, node, 0))
            return false;
    }
    return true;
}

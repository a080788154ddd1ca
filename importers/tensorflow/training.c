/* What is left of training in a model that is meant for inference. */
#include "importers/tensorflow/rewrite.h"

#include <string.h>

/* The names that Keras gives to layers which pass their input on unchanged in inference. */
static const char *const random_layers[] = {
    "random_flip",       "random_rotation", "random_zoom",       "random_translation",
    "random_shear",      "random_contrast", "random_brightness", "random_hue",
    "random_saturation", "gaussian_noise",  "dropout",
};

void qrt_tf_end_training(struct tf_network *network, const char *const *fed, size_t fed_count) {
    for (size_t i = 0; i < network->nodes.count; i++) {
        struct tf_node *node = network->nodes.items[i];
        bool is_flag = tf_is(node, "Placeholder") && node->forwards.count == 0;
        for (size_t j = 0; is_flag && j < fed_count; j++)
            is_flag = qrt_tf_find(network, fed[j]).node != node;
        if (!is_flag || qrt_tf_find_attribute(node, "dtype")->type != TF_BOOL ||
            !(strcasestr(node->name, "train") || strstr(node->name, "learning_phase")))
            continue;
        struct tf_edge no = qrt_tf_make_literal(network, node->name, (qrt_shape){0}, &(int64_t){0});
        qrt_tf_find_attribute(no.node, "value")->tensor->type = TF_BOOL;
        qrt_tf_forward(network, (struct tf_edge){node, 0}, no);
        qrt_warn(network->reporter,
                 "placeholder '%s' is taken to be false, as in inference; to make it an input, "
                 "name it with --inputs",
                 node->name);
    }
}

/* Random layers. */

/* The outermost scope of a node that is such a layer, with its slash; or NULL. */
static const char *random_scope(struct region *region, const char *name) {
    for (const char *part = name, *slash; (slash = strchr(part, '/')); part = slash + 1)
        for (size_t i = 0; i < COUNT_OF(random_layers); i++) {
            size_t length = strlen(random_layers[i]);
            if (strncmp(part, random_layers[i], length) == 0 &&
                part + length + strspn(part + length, "_0123456789") == slash)
                return qrt_format(region, "%.*s", (int)(slash + 1 - name), name);
        }
    return NULL;
}

static bool lies_in(const struct tf_node *node, const char *scope) {
    return strncmp(node->name, scope, strlen(scope)) == 0;
}

/* A rate or a seed. TensorFlow 1 takes a rate as 1 - keep_prob. */
static bool is_setting(const struct tf_node *node) {
    if (tf_is(node, "Sub") && tf_is(qrt_tf_input(node, 0).node, "Const"))
        node = qrt_tf_input(node, 1).node;
    return tf_is(node, "Const " TF_VARIABLES) ||
           (tf_is(node, "Placeholder") &&
            (strstr(node->name, "prob") || strstr(node->name, "rate")));
}

/* Sets `only`, unless it is another edge already. */
static bool note_edge(struct tf_edge *only, struct tf_edge edge) {
    if (!only->node)
        *only = edge;
    return tf_same_edge(*only, edge);
}

/* A layer with more than one tensor going in or out stays, and is refused later. */
static void remove_layer(struct tf_network *network, const char *scope) {
    struct tf_edge input = {0}, output = {0};
    for (size_t i = 0; i < network->nodes.count; i++) {
        const struct tf_node *node = network->nodes.items[i];
        for (int j = 0; node->needed && j < node->inputs.count; j++) {
            struct tf_edge edge = qrt_tf_input(node, j);
            if (lies_in(node, scope) == lies_in(edge.node, scope) || is_setting(edge.node))
                continue;
            if (!note_edge(lies_in(node, scope) ? &input : &output, edge))
                return;
        }
    }
    if (!input.node || !output.node)
        return;
    qrt_tf_forward(network, output, input);
    qrt_warn(network->reporter,
             "layer '%.*s' was exported as in training, and is removed; to be rid of this warning, "
             "export a function that calls the model with training=False",
             (int)strlen(scope) - 1, scope);
}

void qrt_tf_remove_random_layers(struct tf_network *network) {
    struct name_map *seen = qrt_name_map_create(network->region);
    for (size_t i = 0; i < network->nodes.count; i++) {
        const struct tf_node *node = network->nodes.items[i];
        const char *scope = node->needed && tf_is(node, TF_RANDOM_OPS)
                                ? random_scope(network->region, node->name)
                                : NULL;
        if (scope && !qrt_name_map_get(seen, scope)) {
            qrt_name_map_set(seen, scope, seen);
            remove_layer(network, scope);
        }
    }
}

/* Sinks. */

static bool serves_training(const struct tf_node *node) {
    static const char *const words[] = {"Assign",   "Apply",        "Summary",
                                        "Save",     "Restore",      "Grad",
                                        "Backprop", "CrossEntropy", "Initialize"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(node->op, words[i]) && !tf_is(node, "Conv2DBackpropInput StopGradient"))
            return true;
    return strstr(node->name, "gradients/") || tf_is(node, "NoOp Assert");
}

struct tf_nodes qrt_tf_find_sinks(struct tf_network *network) {
    uint32_t fed = ++network->walks, trained = ++network->walks; /* Two marks that flow down. */
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < network->nodes.count; i++) {
            struct tf_node *node = network->nodes.items[i];
            uint32_t mark = tf_is(node, "Placeholder PlaceholderWithDefault") ? fed : node->visit;
            for (int j = 0; j < node->inputs.count; j++)
                mark = (uint32_t)max_i64(mark, node->inputs.items[j].node->visit);
            if (mark != trained && serves_training(node))
                mark = trained;
            changed |= mark != node->visit;
            node->visit = mark;
        }
    }
    struct tf_nodes sinks = {0};
    for (size_t i = 0; i < network->nodes.count; i++) {
        struct tf_node *node = network->nodes.items[i];
        if (node->visit == fed && node->consumers == 0 && node->inputs.count > 0 &&
            !tf_is(node, "Exit Switch _SwitchN Shape PlaceholderWithDefault") &&
            !tf_is(node->inputs.items[0].node, "Switch _SwitchN"))
            APPEND(network->region, sinks.items, sinks.count, node);
    }
    return sinks;
}

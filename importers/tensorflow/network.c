#include "importers/tensorflow/network.h"

#include "importers/data/stored.h"

#include <stdlib.h>
#include <string.h>

bool qrt_tf_among(const char *word, const char *words) {
    size_t length = strlen(word);
    for (const char *found = words; length > 0 && (found = strstr(found, word)); found++)
        if ((found == words || found[-1] == ' ') && (!found[length] || found[length] == ' '))
            return !strchr(word, ' ');
    return false;
}

struct tf_node *qrt_tf_node(const struct tf_network *network, const char *op, const char *name,
                            const tf_definition *definition) {
    static const tf_definition plain;
    struct tf_node node = {.name = name, .op = op, .definition = definition ? definition : &plain};
    return qrt_duplicate(network->region, &node, sizeof node);
}

void qrt_tf_add_edge(const struct tf_network *network, struct tf_edges *edges,
                     struct tf_edge edge) {
    APPEND(network->region, edges->items, edges->count, edge);
}

static struct tf_edge next_in_chain(struct tf_edge edge) {
    bool forwarded = edge.node && edge.index < edge.node->forwards.count;
    return forwarded ? edge.node->forwards.items[edge.index] : (struct tf_edge){0};
}

void qrt_tf_forward(const struct tf_network *network, struct tf_edge output,
                    struct tf_edge target) {
    for (struct tf_edge link = target; link.node; link = next_in_chain(link))
        if (tf_same_edge(link, output))
            return;
    while (output.node->forwards.count <= output.index)
        qrt_tf_add_edge(network, &output.node->forwards, (struct tf_edge){0});
    output.node->forwards.items[output.index] = target;
}

struct tf_edge qrt_tf_resolve(struct tf_edge edge) {
    while (next_in_chain(edge).node)
        edge = next_in_chain(edge);
    return edge;
}

struct tf_edge qrt_tf_input(const struct tf_node *node, int index) {
    return node && index < node->inputs.count ? qrt_tf_resolve(node->inputs.items[index])
                                              : (struct tf_edge){0};
}

struct tf_edge qrt_tf_find(const struct tf_network *network, const char *tensor) {
    const char *colon = strrchr(tensor, ':');
    if (!colon)
        return (struct tf_edge){qrt_name_map_get(network->by_name, tensor), 0};
    char *end;
    unsigned long index = strtoul(colon + 1, &end, 10);
    if (*end || index > UINT16_MAX)
        return (struct tf_edge){0};
    const char *name = qrt_format(network->region, "%.*s", (int)(colon - tensor), tensor);
    return (struct tf_edge){qrt_name_map_get(network->by_name, name), (int)index};
}

const tf_attribute *qrt_tf_find_attribute(const struct tf_node *node, const char *name) {
    static const tf_attribute absent;
    const tf_definition *definition = node->definition;
    for (size_t i = 0; i < definition->n_attributes; i++)
        if (definition->attributes[i]->attribute &&
            strcmp(definition->attributes[i]->name, name) == 0)
            return definition->attributes[i]->attribute;
    return &absent;
}

bool qrt_tf_literal(const struct tf_network *network, struct tf_edge edge, int64_t *items,
                    int count) {
    const struct tf_node *node = qrt_tf_resolve(edge).node;
    const tf_tensor *tensor =
        tf_is(node, "Const") ? qrt_tf_find_attribute(node, "value")->tensor : NULL;
    struct array array;
    qrt_error ignored;
    if (!tensor || !qrt_tf_fixed_shape(tensor->shape, &array.shape, &ignored) ||
        qrt_array_elements(&array) != count ||
        !qrt_tf_read_tensor(network->region, tensor, &array, &ignored) || array.type == QRT_F32)
        return false;
    struct stored stored = qrt_stored_dense(qrt_element_of(array.type), array.shape, array.data);
    return qrt_stored_convert(&stored, QRT_I64, items, &ignored);
}

bool qrt_tf_is_literal(const struct tf_network *network, struct tf_edge edge, int64_t number) {
    int64_t found;
    return qrt_tf_literal(network, edge, &found, 1) && found == number;
}

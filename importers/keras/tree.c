/* From a model's description to its tree of layers and their calls. */
#include "importers/data/text.h"
#include "importers/keras/site.h"

#include <stdlib.h>
#include <string.h>

const char *qrt_json_member_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

bool qrt_json_is_set(const json_t *json) {
    return json && !json_is_null(json) && !json_is_false(json) &&
           !(json_is_number(json) && json_number_value(json) == 0);
}

static bool is_reference(const json_t *json) {
    return json_is_string(json_array_get(json, 0)) && json_is_integer(json_array_get(json, 1)) &&
           json_integer_value(json_array_get(json, 1)) >= 0 &&
           json_is_integer(json_array_get(json, 2));
}

const char *qrt_keras_numbered(struct region *region, const char *name, char mark, size_t number) {
    return number ? qrt_format(region, "%s%c%zu", name, mark, number) : name;
}

static void add_references(struct region *region, json_t *json, const char *key,
                           struct references *list) {
    if (is_reference(json)) {
        const char *call =
            qrt_keras_numbered(region, json_string_value(json_array_get(json, 0)), '#',
                               (size_t)json_integer_value(json_array_get(json, 1)));
        size_t output = (size_t)json_integer_value(json_array_get(json, 2));
        APPEND(region, list->items, list->count,
               (struct reference){json, call, output, qrt_keras_numbered(region, call, ':', output),
                                  key});
        return;
    }
    for (size_t i = 0; i < json_array_size(json); i++)
        add_references(region, json_array_get(json, i), NULL, list);
    const char **keys = NULL;
    size_t count = 0;
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at))
        APPEND(region, keys, count, json_object_iter_key(at));
    qrt_text_sort((struct texts){keys, count});
    for (size_t i = 0; i < count; i++)
        add_references(region, json_object_get(json, keys[i]), keys[i], list);
}

struct references qrt_keras_references(struct region *region, json_t *json) {
    struct references list = {0};
    add_references(region, json, NULL, &list);
    return list;
}

json_t *qrt_keras_input_shape(const struct layer *layer) {
    json_t *shape = json_object_get(layer->config, "batch_shape");
    shape = shape ? shape : json_object_get(layer->config, "batch_input_shape");
    return json_is_array(shape) ? shape : NULL;
}

static bool damaged(const struct keras_model *model, const struct layer *layer) {
    return qrt_fail(model->error, "the description of layer '%s' is damaged; save the model again",
                    layer->name);
}

static bool add_child(const struct keras_model *model, struct layer *parent, json_t *entry) {
    struct layer *child = qrt_keras_read_layer(model, entry);
    if (child)
        APPEND(model->region, parent->children, parent->child_count, child);
    return child;
}

/* Networks. */

/* Keras 3 writes {args, kwargs}. Keras 2 writes the first argument, with the keywords as a fourth
 * item of each reference in it; a constant there is ["_CONSTANT_VALUE", -1, value, keywords]. */
static void add_call(const struct keras_model *model, struct network *network, struct layer *layer,
                     json_t *node) {
    struct call call = {layer, json_object_get(node, "args"), json_object_get(node, "kwargs"),
                        qrt_keras_numbered(model->region, layer->name, '#', layer->call_count++),
                        1};
    if (!call.arguments) {
        struct references references = qrt_keras_references(model->region, node);
        bool flat = json_is_string(json_array_get(node, 0));
        call.keywords =
            json_array_get(flat || !references.count ? node : references.items[0].json, 3);
        json_t *first = flat && !is_reference(node) ? json_array_get(node, 2) : node;
        call.arguments = qrt_keras_keep(model, json_pack("[O?]", first));
    }
    struct call *kept = qrt_duplicate(model->region, &call, sizeof call);
    APPEND(model->region, network->calls, network->call_count, kept);
    qrt_name_map_set(network->calls_by_name, call.name, kept);
}

static bool enrol(const struct keras_model *model, struct network *network, struct layer *layer) {
    if (qrt_name_map_get(network->layers, layer->name))
        return damaged(model, layer);
    qrt_name_map_set(network->layers, layer->name, layer);
    return true;
}

static bool is_input(const struct layer *layer) {
    return strcmp(layer->class_name, "InputLayer") == 0;
}

/* Whether a model's own construction counts as its first call, so that the others count from 1. */
static bool counts_itself(const struct keras_model *model, const struct layer *layer) {
    if (!layer->network || strcmp(layer->class_name, "Sequential") != 0)
        return layer->network;
    return model->version == 2 && qrt_keras_input_shape(layer->children[0]);
}

static void count_from_zero(const struct keras_model *model, const struct network *network,
                            json_t *json) {
    struct references references = qrt_keras_references(model->region, json);
    for (size_t i = 0; i < references.count; i++) {
        const json_t *reference = references.items[i].json;
        const struct layer *layer =
            qrt_name_map_get(network->layers, json_string_value(json_array_get(reference, 0)));
        json_t *index = json_array_get(reference, 1);
        if (layer && counts_itself(model, layer) && json_integer_value(index) > 0)
            json_integer_set(index, json_integer_value(index) - 1);
    }
}

static bool link_functional(const struct keras_model *model, const struct layer *parent) {
    struct network *network = parent->network;
    network->inputs = json_object_get(parent->config, "input_layers");
    network->outputs = json_object_get(parent->config, "output_layers");
    for (size_t i = 0; i < parent->child_count; i++) {
        struct layer *layer = parent->children[i];
        const json_t *nodes = json_object_get(layer->entry, "inbound_nodes");
        if (!enrol(model, network, layer))
            return false;
        for (size_t j = 0; j < json_array_size(nodes); j++)
            add_call(model, network, layer, json_array_get(nodes, j));
    }
    /* Keras 3 counts so only among the outputs. */
    count_from_zero(model, network, network->outputs);
    for (size_t i = 0; model->version == 2 && i < network->call_count; i++) {
        count_from_zero(model, network, network->calls[i]->arguments);
        count_from_zero(model, network, network->calls[i]->keywords);
    }
    return true;
}

static json_t *reference_to(const struct keras_model *model, const struct layer *layer) {
    return qrt_keras_keep(model, json_pack("[sii]", layer->name, 0, 0));
}

/* For a Sequential model that lists none. */
static struct layer *imply_input(const struct keras_model *model, const struct layer *parent) {
    const struct layer *first = parent->children[0];
    json_t *shape = qrt_keras_input_shape(first);
    json_t *entry = json_pack("{ss s{ss+ sO?}}", "class_name", "InputLayer", "config", "name",
                              first->name, "_input", "batch_shape",
                              shape ? shape : json_object_get(parent->config, "build_input_shape"));
    return qrt_keras_read_layer(model, qrt_keras_keep(model, entry));
}

static bool link_sequential(const struct keras_model *model, const struct layer *parent) {
    struct network *network = parent->network;
    bool listed = is_input(parent->children[0]);
    struct layer *previous = listed ? parent->children[0] : imply_input(model, parent);
    if (!previous || !enrol(model, network, previous))
        return false;
    network->inputs = reference_to(model, previous);
    for (size_t i = listed; i < parent->child_count; i++) {
        if (!enrol(model, network, parent->children[i]))
            return false;
        add_call(model, network, parent->children[i], reference_to(model, previous));
        previous = parent->children[i];
    }
    network->outputs = reference_to(model, previous);
    return true;
}

static bool read_network(const struct keras_model *model, struct layer *layer) {
    const json_t *entries = /* Before Keras 2.2 a Sequential model's config was this list. */
        json_is_array(layer->config) ? layer->config : json_object_get(layer->config, "layers");
    if (json_array_size(entries) == 0)
        return damaged(model, layer);
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (!add_child(model, layer, json_array_get(entries, i)))
            return false;
    layer->network = NEW(model->region, struct network, 1);
    layer->network->layers = qrt_name_map_create(model->region);
    layer->network->calls_by_name = qrt_name_map_create(model->region);
    return strcmp(layer->class_name, "Sequential") == 0 ? link_sequential(model, layer)
                                                        : link_functional(model, layer);
}

/* Wrappers. */

static bool read_both_directions(const struct keras_model *model, struct layer *layer) {
    json_t *forward = json_object_get(layer->config, "layer");
    json_t *backward = json_object_get(layer->config, "backward_layer");
    if (!json_is_object(backward)) {
        backward = qrt_keras_keep(model, json_deep_copy(forward));
        json_object_del(backward, "shared_object_id");
        json_t *config = json_object_get(backward, "config");
        json_object_set_new(config, "go_backwards",
                            json_boolean(!json_is_true(json_object_get(config, "go_backwards"))));
    }
    return add_child(model, layer, forward) && add_child(model, layer, backward);
}

/* RNN(LSTMCell(...)) is read as LSTM(...), and stored as one is. */
static void absorb_cell(const struct keras_model *model, struct layer *layer) {
    const json_t *cell = json_object_get(layer->config, "cell");
    const char *name = qrt_json_member_text(cell, "class_name"), *suffix = strstr(name, "Cell");
    const struct layer_kind *kind =
        suffix ? qrt_keras_layer_kind(qrt_format(model->region, "%.*s", (int)(suffix - name), name))
               : NULL;
    if (!kind || strcmp(suffix, "Cell") != 0)
        return;
    layer->kind = kind;
    json_object_update_missing(layer->config, json_object_get(cell, "config"));
    json_object_del(layer->config, "cell");
}

/* Any layer. */

/* Such a class may well have the name of one of Keras's. */
static bool is_custom(const json_t *entry) {
    const json_t *module = json_object_get(entry, "module");
    const char *path = qrt_json_member_text(entry, "module");
    bool own = strcmp(path, "keras") == 0 || strncmp(path, "keras.", strlen("keras.")) == 0 ||
               strncmp(path, "tf_keras.", strlen("tf_keras.")) == 0;
    return module && !own;
}

/* Keras 3's operations share class names with layers, but cannot be trained. Keras 2 wraps
 * TensorFlow's functions in a layer. */
static const struct layer_kind *find_kind(struct layer *layer) {
    const char *function = qrt_json_member_text(layer->config, "function");
    if (*function && strstr(layer->class_name, "OpLambda")) {
        layer->class_name = function;
        return qrt_keras_operation_kind(strchr(function, '.') ? strrchr(function, '.') + 1
                                                              : function);
    }
    const struct layer_kind *kind = qrt_keras_layer_kind(layer->class_name);
    if (json_object_get(layer->config, "trainable") || (kind && kind->nesting) || is_input(layer))
        return kind;
    return qrt_keras_operation_kind(layer->class_name);
}

struct layer *qrt_keras_read_layer(const struct keras_model *model, json_t *entry) {
    struct layer *layer = NEW(model->region, struct layer, 1);
    *layer = (struct layer){.name = qrt_json_member_text(entry, "name"),
                            .class_name = qrt_json_member_text(entry, "class_name"),
                            .entry = entry,
                            .config = json_object_get(entry, "config")};
    if (!*layer->name)
        layer->name = qrt_json_member_text(layer->config, "name");
    bool custom = is_custom(entry);
    if (!custom && strcmp(layer->class_name, "RNN") == 0)
        absorb_cell(model, layer);
    else if (!custom)
        layer->kind = find_kind(layer);
    bool read = (*layer->class_name && layer->config) || damaged(model, layer);
    enum nesting nesting = read && layer->kind ? layer->kind->nesting : NESTS_NOTHING;
    if (nesting == NESTS_NETWORK)
        read = read_network(model, layer);
    else if (nesting == NESTS_BOTH_DIRECTIONS)
        read = read_both_directions(model, layer);
    else if (nesting == NESTS_LAYER)
        read = add_child(model, layer, json_object_get(layer->config, "layer"));
    return read ? layer : NULL;
}

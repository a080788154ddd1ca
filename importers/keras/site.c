#include "importers/keras/site.h"

#include <fnmatch.h>
#include <string.h>

enum { MAX_SETTING = 1 << 24 }; /* Keeps products of sizes far from overflow. */

const struct layer_kind *qrt_keras_layer_kind(const char *class_name) {
#define X(group) qrt_keras_##group##_layers,
    static const struct layer_kind *const groups[] = {KERAS_LAYER_GROUPS(X)};
#undef X
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct layer_kind *row = groups[i]; row->class_name; row++)
            if (fnmatch(row->class_name, class_name, 0) == 0)
                return row;
    return NULL;
}

static bool is_harmless(const char *key) {
    static const char *const patterns[] = {"name",          "trainable",         "dtype",
                                           "function",      "training",          "*mask",
                                           "seed",          "*dropout",          "*_initializer",
                                           "*_regularizer", "*_constraint",      "*momentum",
                                           "synchronized",  "batch_input_shape", "input_length",
                                           "unroll",        "implementation",    "unit_forget_bias",
                                           "lora_*",        "autocast",          "fused"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], key, 0) == 0)
            return true;
    return false;
}

static bool check_settings(struct site *site, bool translated) {
    json_t *const sources[] = {site->layer->config, site->keywords};
    const char *key = NULL;
    json_t *setting = NULL;
    for (size_t i = 0; translated && i < COUNT_OF(sources); i++)
        json_object_foreach(sources[i], key, setting) {
            if (!(site->layer->kind->flags & ANY_SETTINGS) && qrt_json_is_set(setting) &&
                !qrt_name_map_get(site->understood, key) && !is_harmless(key))
                site->rejected = key;
        }
    if (!site->rejected)
        return translated;
    char text[80] = "null";
    size_t size =
        json_dumpb(qrt_keras_setting(site, site->rejected), text, sizeof text - 1, JSON_ENCODE_ANY);
    if (size > 0)
        text[size < sizeof text ? size : 0] = '\0';
    return FAIL(site, "its setting '%s'%s%s is not supported", site->rejected, *text ? " = " : "",
                text);
}

static bool take_inputs(struct site *site) {
    const struct layer_kind *kind = site->layer->kind;
    if (kind->variables && !site->layer->weights)
        return FAIL(site,
                    "the file's weights for it are missing, or are not those of a float layer "
                    "with its settings; save the model again, unquantized");
    for (const struct variable *variable = kind->variables; variable && variable->name; variable++)
        if (variable->condition)
            qrt_keras_setting(site, variable->condition);
    if (site->inputs.count == 0)
        return kind->flags & OPERATION || FAIL(site, "it has no input");
    site->x = site->inputs.items[0].value;
    if (!(kind->flags & (ANY_TYPE | OPERATION)))
        site->x = qrt_build_cast(site->graph, qrt_keras_part(site, "real"), site->x, QRT_F32);
    /* Earlier releases of Keras 3 write down each call's mask, or else null. */
    json_t *named = json_object_get(site->keywords, "mask");
    struct masked_list given = qrt_keras_tensors(site, named);
    if (given.count > 0)
        site->mask = given.items[0].value;
    else if (!named || site->model->version == 2)
        site->mask = site->inputs.items[0].mask;
    return site->x;
}

bool qrt_keras_apply(struct site *site) {
    const struct layer_kind *kind = site->layer->kind;
    site->variant = kind->variant;
    site->understood = qrt_name_map_create(site->graph->region);
    qrt_keras_add_output(site, NULL, NULL);
    struct value *first = take_inputs(site) ? kind->translate(site) : NULL;
    site->outputs.items[0].value = first;
    if (kind->flags & KEEPS_MASK)
        site->outputs.items[0].mask = site->mask;
    bool translated = true;
    for (size_t i = 0; i < site->outputs.count; i++)
        translated = translated && site->outputs.items[i].value;
    return check_settings(site, translated) ||
           (!kind->nesting && qrt_with_context(site->graph->error, "%s layer '%s'",
                                               site->layer->class_name, site->name));
}

bool qrt_keras_apply_inner(const struct site *site, const struct layer *layer,
                           struct masked_list inputs, struct masked_list *outputs) {
    struct site inner = {site->model, site->graph, layer, qrt_keras_part(site, layer->name),
                         .inputs = inputs};
    bool applied = qrt_keras_apply(&inner);
    *outputs = inner.outputs;
    return applied;
}

bool qrt_keras_always_trains(const struct site *site) {
    return site->model->version == 2 && json_is_true(json_object_get(site->keywords, "training"));
}

const char *qrt_keras_part(const struct site *site, const char *part) {
    return qrt_part_name(site->graph, site->name, part);
}

void qrt_keras_add_output(struct site *site, struct value *value, struct value *mask) {
    APPEND(site->graph->region, site->outputs.items, site->outputs.count,
           (struct masked){value, mask});
}

/* Settings. */

json_t *qrt_keras_setting(struct site *site, const char *key) {
    qrt_name_map_set(site->understood, key, site);
    json_t *setting = json_object_get(site->keywords, key);
    setting = setting ? setting : json_object_get(site->layer->config, key);
    return json_is_null(setting) ? NULL : setting;
}

bool qrt_keras_flag(struct site *site, const char *key) {
    return qrt_json_is_set(qrt_keras_setting(site, key));
}

float qrt_keras_real(struct site *site, const char *key, float fallback) {
    const json_t *setting = qrt_keras_setting(site, key);
    if (setting && !json_is_number(setting))
        site->rejected = key;
    return json_is_number(setting) ? (float)json_number_value(setting) : fallback;
}

/* A null in a list is an open size, -1. */
static bool add_integers(struct region *region, const json_t *json, int64_t **items,
                         int64_t *count) {
    for (size_t i = 0; i < json_array_size(json); i++)
        if (!add_integers(region, json_array_get(json, i), items, count))
            return false;
    json_int_t number = json_is_null(json) ? -1 : json_integer_value(json);
    if (json_is_integer(json) || json_is_null(json))
        APPEND(region, *items, *count, number);
    else if (!json_is_array(json))
        return false;
    return number >= -MAX_SETTING && number <= MAX_SETTING;
}

struct integers qrt_keras_integers(struct site *site, const char *key) {
    const json_t *setting = qrt_keras_setting(site, key);
    int64_t *items = NULL, count = 0;
    if (!setting || add_integers(site->graph->region, setting, &items, &count))
        return (struct integers){count, items};
    site->rejected = key;
    return (struct integers){0};
}

int64_t qrt_keras_integer(struct site *site, const char *key, int64_t fallback) {
    struct integers list = qrt_keras_integers(site, key);
    if (list.count > 1)
        site->rejected = key;
    return list.count == 1 ? list.items[0] : fallback;
}

void qrt_keras_pair(struct site *site, const char *key, int64_t fallback, int64_t pair[2]) {
    struct integers list = qrt_keras_integers(site, key);
    pair[0] = pair[1] = fallback;
    for (int axis = 0; list.count > 0 && axis < site->variant; axis++) {
        int64_t number = list.items[min_i64(axis, list.count - 1)];
        if (number < fallback || list.count > site->variant)
            site->rejected = key;
        else
            pair[2 - site->variant + axis] = number;
    }
}

int qrt_keras_choice(struct site *site, const char *key, const char *const *choices) {
    const json_t *setting = qrt_keras_setting(site, key);
    for (int i = 0; json_is_string(setting) && choices[i]; i++)
        if (strcmp(choices[i], json_string_value(setting)) == 0)
            return i;
    if (setting)
        site->rejected = key;
    return 0;
}

void qrt_keras_expect(struct site *site, const char *key, const struct value *weights, int axis) {
    int64_t size = qrt_value_dim(site->graph, weights, axis);
    if (qrt_keras_integer(site, key, size) != size)
        site->rejected = key;
}

bool qrt_keras_axes(struct site *site, const char *key, int rank, bool axes[QRT_MAX_RANK]) {
    bool all = !qrt_keras_setting(site, key);
    for (int axis = 0; axis < QRT_MAX_RANK; axis++)
        axes[axis] = all && axis < rank;
    return qrt_mark_axes(site->graph, qrt_keras_integers(site, key), rank, axes);
}

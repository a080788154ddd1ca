/* Which array is which layer's. Neither form of file says so by the layer's name.
 *
 * A .keras file has paths by class and counter: layers/functional/layers/dense_2/vars/0. An .h5
 * file has a list for each top-level layer: all its trainable weights, and then all the others.
 * A layer whose weights do not add up gets none, and is refused if the outputs need it. */
#include "importers/keras/site.h"

#include <ctype.h>
#include <string.h>

struct search {
    const struct keras_model *model;
    struct region *region;
    struct name_map *items;  /* By path. */
    struct name_map *shared; /* The first of the layers that have one identity. */
};

/* Whether the layer has this one of its kind's variables. */
static bool has_variable(const struct layer *layer, const struct variable *variable) {
    if (!variable->condition)
        return true;
    bool negated = variable->condition[0] == '!';
    const json_t *setting = json_object_get(layer->config, variable->condition + negated);
    return negated ? !setting || json_is_null(setting) : !json_is_false(setting);
}

static size_t variable_count(const struct layer *layer) {
    size_t count = 0;
    while (layer->kind && layer->kind->variables && layer->kind->variables[count].name)
        count++;
    return count;
}

/* A layer that several models share is described in each, and stored once. */
static bool takes_twin(const struct search *search, struct layer *layer) {
    const json_t *id = json_object_get(layer->entry, "shared_object_id");
    if (!json_is_integer(id) || layer->child_count > 0)
        return false;
    const char *key = qrt_format(search->region, "%lld", (long long)json_integer_value(id));
    const struct layer *twin = qrt_name_map_get(search->shared, key);
    if (!twin || twin->kind != layer->kind) {
        qrt_name_map_set(search->shared, key, layer);
        return false;
    }
    layer->weights = twin->weights;
    return true;
}

/* By path. */

static const char *snake_case(struct region *region, const char *name) {
    char *text = NEW(region, char, 2 * strlen(name) + 1), *end = text;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (at > (const unsigned char *)name && isupper(*at) && (islower(at[1]) || islower(at[-1])))
            *end++ = '_';
        *end++ = (char)tolower(*at);
    }
    return text;
}

/* Versions differ in the private names that they went through, and Windows in its separator. */
static const char *usual_path(struct region *region, const char *path) {
    char *rest = qrt_format(region, "%s", path);
    const char *usual = "";
    for (const char *part; (part = strsep(&rest, "/\\"));) {
        part += *part == '_';
        usual = qrt_format(region, "%s/%s", usual,
                           strcmp(part, "layer_checkpoint_dependencies") == 0 ? "layers" : part);
    }
    return usual;
}

static const struct store_item *numbered(const struct search *search, const char *path,
                                         const char *folder, int number) {
    return qrt_name_map_get(search->items,
                            qrt_format(search->region, "%s%s/vars/%d", path, folder, number));
}

static void find_own(const struct search *search, struct layer *layer, const char *path) {
    size_t count = variable_count(layer);
    struct array *weights = NEW(search->region, struct array, count);
    const char *folder = "";
    int number = 0;
    for (size_t i = 0; i < count; i++) {
        const struct variable *variable = &layer->kind->variables[i];
        if (variable->folder) {
            folder = variable->folder;
            number = 0;
        }
        if (!has_variable(layer, variable))
            continue;
        const struct store_item *item = numbered(search, path, folder, number++);
        if (!item)
            return;
        weights[i] = item->array;
    }
    layer->weights = numbered(search, path, folder, number) ? NULL : weights;
}

static void find_by_path(const struct search *search, struct layer *layer, const char *path) {
    struct region *region = search->region;
    if (layer->child_count == 0)
        find_own(search, layer, path);
    struct name_map *counters = qrt_name_map_create(region);
    for (size_t i = 0; i < layer->child_count; i++) {
        struct layer *child = layer->children[i];
        const char *name = layer->child_count == 1 ? "layer"
                           : i                     ? "backward_layer"
                                                   : "forward_layer";
        bool known = takes_twin(search, child);
        if (layer->network && !(known && search->model->version == 2)) {
            name = qrt_format(region, "layers/%s", snake_case(region, child->class_name));
            int *counter = qrt_name_map_get(counters, name);
            if (counter)
                name = qrt_format(region, "%s_%d", name, ++*counter);
            else
                qrt_name_map_set(counters, name, NEW(region, int, 1));
        }
        if (!known)
            find_by_path(search, child, qrt_format(region, "%s/%s", path, name));
    }
}

/* By order. */

struct slot {
    struct layer *layer;
    size_t variable;
    bool trainable;
};

struct slots {
    struct slot *items;
    size_t count;
};

/* Keras 3 lists a frozen model's weights in their own order, whatever its layers say. */
static void list_slots(const struct search *search, struct layer *layer, bool trainable,
                       struct slots *slots) {
    if (takes_twin(search, layer))
        return;
    trainable = trainable && !json_is_false(json_object_get(layer->config, "trainable"));
    size_t count = variable_count(layer);
    layer->weights = NEW(search->region, struct array, count);
    for (size_t i = 0; i < count; i++)
        if (has_variable(layer, &layer->kind->variables[i]))
            APPEND(search->region, slots->items, slots->count,
                   (struct slot){layer, i, trainable && !layer->kind->variables[i].statistic});
    for (size_t i = 0; i < layer->child_count; i++)
        list_slots(search, layer->children[i], trainable || search->model->version == 2, slots);
}

/* A long list is split over attributes whose names end in a number. */
static const char **list_names(const struct search *search, const char *group, size_t *count) {
    const char **names = NULL, *whole = qrt_format(search->region, "%s@weight_names", group);
    const struct store_item *item = qrt_name_map_get(search->items, whole);
    *count = item ? item->text_count : 0;
    if (item)
        return item->texts;
    for (int part = 0;
         (item = qrt_name_map_get(search->items, qrt_format(search->region, "%s%d", whole, part)));
         part++)
        for (size_t i = 0; i < item->text_count; i++)
            APPEND(search->region, names, *count, item->texts[i]);
    return names;
}

/* A statistic has a name of its own, which shows whether the order was what it seemed. */
static bool fill_slot(const struct search *search, struct slot slot, const char *group,
                      const char *name) {
    const struct variable *variable = &slot.layer->kind->variables[slot.variable];
    const struct store_item *item =
        qrt_name_map_get(search->items, qrt_format(search->region, "%s/%s", group, name));
    if (!item || (variable->statistic && !strstr(name, variable->name)))
        return false;
    slot.layer->weights[slot.variable] = item->array;
    return true;
}

static void find_by_order(struct search *search, struct layer *layer) {
    const char *group = qrt_format(search->region, "model_weights/%s", layer->name);
    struct slots slots = {0};
    search->shared = qrt_name_map_create(search->region);
    list_slots(search, layer, true, &slots);
    size_t count = 0, next = 0;
    const char **names = list_names(search, group, &count);
    bool fits = count == slots.count;
    for (int trainable = 1; trainable >= 0; trainable--)
        for (size_t i = 0; fits && i < slots.count; i++)
            if (slots.items[i].trainable == trainable)
                fits = fill_slot(search, slots.items[i], group, names[next++]);
    for (size_t i = 0; !fits && i < slots.count; i++)
        slots.items[i].layer->weights = NULL;
}

void qrt_keras_find_weights(const struct keras_model *model) {
    struct region *region = model->region;
    struct search search = {model, region, qrt_name_map_create(region),
                            qrt_name_map_create(region)};
    for (size_t i = 0; i < model->store.count; i++) {
        struct store_item *item = &model->store.items[i];
        qrt_name_map_set(search.items, model->legacy ? item->path : usual_path(region, item->path),
                         item);
    }
    if (!model->legacy)
        find_by_path(&search, model->root, "");
    for (size_t i = 0; model->legacy && i < model->root->child_count; i++)
        find_by_order(&search, model->root->children[i]);
}

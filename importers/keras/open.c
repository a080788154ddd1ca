/* From a file to its description, as JSON in one dialect, and its arrays. */
#include "importers/common/archive.h"
#include "importers/keras/keras.h"
#include "importers/keras/model.h"

#include <stdlib.h>
#include <string.h>

#define MAGIC(text) text, sizeof(text) - 1

enum { ZIP_FIRST_NAME = 30, ZIP_DIRECTORY_BYTES = 1024 };

static bool is_zip(struct bytes file) {
    return qrt_has_magic(file, 0, MAGIC("PK\x03\x04"));
}

/* A zip file's first member tells even if it is cut short, and its end if it was packed again. */
bool qrt_is_keras(struct bytes file) {
    size_t tail = file.size < ZIP_DIRECTORY_BYTES ? file.size : ZIP_DIRECTORY_BYTES;
    if (is_zip(file))
        return qrt_has_magic(file, ZIP_FIRST_NAME, MAGIC("metadata.json")) ||
               memmem(file.data + file.size - tail, tail, MAGIC("model.weights.h5"));
    return qrt_has_magic(file, 0, MAGIC(HDF5_MAGIC)) ||
           qrt_has_magic(file, 0, MAGIC("{\"keras_version\""));
}

static void release_json(void *json) {
    json_decref(json);
}

json_t *qrt_keras_keep(const struct keras_model *model, json_t *json) {
    qrt_region_defer(model->region, release_json, json);
    return json;
}

/* Python writes Infinity, which JSON lacks. The stand-in is infinite as a float. */
static void replace_infinities(char *text) {
    static const char infinity[] = "Infinity", large[] = "1.00e300";
    for (bool quoted = false; *text; text++) {
        if (*text == '\\' && text[1])
            text++;
        else if (*text == '"')
            quoted = !quoted;
        else if (!quoted && strncmp(text, MAGIC(infinity)) == 0)
            memcpy(text, MAGIC(large));
    }
}

/* What one of the wrappers around tuples, tensors and slices stands for, or NULL. */
static json_t *unwrap(const json_t *json) {
    static const struct {
        const char *class_name, *member;
    } wrappers[] = {{"__tuple__", "value"},
                    {"__tensor__", "value"},
                    {"__numpy__", "value"},
                    {"__keras_tensor__", "keras_history"},
                    {"__slice__", NULL}};
    json_t *config = json_object_get(json, "config");
    for (size_t i = 0; config && i < COUNT_OF(wrappers); i++)
        if (strcmp(qrt_json_member_text(json, "class_name"), wrappers[i].class_name) == 0)
            return wrappers[i].member && json_is_object(config)
                       ? json_object_get(config, wrappers[i].member)
                       : config;
    return json_object_get(json, "class_name") ? json_object_get(json, "items") : NULL;
}

static void unwrap_all(json_t *json) {
    size_t index = 0;
    const char *key = NULL;
    json_t *item = NULL;
    json_array_foreach(json, index, item) {
        unwrap_all(item);
        if (unwrap(item))
            json_array_set(json, index, unwrap(item));
    }
    json_object_foreach(json, key, item) {
        unwrap_all(item);
        if (unwrap(item))
            json_object_set(json, key, unwrap(item));
    }
}

static json_t *parse(const struct keras_model *model, const void *bytes, size_t size) {
    char *text = memcpy(NEW(model->region, char, size + 1), bytes, size);
    replace_infinities(text);
    json_error_t fault;
    json_t *json = qrt_keras_keep(model, json_loadb(text, size, JSON_ALLOW_NUL, &fault));
    if (!json)
        qrt_error_set(model->error, QRT_FAILED,
                      "its description is damaged at byte %d; download or save it again",
                      fault.position);
    unwrap_all(json);
    return json;
}

static const char *root_attribute(const struct store *store, const char *path) {
    for (size_t i = 0; i < store->count; i++)
        if (store->items[i].text_count == 1 && strcmp(store->items[i].path, path) == 0)
            return store->items[i].texts[0];
    return NULL;
}

static bool set_version(struct keras_model *model, const char *text) {
    if (!text || (*text != '2' && *text != '3') || text[1] != '.')
        return qrt_fail(model->error,
                        "it should be from Keras 2 or 3, but its version is '%s'; save it again",
                        text ? text : "");
    model->version = *text - '0';
    model->minor_version = strtol(text + 2, NULL, 10);
    return true;
}

static bool open_legacy(struct keras_model *model, struct bytes file) {
    model->legacy = true;
    if (!qrt_store_read(model->region, file, &model->store, model->error))
        return false;
    const char *text = root_attribute(&model->store, "@model_config");
    if (!text)
        return qrt_fail(model->error,
                        "it holds arrays but no model; if they are Keras weights, build the model, "
                        "load them, and call model.save('model.keras')");
    model->json = parse(model, text, strlen(text));
    return model->json && set_version(model, root_attribute(&model->store, "@keras_version"));
}

/* From the archive, or without one from beside the model's path. */
static bool read_member(const struct keras_model *model, struct zip *zip, const char *name,
                        struct bytes *bytes) {
    if (!zip)
        return qrt_file_map(model->region,
                            qrt_path_beside(model->region, model->request->path, name), bytes,
                            model->error);
    return qrt_archive_read(model->region, zip, name, bytes, model->error) ||
           qrt_with_context(model->error, "its member '%s'", name);
}

bool qrt_keras_open(struct keras_model *model, struct bytes file) {
    if (qrt_has_magic(file, 0, MAGIC(HDF5_MAGIC)))
        return open_legacy(model, file);
    struct zip *zip = is_zip(file) ? qrt_archive_open(model->region, file) : NULL;
    if (is_zip(file) && !zip)
        return qrt_fail(model->error, "it is truncated or damaged; download or save it again");
    struct bytes metadata, config, weights;
    if (!read_member(model, zip, "metadata.json", &metadata) ||
        !read_member(model, zip, "config.json", &config) ||
        !read_member(model, zip, "model.weights.h5", &weights))
        return false;
    const json_t *facts = parse(model, metadata.data, metadata.size);
    model->json = facts ? parse(model, config.data, config.size) : NULL;
    return model->json && set_version(model, qrt_json_member_text(facts, "keras_version")) &&
           qrt_store_read(model->region, weights, &model->store, model->error);
}

/* A Keras model as its file describes it: a tree of layers, with their weights. */
#ifndef QRT_IMPORTERS_KERAS_MODEL_H
#define QRT_IMPORTERS_KERAS_MODEL_H

#include "calib/graph/name_map.h"
#include "importers/keras/store.h"
#include "importers/model.h"

#include <jansson.h>

/* One use of a layer in a network. A tensor among its arguments is a reference:
 * [layer's name, which of its calls, which of that call's outputs]. */
struct call {
    struct layer *layer;
    json_t *arguments, *keywords;
    const char *name;    /* Its layer's, with "#1" for the second call. */
    size_t output_count; /* Up to the last that is used. */
};

/* Sequential models are given this form too. */
struct network {
    struct name_map *layers, *calls_by_name;
    struct call **calls; /* In the file's order. Input layers have none. */
    size_t call_count;
    json_t *inputs, *outputs; /* References, in lists or dictionaries. */
};

struct layer {
    const char *name, *class_name;
    json_t *entry, *config;
    const struct layer_kind *kind; /* NULL if it is not supported. */
    struct array *weights;         /* For each of its kind's variables; empty if absent. */

    struct layer **children; /* A network's layers, or what a wrapper wraps. */
    size_t child_count;
    struct network *network; /* NULL for other layers. */
    size_t call_count;       /* In the network that holds it. */
};

struct keras_model {
    struct region *region;
    const struct import_request *request;
    qrt_error *error;
    int version;
    long minor_version;
    bool legacy; /* An .h5 file, which lists weights by layer name. */
    json_t *json;
    struct store store;
    struct layer *root;
};

/* These fill it in, in this order. */
bool qrt_keras_open(struct keras_model *model, struct bytes file);
struct layer *qrt_keras_read_layer(const struct keras_model *model, json_t *entry);
void qrt_keras_find_weights(const struct keras_model *model);

/* Ties a new reference, which is NULL only if memory ran out, to the model's region. */
json_t *qrt_keras_keep(const struct keras_model *model, json_t *json);

/* "" for what is no string. */
const char *qrt_json_member_text(const json_t *object, const char *key);

/* Neither absent, null, false nor 0. */
bool qrt_json_is_set(const json_t *json);

struct reference {
    const json_t *json;
    const char *call;
    size_t output;
    const char *name; /* The call's, with ":1" for its second output. */
    const char *key;  /* Under which a dictionary holds it, or NULL. */
};

/* `name` itself for 0. */
const char *qrt_keras_numbered(struct region *region, const char *name, char mark, size_t number);

struct references {
    struct reference *items;
    size_t count;
};

/* All that lie in `json`, in order; a dictionary's by their keys. */
struct references qrt_keras_references(struct region *region, json_t *json);

/* A layer's shape for new inputs, if it has one. */
json_t *qrt_keras_input_shape(const struct layer *layer);

#endif

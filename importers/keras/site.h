/* Translating one call of a layer into graph ops. Each layers_*.c file has a table of kinds. */
#ifndef QRT_IMPORTERS_KERAS_SITE_H
#define QRT_IMPORTERS_KERAS_SITE_H

#include "calib/ops/indexing.h"
#include "calib/ops/layers.h"
#include "importers/common/names.h"
#include "importers/common/schedule.h"
#include "importers/keras/model.h"

#define EXPORT_ADVICE                                                                              \
    "load the model in Python, call model.export('folder') or in Keras 2 "                         \
    "tf.saved_model.save(model, 'folder'), and compile that SavedModel"

/* A tensor, and the mask that Keras passes along with it: bool, without the last axis, or NULL. */
struct masked {
    struct value *value, *mask;
};

struct masked_list {
    struct masked *items;
    size_t count;
};

struct site {
    const struct keras_model *model;
    struct graph *graph;
    const struct layer *layer;
    const char *name;
    struct name_map *scope; /* The struct masked of its network's tensors so far, or NULL. */
    json_t *arguments, *keywords;
    struct masked_list inputs; /* The tensors of the first argument. */

    /* Filled in by qrt_keras_apply. */
    int variant;
    struct value *x;            /* The first input; as f32 unless the kind takes any type. */
    struct value *mask;         /* Its mask. */
    struct masked_list outputs; /* The first is what the translator returns. */
    struct name_map *understood;
    const char *rejected; /* A setting whose type or value is not supported. */
};

/* One of a layer's weights. A list of them is in Keras's order, and ends with an empty row. */
struct variable {
    const char *name;
    const char *condition; /* A setting that must not be false; or after a '!', must be null. */
    const char *folder;    /* Of the inner layer that holds this one and those after it. */
    bool statistic;        /* It is never trainable. */
};

enum nesting { NESTS_NOTHING, NESTS_NETWORK, NESTS_LAYER, NESTS_BOTH_DIRECTIONS };

enum kind_flag {
    KEEPS_MASK = 1 << 0,
    ANY_TYPE = 1 << 1,
    ANY_SETTINGS = 1 << 2, /* None has a bearing on inference. */
    OPERATION = 1 << 3,    /* Its first argument may be a constant, and `x` then is NULL. */
};

struct layer_kind {
    const char *class_name;
    /* Returns the first output. NULL, with the graph's error set, on failure. */
    struct value *(*translate)(struct site *site);
    int variant;    /* For a function that serves several rows. */
    unsigned flags; /* A set of enum kind_flag. */
    const struct variable *variables;
    enum nesting nesting;
};

/* Each table ends with an empty row. Class names are shell patterns. */
#define KERAS_LAYER_GROUPS(X)                                                                      \
    X(activation) X(attention) X(core) X(merge) X(norm) X(sequence) X(shape) X(window)

#define X(group) extern const struct layer_kind qrt_keras_##group##_layers[];
KERAS_LAYER_GROUPS(X)
#undef X

/* NULL for what is not supported. */
const struct layer_kind *qrt_keras_layer_kind(const char *class_name);
const struct layer_kind *qrt_keras_operation_kind(const char *name);

/* Runs a layer's translator, given the site's first eight members. Fails if the layer has a setting
 * that the translator did not ask for, unless that is switched off or serves training alone. */
bool qrt_keras_apply(struct site *site);

/* For wrappers: another layer on these inputs. Its name follows the site's. */
bool qrt_keras_apply_inner(const struct site *site, const struct layer *layer,
                           struct masked_list inputs, struct masked_list *outputs);

/* For translators: `return REFUSE(site, ...)`, or FAIL where the result is a bool. */
#define REFUSE(site, ...) REFUSE_BUILD((site)->graph, __VA_ARGS__)
#define FAIL(site, ...) qrt_fail((site)->graph->error, __VA_ARGS__)

/* Whether the call says training=True, which Keras 2 obeys even when it predicts. */
bool qrt_keras_always_trains(const struct site *site);

const char *qrt_keras_part(const struct site *site, const char *part);
void qrt_keras_add_output(struct site *site, struct value *value, struct value *mask);

/* Settings, from the layer's config or the call's keywords. One that is absent, null or rejected
 * reads as the default. */

json_t *qrt_keras_setting(struct site *site, const char *key);
bool qrt_keras_flag(struct site *site, const char *key);
float qrt_keras_real(struct site *site, const char *key, float fallback);
int64_t qrt_keras_integer(struct site *site, const char *key, int64_t fallback);

/* One integer reads as a list of one, and nested lists as flat. */
struct integers qrt_keras_integers(struct site *site, const char *key);

/* Height and width, each at least `fallback`. With one spatial axis that is the height. */
void qrt_keras_pair(struct site *site, const char *key, int64_t fallback, int64_t pair[2]);

/* An index into `choices`, which ends with NULL and starts with the default. */
int qrt_keras_choice(struct site *site, const char *key, const char *const *choices);

/* Rejects a setting that is not the size of this axis of the weights. */
void qrt_keras_expect(struct site *site, const char *key, const struct value *weights, int axis);

/* The set of axes that a setting names; all of them if it is absent. */
bool qrt_keras_axes(struct site *site, const char *key, int rank, bool axes[QRT_MAX_RANK]);

/* Values. */

/* NULL, and no error, for one that this layer does without. */
struct value *qrt_keras_weight(const struct site *site, const char *name);

/* The tensors that an argument or a setting refers to. */
struct masked_list qrt_keras_tensors(const struct site *site, json_t *json);

/* Takes their masks from those tensors, for the layers that follow too. */
void qrt_keras_unmask(const struct site *site, json_t *json);

/* A reference, or numbers in nested lists, which take `type`. */
struct value *qrt_keras_operand(const struct site *site, json_t *json, qrt_type type);

/* 0 for a name that is no type's. */
qrt_type qrt_keras_type(const json_t *name);

bool qrt_keras_expect_rank(const struct site *site, const struct value *value, int rank);
struct value *qrt_keras_unsqueeze(const struct site *site, struct value *x, int64_t axis);
struct value *qrt_keras_compute(const struct site *site, enum compute_function function,
                                struct value *left, struct value *right);

/* `x` where its mask is true, and `otherwise` elsewhere. */
struct value *qrt_keras_where(const struct site *site, struct masked x, float otherwise);

/* `x` over its length along `axes`. */
struct value *qrt_keras_to_unit(const struct site *site, struct value *x, const bool *axes);

/* x * kernel + bias, with Keras's kernel [inputs][outputs]. `bias` may be NULL. */
struct value *qrt_keras_dense(const struct site *site, const char *name, struct value *x,
                              struct value *kernel, struct value *bias);

bool qrt_keras_channels_first(struct site *site);
/* Images, with one spatial axis or two (the site's variant) and in its data_format, to the graph's
 * layout, in which the former has a height of 1; and back. */
struct value *qrt_keras_to_image(struct site *site, struct value *x);
struct value *qrt_keras_from_image(struct site *site, struct value *image);

/* Activations, by Keras's names. */

/* Applies the setting "activation". */
struct value *qrt_keras_activate(struct site *site, struct value *x);
struct value *qrt_keras_function(struct site *site, const char *function, struct value *x);
struct value *qrt_keras_translate_softmax(struct site *site); /* Variant 1 is its logarithm. */

/* For a recurrent cell. Rejects the setting if no unary function is it. */
struct unary_params qrt_keras_cell_function(struct site *site, const char *key);

/* Networks. */

/* Its nodes are struct call. */
bool qrt_keras_schedule(const struct keras_model *model, const struct network *network,
                        const struct import_request *request, struct schedule *schedule);

/* Translates the calls, and adds their outputs to the scope. `outer` has the model, the graph, a
 * scope that holds the inputs, and a name if the network is nested. */
bool qrt_keras_run(const struct site *outer, const struct schedule *schedule);

/* NULL, with an error, for a tensor that is not in the scope. */
struct masked *qrt_keras_find(const struct site *site, const char *name);

struct value *qrt_keras_translate_network(struct site *site);
struct value *qrt_keras_translate_subscript(struct site *site);

#endif

/* Translating a network's nodes into graph ops. Each ops_*.c file has a table of translators. */
#ifndef QRT_IMPORTERS_TENSORFLOW_TRANSLATE_H
#define QRT_IMPORTERS_TENSORFLOW_TRANSLATE_H

#include "importers/common/tf_layers.h"
#include "importers/tensorflow/bundle.h"
#include "importers/tensorflow/network.h"

struct tf_translation {
    const struct tf_network *network;
    struct graph *graph;
    struct bundle *bundle; /* NULL for a frozen graph. */
    struct tf_nodes done;  /* Those that have outputs, in order. */
    int depth;             /* Of bodies. */
};

/* Translates what `edge` depends on, as far as that is still to do. */
struct value *qrt_tf_value(struct tf_translation *translation, struct tf_edge edge);

/* Gives a node its one output without translating it. */
void qrt_tf_bind(struct tf_translation *translation, struct tf_node *node, struct value *value);

/* Takes the outputs from all but the first `count` nodes that are done, as a body ends. */
void qrt_tf_forget(struct tf_translation *translation, size_t count);

/* The node in hand. */
struct tf_site {
    struct tf_translation *translation;
    struct graph *graph;
    struct tf_node *node;
    const char *name;
    int variant;           /* From the translator's row. */
    struct value **inputs; /* None for a node with bodies. */
    int input_count;
    struct value **outputs;
    int output_count;
    bool *understood;     /* For each attribute. */
    const char *rejected; /* One whose value is not supported. */
};

struct tf_translator {
    const char *ops;
    /* Returns the first output. NULL, with the graph's error set, on failure. */
    struct value *(*translate)(struct tf_site *site);
    int min_inputs;
    int variant; /* For a function that serves several rows. */
};

/* Each table ends with an empty row. */
#define TF_OP_GROUPS(X)                                                                            \
    X(constant)                                                                                    \
    X(control)                                                                                     \
    X(crop)                                                                                        \
    X(detect)                                                                                      \
    X(elementwise)                                                                                 \
    X(image)                                                                                       \
    X(index)                                                                                       \
    X(layer)                                                                                       \
    X(move)                                                                                        \
    X(quantized)                                                                                   \
    X(slice)                                                                                       \
    X(window)

#define X(group) extern const struct tf_translator qrt_tf_##group##_ops[];
TF_OP_GROUPS(X)
#undef X

/* NULL for an op that is not supported. */
const struct tf_translator *qrt_tf_translator(const struct tf_node *node);

/* For translators: `return TF_REFUSE(site, ...)`, or TF_FAIL where the result is a bool. */
#define TF_REFUSE(site, ...) REFUSE_BUILD((site)->graph, __VA_ARGS__)
#define TF_FAIL(site, ...) qrt_fail((site)->graph->error, __VA_ARGS__)

/* Makes room for `count` outputs, for the translator to fill. NULL if that is no sound count. */
struct value **qrt_tf_outputs(struct tf_site *site, int64_t count);

/* Attributes. Exporters strip those that have their default, so each reader takes that. A node is
 * refused for one that its translator does not ask for, unless it only names a type. */

const tf_attribute *qrt_tf_attribute(struct tf_site *site, const char *name);
int64_t qrt_tf_integer(struct tf_site *site, const char *name, int64_t fallback);
float qrt_tf_real(struct tf_site *site, const char *name, float fallback);
bool qrt_tf_flag(struct tf_site *site, const char *name, bool fallback);
struct integers qrt_tf_integers(struct tf_site *site, const char *name);

/* 0, with the graph's error set, for a type that the graph lacks. */
qrt_type qrt_tf_type_attribute(struct tf_site *site, const char *name, enum tf_type fallback);

/* An index into the space-separated `choices`, which start with the default. */
int qrt_tf_choice(struct tf_site *site, const char *name, const char *choices);

/* Inputs. `role` is for messages. */

bool qrt_tf_input_size(struct tf_site *site, int input, const char *role, dim_id *size);
bool qrt_tf_input_axis(struct tf_site *site, int input, int rank, int *axis);
bool qrt_tf_check_rank(struct tf_site *site, const struct value *x, int rank);

/* One element of a vector, as a vector. Taken from before a Pack, so that a known one stays so. */
struct value *qrt_tf_element(struct tf_site *site, struct value *vector, int64_t index);

/* A size or a shape as a known value, if what depends on the data has a bound; else as it is. */
struct value *qrt_tf_measured(struct tf_site *site, struct value *sizes);

/* Whether `x` is a float constant, perhaps broadcast, whose elements are all `number`. */
bool qrt_tf_is_filled(const struct graph *graph, const struct value *x, float number);

/* Shorthands that name a node after the site. */

#define TF_COMPUTE(site, function, ...)                                                            \
    qrt_build_compute((site)->graph, (site)->name, COMPUTE_##function, INPUTS(__VA_ARGS__))
#define TF_WITH(site, function, x, number)                                                         \
    qrt_build_with_number((site)->graph, (site)->name, COMPUTE_##function, x, number)
#define TF_RESHAPE(site, x, ...)                                                                   \
    qrt_build_reshape((site)->graph, (site)->name, x,                                              \
                      (struct shape){(int)COUNT_OF(((dim_id[]){__VA_ARGS__})), {__VA_ARGS__}})

struct value *qrt_tf_cast(struct tf_site *site, struct value *x, qrt_type type);
struct value *qrt_tf_number(struct tf_site *site, qrt_type type, double number);
struct value *qrt_tf_span(struct tf_site *site, struct value *x, int axis, struct span span);
struct value *qrt_tf_unary(struct tf_site *site, enum unary_function function, struct value *x);

/* Between an image in the node's data_format and the graph's layout. */
struct value *qrt_tf_to_image(struct tf_site *site, struct value *x);
struct value *qrt_tf_from_image(struct tf_site *site, struct value *image);
bool qrt_tf_channels_first(struct tf_site *site);

#endif

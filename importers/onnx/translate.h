/* Translating one ONNX node into graph ops. Each ops_*.c file has a table of translators. */
#ifndef QRT_IMPORTERS_ONNX_TRANSLATE_H
#define QRT_IMPORTERS_ONNX_TRANSLATE_H

#include "calib/ops/indexing.h"
#include "calib/ops/layers.h"
#include "importers/common/channels_first.h"
#include "importers/common/names.h"
#include "importers/onnx/tensor.h"
#include "runtime/tensor.h"

/* The node in hand. */
struct site {
    const struct importer *importer;
    struct reporter *reporter; /* May be NULL. */
    struct graph *graph;
    const struct tensor_store *store;
    const onnx_node *node;
    const char *name;
    int64_t opset;
    int variant;           /* From the translator's row. */
    struct value **inputs; /* As many as the row allows, NULL where left out; or for VARIADIC, */
    int input_count;       /* as many as the node has. */
    struct value **outputs;
    bool *understood;               /* For each attribute. */
    const onnx_attribute *rejected; /* One whose type or value is not supported. */
};

enum { VARIADIC = -1 };

struct translator {
    const char *op;
    /* Returns the first output, and sets any others. NULL, with the graph's error set, on failure.
     */
    struct value *(*translate)(struct site *site);
    int min_inputs, max_inputs;
    int variant;        /* For a function that serves several rows. */
    const char *limits; /* For docs/ops.md: what it refuses. May be NULL. */
};

/* Each table ends with an empty row. */
#define ONNX_OP_GROUPS(X)                                                                          \
    X(attention)                                                                                   \
    X(constant)                                                                                    \
    X(control)                                                                                     \
    X(dense)                                                                                       \
    X(elementwise)                                                                                 \
    X(index)                                                                                       \
    X(move)                                                                                        \
    X(quantized)                                                                                   \
    X(recurrent)                                                                                   \
    X(norm)                                                                                        \
    X(reduce)                                                                                      \
    X(resize)                                                                                      \
    X(sample)                                                                                      \
    X(shape)                                                                                       \
    X(window)

#define X(group) extern const struct translator qrt_onnx_##group##_ops[];
ONNX_OP_GROUPS(X)
#undef X

/* NULL for an op that is not supported. */
const struct translator *qrt_onnx_translator(const onnx_node *node);

bool qrt_onnx_is_standard_domain(const char *domain);

/* Its own name, or else its first output's. */
const char *qrt_onnx_node_name(const onnx_node *node);

/* Runs the translator, given the site's graph, store, node, opset and inputs. Fails if the node
 * has an attribute that the translator did not ask for. */
bool qrt_onnx_translate(struct site *site, const struct translator *translator);

/* Adds a subgraph's nodes, given a value for each of its inputs, and fills in its outputs. */
bool qrt_onnx_import_body(const struct site *site, const onnx_graph *body,
                          struct value *const *inputs, struct value **outputs);

/* Whether the node only moves quantized integers about; and running it on their real numbers, so
 * that they need not exist. */
bool qrt_onnx_moves_bytes(const struct site *site);
bool qrt_onnx_move_bytes(struct site *site, const struct translator *translator);

/* For translators: `return REFUSE(site, ...)`, or FAIL where the result is a bool. */
#define REFUSE(site, ...) REFUSE_BUILD((site)->graph, __VA_ARGS__)
#define FAIL(site, ...) qrt_fail((site)->graph->error, __VA_ARGS__)

/* Attributes. One that is absent, or of the wrong type, reads as the default. */

const onnx_attribute *qrt_onnx_attribute(struct site *site, const char *name,
                                         enum onnx_attribute_type type);
int64_t qrt_onnx_integer(struct site *site, const char *name, int64_t fallback);
float qrt_onnx_real(struct site *site, const char *name, float fallback);
struct integers qrt_onnx_integers(struct site *site, const char *name);

/* An index into `choices`, which ends with NULL and starts with the default. */
int qrt_onnx_choice(struct site *site, const char *name, const char *const *choices);

/* Accepts only this value of an integer attribute. */
void qrt_onnx_require(struct site *site, const char *name, int64_t value);

/* Accepts an attribute that has no bearing on inference. */
void qrt_onnx_ignore(struct site *site, const char *name);

/* Inputs. `role` is for messages. One that is absent reads as the default, or as no items. */

bool qrt_onnx_check_constant(struct site *site, int input, const char *role);
bool qrt_onnx_input_reals(struct site *site, int input, const char *role, int64_t count,
                          const float **reals);
bool qrt_onnx_input_integers(struct site *site, int input, const char *role, struct integers *list);

/* A list that was an attribute before opset `since`, and is an input from then on. */
struct moved_list {
    const char *name;
    int input;
    int64_t since;
};
bool qrt_onnx_moved_integers(struct site *site, struct moved_list place, struct integers *list);

/* The same, for integers that may depend on sizes. */
bool qrt_onnx_dims(struct site *site, struct moved_list place, struct dim_list *list);

/* An input that is one such integer. */
bool qrt_onnx_input_dim(struct site *site, int input, const char *role, dim_id *dim);

int64_t qrt_onnx_elements(const struct site *site, const struct value *constant);

/* The attribute "axis", of the first input. */
bool qrt_onnx_input_axis(struct site *site, int64_t fallback, int *axis);

#endif

/* Translating one IR layer into graph ops. Each ops_*.c file has a table of translators. */
#ifndef QRT_IMPORTERS_OPENVINO_TRANSLATE_H
#define QRT_IMPORTERS_OPENVINO_TRANSLATE_H

#include "calib/ops/indexing.h"
#include "calib/ops/layers.h"
#include "importers/common/names.h"
#include "importers/openvino/network.h"

struct ir_model {
    struct graph *graph;
    const struct import_request *request;
    struct bytes weights; /* Mapped when the first constant is read. */
};

/* The layer in hand. */
struct site {
    struct ir_model *model;
    struct graph *graph;
    const struct layer *layer;
    const char *name;
    int variant;           /* From the translator's row. */
    struct value **inputs; /* As many as the row allows; NULL for those that are left out. */
    struct value **outputs;
    const struct element *data; /* Holds the attributes. */
    bool *understood;
    const struct xml_attribute *rejected;
};

enum { VARIADIC = -1, MAX_OUTPUTS = 3 };

struct translator {
    const char *type;
    /* Returns the first output and sets any others, of which there is room for MAX_OUTPUTS at
     * least. NULL, with the graph's error set, on failure. */
    struct value *(*translate)(struct site *site);
    int min_inputs, max_inputs;
    int variant;
};

/* Each table ends with an empty row. */
#define IR_OP_GROUPS(X)                                                                            \
    X(constant)                                                                                    \
    X(control)                                                                                     \
    X(detect)                                                                                      \
    X(elementwise)                                                                                 \
    X(index)                                                                                       \
    X(layer)                                                                                       \
    X(move)                                                                                        \
    X(prior)                                                                                       \
    X(quantized)                                                                                   \
    X(recurrent)                                                                                   \
    X(resize)                                                                                      \
    X(sample)                                                                                      \
    X(window)

#define X(group) extern const struct translator qrt_ir_##group##_ops[];
IR_OP_GROUPS(X)
#undef X

/* NULL for a layer that is not supported. */
const struct translator *qrt_ir_translator(const struct layer *layer);

/* Gives values to the outlets of the scheduled layers. Those that are fed keep theirs. */
bool qrt_ir_translate(struct ir_model *model, const struct schedule *schedule);

/* NULL, with the graph's error set, if its layer has left it without one. */
struct value *qrt_ir_value(struct graph *graph, const struct outlet *outlet);

/* For translators: `return REFUSE(site, ...)`, or FAIL where the result is a bool. */
#define REFUSE(site, ...) REFUSE_BUILD((site)->graph, __VA_ARGS__)
#define FAIL(site, ...) qrt_fail((site)->graph->error, __VA_ARGS__)

/* Attributes. One that is absent or empty reads as the default. One that is malformed does too, and
 * fails the layer afterwards, as does one that nothing has read. */

struct reals {
    int64_t count;
    const double *items;
};

const char *qrt_ir_text(struct site *site, const char *name);
struct reals qrt_ir_reals(struct site *site, const char *name);
struct integers qrt_ir_integers(struct site *site, const char *name);
float qrt_ir_real(struct site *site, const char *name, float fallback);
int64_t qrt_ir_integer(struct site *site, const char *name, int64_t fallback);
bool qrt_ir_flag(struct site *site, const char *name, bool fallback);

/* An index into `choices`, which ends with NULL and starts with the default. Case is ignored. */
int qrt_ir_choice(struct site *site, const char *name, const char *const *choices);

/* Says that the attribute's value is not supported, unless `supported`. */
void qrt_ir_require(struct site *site, const char *name, bool supported);

/* Element types, as attributes and ports spell them. 0 for one that has no counterpart. */
qrt_type qrt_ir_type_named(const char *name);
qrt_type qrt_ir_type(struct site *site, const char *name, qrt_type fallback);

/* Inputs that must be stored. `role` is for messages. */

bool qrt_ir_input_integers(struct site *site, int input, const char *role, struct integers *list);
bool qrt_ir_input_real(struct site *site, int input, const char *role, float *real);
bool qrt_ir_input_axis(struct site *site, int input, int rank, int *axis);
bool qrt_ir_input_axes(struct site *site, int input, bool axes[QRT_MAX_RANK]); /* Of input 0. */

/* One integer, which may depend on sizes. */
bool qrt_ir_input_dim(struct site *site, int input, const char *role, dim_id *dim);

/* Shorthands that name their nodes after the layer. */

struct value *qrt_ir_compute(struct site *site, enum compute_function function, struct value *left,
                             struct value *right);
struct value *qrt_ir_with_number(struct site *site, enum compute_function function, struct value *x,
                                 double number);
struct value *qrt_ir_unary(struct site *site, enum unary_function function, struct value *x);
struct value *qrt_ir_span(struct site *site, struct value *x, int axis, int64_t start,
                          int64_t size);

/* A vector with an element for each channel, shaped to broadcast along axis 1 of input 0. */
struct value *qrt_ir_per_channel(struct site *site, struct value *vector);

/* The product of stored integers and their scales, as weights that keep those; or NULL if the layer
 * is any other product. */
struct value *qrt_ir_stored_weights(struct site *site);

/* ONNX's QDQ pairs arrive as a FakeQuantize to whole numbers, which then pass through bytes. Given
 * the Convert to bytes, these are those numbers as floats; for any other layer, NULL. */
struct value *qrt_ir_counted_steps(const struct layer *convert);

#endif

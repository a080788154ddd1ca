/* Translating a TFLite subgraph into graph ops. Each ops_*.c file has a table of translators.
 *
 * They see only real numbers: a quantized tensor is dequantized where it enters, and each output is
 * rounded to its tensor's grid afterwards. So one translator serves every form of an op. */
#ifndef QRT_IMPORTERS_TFLITE_TRANSLATE_H
#define QRT_IMPORTERS_TFLITE_TRANSLATE_H

#include "importers/common/tf_layers.h"
#include "importers/model.h"
#include "importers/tflite/schema.h"

/* What a resource variable has turned out to be. */
enum variable_stage {
    VARIABLE_INITIAL,  /* A run has not touched it yet. */
    VARIABLE_CONSTANT, /* A run only reads it. */
    VARIABLE_STATE,    /* A run reads it, and then assigns it. */
    VARIABLE_SCRATCH,  /* A run assigns it first. */
};

struct variable {
    const char *name;
    struct value *value; /* As last assigned, or NULL. */
    enum variable_stage stage;
};

struct tflite_importer {
    struct graph *graph;
    const struct tflite_model *model;
    struct reporter *reporter; /* May be NULL. */
    struct name_map *variables;
    struct value ***constants;   /* By subgraph and tensor, so that each is read once. */
    struct graph_output *states; /* Outputs that follow the model's own. */
    int state_count;
    int depth;         /* Of subgraphs in subgraphs. */
    bool conditional;  /* Inside a branch or a loop. */
    bool initializing; /* Inside a CALL_ONCE. */
    int64_t allowance; /* How many more ops may be translated. */
};

/* What a tensor stands for: one of the two. */
struct tflite_binding {
    struct value *value;
    struct variable *variable;
};

/* One call of a subgraph. */
struct tflite_scope {
    struct tflite_importer *importer;
    const struct tflite_subgraph *subgraph;
    struct tflite_binding *tensors;
};

/* The op in hand. */
struct tflite_site {
    struct graph *graph;
    const struct tflite_scope *scope;
    const struct tflite_operator *op;
    const char *name;
    int variant;           /* From the translator's row. */
    struct value **inputs; /* At least as many as the row allows; NULL where left out. */
    int input_count;       /* As many as the op has. */
    struct value **outputs;
};

enum { ANY_COUNT = -1 };

struct tflite_translator {
    const char *kind;
    /* Returns the first output, and sets any others. NULL, with the graph's error set, on failure.
     */
    struct value *(*translate)(struct tflite_site *site);
    int min_inputs, max_inputs;
    int variant; /* For a function that serves several rows. */
};

/* An op that has handles among its operands, or need have no outputs, binds its own tensors. */
struct tflite_controller {
    const char *kind;
    bool (*translate)(struct tflite_site *site);
};

/* Each table ends with an empty row. */
#define TFLITE_OP_GROUPS(X) X(detection) X(elementwise) X(index) X(layer) X(move) X(recurrent)

#define X(group) extern const struct tflite_translator qrt_tflite_##group##_ops[];
TFLITE_OP_GROUPS(X)
#undef X
extern const struct tflite_controller qrt_tflite_control_ops[];

bool qrt_tflite_supports(const char *kind);

/* Its first output's name lists all the nodes that the converter fused. This is the first. */
const char *qrt_tflite_op_name(struct region *region, const struct tflite_subgraph *subgraph,
                               const struct tflite_operator *op);

/* The subgraphs that an op calls, of which some may be out of range. Returns how many. */
int qrt_tflite_callees(const struct tflite_operator *op, int64_t callees[2]);

struct tflite_scope qrt_tflite_scope(struct tflite_importer *importer,
                                     const struct tflite_subgraph *subgraph);

/* Translates the ops that are `needed`, or with NULL all of them. */
bool qrt_tflite_translate(const struct tflite_scope *scope, const bool *needed);

/* NULL, with the graph's error set, if the tensor has no value. */
struct value *qrt_tflite_value(const struct tflite_scope *scope, int64_t tensor);

/* Between a tensor's real numbers and what it stores. A tensor that is not quantized has no
 * difference between them. */
struct value *qrt_tflite_real(struct graph *graph, const struct tflite_tensor *tensor,
                              struct value *stored);
struct value *qrt_tflite_stored(struct graph *graph, const struct tflite_tensor *tensor,
                                struct value *real);

/* A plan keeps nothing between runs, so state is an input, and an output called NAME/next. */
struct value *qrt_tflite_state_input(struct tflite_importer *importer, const char *name,
                                     qrt_type type, struct shape shape);
void qrt_tflite_state_output(struct tflite_importer *importer, const char *name,
                             struct value *next);

/* For translators. */

#define TFLITE_REFUSE(site, ...) REFUSE_BUILD((site)->graph, __VA_ARGS__)

static inline const struct tflite_tensor *input_tensor(const struct tflite_site *site, int input) {
    return &site->scope->subgraph->tensors[site->op->inputs.items[input]];
}

static inline const struct tflite_tensor *output_tensor(const struct tflite_site *site) {
    return &site->scope->subgraph->tensors[site->op->outputs.items[0]];
}

/* Options go by their place in the op's table. */

static inline int64_t integer_option(const struct tflite_site *site, int field) {
    return qrt_flat_integer(site->op->options, field, sizeof(int32_t), 0);
}

/* A bool or an enum. */
static inline int byte_option(const struct tflite_site *site, int field) {
    return (int)qrt_flat_integer(site->op->options, field, 1, 0);
}

static inline const char *part_name(const struct tflite_site *site, const char *part) {
    return qrt_part_name(site->graph, site->name, part);
}

/* Applies the activation that an option names. */
struct value *qrt_tflite_activate(struct tflite_site *site, struct value *x, int field);

/* An input that is one integer, known now. */
bool qrt_tflite_input_integer(struct tflite_site *site, int input, const char *role,
                              int64_t *integer);
bool qrt_tflite_input_axis(struct tflite_site *site, int input, int rank, int *axis);

/* The type that the file gives the first output. */
struct value *qrt_tflite_as_output_type(struct tflite_site *site, struct value *x);

#endif

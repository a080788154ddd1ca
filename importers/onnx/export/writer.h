/* The ONNX writer's state, and what the writers of its ops share.
 *
 * Every op is written on real numbers, and a value that the plan rounds is followed by a
 * QuantizeLinear and a DequantizeLinear, which runtimes fuse with the ops around them. A transpose
 * writes nothing: a value may be held with its axes in any order, and is put in another only for an
 * op that needs it. So convolutions are channels-first from end to end.
 *
 * Tensors go by their names. Nothing here can fail, as each op's `obstacle` has been asked. */
#ifndef QRT_IMPORTERS_ONNX_EXPORT_WRITER_H
#define QRT_IMPORTERS_ONNX_EXPORT_WRITER_H

#include "calib/ops/ops.h"
#include "importers/export/export.h"
#include "importers/onnx/messages.h"

/* The tensor that holds a value. */
struct held {
    const char *name;
    struct permutation order;        /* Its axis i is the value's axis order.axes[i]. */
    const struct quantization *grid; /* If it has just been rounded to one. */
};

/* The model's graph, or the body of a branch or loop. */
struct scope {
    onnx_graph *graph;
    struct name_map *made; /* Tensors that may be used again, by a key that says what they are. */
    struct scope *outer;
    onnx_graph *then_branch; /* In an else branch. */
};

struct onnx_writer {
    const struct export_model *model;
    struct graph *graph;
    struct region *region;
    struct scope *top, *scope;
    struct name_map *names;
    struct held *values;   /* By id. */
    const char **measured; /* By symbol: the scalar that a measure has set it to. */
    const char *stem;      /* Of the names of new nodes. */
    onnx_node *last;
};

struct op_writer {
    const struct op *op;
    /* Returns the output before it is rounded, with no name if it is none of the tensors. NULL for
     * an op that those who read it write. */
    struct held (*write)(struct onnx_writer *writer, const struct node *node);
    const char *(*obstacle)(const struct graph *graph, const struct node *node); /* Optional. */
};

/* Each list ends with a row of zeros. */
extern const struct op_writer qrt_onnx_layer_writers[], qrt_onnx_image_writers[],
    qrt_onnx_elementwise_writers[], qrt_onnx_move_writers[], qrt_onnx_index_writers[],
    qrt_onnx_recurrent_writers[], qrt_onnx_control_writers[];

/* Nodes and constants: emit.c. */

#define LIST(type, ...) (const type[]){__VA_ARGS__}, COUNT_OF(((const type[]){__VA_ARGS__}))

/* Adds a node and returns its output. An input that is NULL is left out. */
const char *qrt_onnx_emit(struct onnx_writer *writer, const char *op, const char *const *inputs,
                          size_t count);
#define OP(writer, op, ...) qrt_onnx_emit(writer, op, LIST(char *const, __VA_ARGS__))

/* These add to the last node. */
const char *qrt_onnx_add_output(struct onnx_writer *writer);
onnx_attribute *qrt_onnx_set(struct onnx_writer *writer, const char *name,
                             enum onnx_attribute_type type);
void qrt_onnx_set_integer(struct onnx_writer *writer, const char *name, int64_t integer);
void qrt_onnx_set_integers(struct onnx_writer *writer, const char *name, const int64_t *integers,
                           size_t count);
void qrt_onnx_set_real(struct onnx_writer *writer, const char *name, float real);
void qrt_onnx_set_text(struct onnx_writer *writer, const char *name, const char *text);

/* The stem and `part`, with a number if that is taken. */
const char *qrt_onnx_new_name(struct onnx_writer *writer, const char *part);

/* Keeps `array.data` without copying it. */
const char *qrt_onnx_emit_array(struct onnx_writer *writer, const char *part, struct array array);
const char *qrt_onnx_emit_scalar(struct onnx_writer *writer, qrt_type type, double number);
const char *qrt_onnx_emit_integers(struct onnx_writer *writer, const int64_t *integers,
                                   size_t count);
#define REAL(writer, number) qrt_onnx_emit_scalar(writer, QRT_F32, number)
#define INTEGERS(writer, ...) qrt_onnx_emit_integers(writer, LIST(int64_t, __VA_ARGS__))

const char *qrt_onnx_emit_cast(struct onnx_writer *writer, const char *x, qrt_type from,
                               qrt_type to);

/* A named input or output. Only the inputs' symbols are named in its shape. */
onnx_port *qrt_onnx_port(struct onnx_writer *writer, const char *name, qrt_type type,
                         const struct shape *shape);

/* Starts a graph inside the current scope, if there is one. */
void qrt_onnx_open_scope(struct onnx_writer *writer, const char *name);

/* What this scope or an outer one has made under `key`, or NULL. */
const void *qrt_onnx_recall(const struct onnx_writer *writer, const char *key);
const void *qrt_onnx_remember(struct scope *scope, const char *key, const void *item);

/* Values: values.c. */

#define IN_ORDER ((struct permutation){{0, 1, 2, 3, 4, 5, 6, 7}})
#define CHANNELS_FIRST ((struct permutation){{0, 3, 1, 2}})
_Static_assert(QRT_MAX_RANK == 8, "IN_ORDER names each axis");

/* A value's real numbers, with its axes in `order`. */
const char *qrt_onnx_read(struct onnx_writer *writer, const struct value *value,
                          struct permutation order);

/* A value in whatever order it has. */
struct held qrt_onnx_find(struct onnx_writer *writer, const struct value *value);

/* The order in which a node's inputs, all of its output's rank, are cheapest to read. */
struct permutation qrt_onnx_shared_order(const struct onnx_writer *writer, const struct node *node);

/* Where a value's axis lies in `order`. */
int qrt_onnx_place(struct permutation order, int axis);

struct shape qrt_onnx_held_shape(const struct shape *shape, struct permutation order);
struct array qrt_onnx_permute(struct region *region, struct array array, struct permutation order);

/* Rounds to a grid, which may be NULL. */
struct held qrt_onnx_round(struct onnx_writer *writer, struct held x,
                           const struct quantization *grid);

/* One number, or one for each index of `axis`, to broadcast against a tensor of `rank`. */
const char *qrt_onnx_emit_along(struct onnx_writer *writer, const float *numbers, int64_t count,
                                int axis, int rank);

/* Sizes: sizes.c. */

/* As an i64 vector. */
const char *qrt_onnx_emit_dims(struct onnx_writer *writer, const dim_id *dims, size_t count);
#define SIZES(writer, ...) qrt_onnx_emit_dims(writer, LIST(dim_id, __VA_ARGS__))

const char *qrt_onnx_emit_positions(struct onnx_writer *writer, dim_id count); /* 0, 1, ... */
const char *qrt_onnx_emit_formulas(struct onnx_writer *writer, const struct node *sizes);

/* `from` may be NULL. */
const char *qrt_onnx_emit_reshape(struct onnx_writer *writer, const char *x,
                                  const struct shape *from, struct shape to);

/* Notes the sizes that are best read off a value's tensor: an input's, and those that the data
 * decides. */
void qrt_onnx_note_sizes(struct onnx_writer *writer, const struct value *value);

/* The operands of a convolution or dense layer: weighted.c. */

const char *qrt_onnx_layer_input(struct onnx_writer *writer, const struct node *node,
                                 struct permutation order);
const char *qrt_onnx_layer_weights(struct onnx_writer *writer, const struct node *node,
                                   struct permutation order);
const char *qrt_onnx_layer_bias(struct onnx_writer *writer, const struct node *node);

/* Whether the recurrent op that reads a dense layer takes it in. */
bool qrt_onnx_joins_recurrent(const struct node *dense);

#endif

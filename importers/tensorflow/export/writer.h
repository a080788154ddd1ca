/* The SavedModel writer's state, and what the writers of its ops share.
 *
 * The model is one flat graph with no variables. Every op is written on real numbers, and a value
 * that the plan rounds is followed by a FakeQuantWithMinMaxArgs. Weights are qint8 constants behind
 * a Dequantize. Nothing here can fail, as each op's `obstacle` has been asked. */
#ifndef QRT_IMPORTERS_TENSORFLOW_EXPORT_WRITER_H
#define QRT_IMPORTERS_TENSORFLOW_EXPORT_WRITER_H

#include "calib/ops/ops.h"
#include "importers/export/export.h"
#include "importers/tensorflow/messages.h"

/* An output of a node that has been written. */
struct tf_output {
    const char *name;
    enum tf_type type;
};

struct tf_writer {
    const struct export_model *model;
    struct graph *graph;
    struct region *region;
    tf_graph *message;
    struct name_map *names;   /* Of nodes: how often each was asked for. */
    struct tf_output *values; /* By value id. */
    struct tf_output *sizes;  /* By dim_id, for the graph's own dimensions. */
    uint32_t size_count;
    const char *scope; /* What the names of new nodes start with. */
};

struct tf_op_writer {
    const struct op *op;
    /* Returns the node's output before it is rounded. */
    struct tf_output (*write)(struct tf_writer *writer, const struct node *node);
    const char *(*obstacle)(const struct graph *graph, const struct node *node); /* Optional. */
};

/* Each table ends with an empty row. */
extern const struct tf_op_writer qrt_tf_elementwise_writers[], qrt_tf_window_writers[],
    qrt_tf_resize_writers[], qrt_tf_index_writers[], qrt_tf_layer_writers[], qrt_tf_move_writers[],
    qrt_tf_rounding_writers[];

/* Nodes and constants: emit.c. */

/* A message with no field set. */
void *qrt_tf_new_message(struct region *region, const ProtobufCMessageDescriptor *descriptor);
#define TF_MESSAGE(writer, type)                                                                   \
    qrt_tf_new_message((writer)->region, &qrt__tf__##type##__descriptor)

#define TF_LIST(type, ...) (const type[]){__VA_ARGS__}, COUNT_OF(((const type[]){__VA_ARGS__}))

/* Adds a node with no attributes, whose first output is of `type`. */
struct tf_output qrt_tf_emit_bare(struct tf_writer *writer, const char *op, enum tf_type type,
                                  const struct tf_output *inputs, size_t count);
#define TF_BARE(writer, op, type, ...)                                                             \
    qrt_tf_emit_bare(writer, op, type, TF_LIST(struct tf_output, __VA_ARGS__))

/* The usual kind, whose output and attribute T have the type of its first input. */
struct tf_output qrt_tf_emit(struct tf_writer *writer, const char *op,
                             const struct tf_output *inputs, size_t count);
#define TF_OP(writer, op, ...) qrt_tf_emit(writer, op, TF_LIST(struct tf_output, __VA_ARGS__))

/* These add an attribute to the last node. */
tf_attribute *qrt_tf_set(struct tf_writer *writer, const char *name);
void qrt_tf_set_integer(struct tf_writer *writer, const char *name, int64_t integer);
void qrt_tf_set_real(struct tf_writer *writer, const char *name, float real);
void qrt_tf_set_flag(struct tf_writer *writer, const char *name, bool flag);
void qrt_tf_set_type(struct tf_writer *writer, const char *name, enum tf_type type);
void qrt_tf_set_text(struct tf_writer *writer, const char *name, const char *text);

enum tf_type qrt_tf_type_of(qrt_type type);

/* -1 is a size that varies. */
tf_shape *qrt_tf_new_shape(struct tf_writer *writer, const qrt_shape *shape);

/* Keeps `array.data` without copying it. `type` must have the same bytes. */
struct tf_output qrt_tf_emit_array(struct tf_writer *writer, struct array array, enum tf_type type);

struct tf_output qrt_tf_emit_reals(struct tf_writer *writer, const float *reals, qrt_shape shape);
struct tf_output qrt_tf_emit_real(struct tf_writer *writer, double real);

/* As int32, as are all axes and sizes. */
struct tf_output qrt_tf_emit_integer(struct tf_writer *writer, int64_t integer);
struct tf_output qrt_tf_emit_integers(struct tf_writer *writer, const int *integers, size_t count);

/* With a real number as the second input. */
#define TF_BY(writer, op, x, real) TF_OP(writer, op, x, qrt_tf_emit_real(writer, real))

struct tf_output qrt_tf_emit_cast(struct tf_writer *writer, struct tf_output x, enum tf_type type);

/* Sum, Mean, Max and the like, which keep the rank. */
struct tf_output qrt_tf_emit_reduce(struct tf_writer *writer, const char *op, struct tf_output x,
                                    const int *axes, size_t count);

/* A node's input, as real numbers if it has a grid. A constant is written when it is first read. */
struct tf_output qrt_tf_read(struct tf_writer *writer, const struct node *node, int index);
struct tf_output qrt_tf_read_value(struct tf_writer *writer, const struct value *value);

/* Sizes, which are read off the model's inputs where they vary: sizes.c. */

struct tf_output qrt_tf_emit_size(struct tf_writer *writer, dim_id size);
struct tf_output qrt_tf_emit_sizes(struct tf_writer *writer, const dim_id *sizes, size_t count);
#define TF_SIZES(writer, ...) qrt_tf_emit_sizes(writer, TF_LIST(dim_id, __VA_ARGS__))

struct tf_output qrt_tf_emit_shape(struct tf_writer *writer, const struct shape *shape);
struct tf_output qrt_tf_emit_positions(struct tf_writer *writer, dim_id count); /* 0, 1, ... */
struct tf_output qrt_tf_emit_formulas(struct tf_writer *writer, const struct node *sizes);

/* Moves: moves.c. */

#define TF_VIEW(writer, x, ...) TF_OP(writer, "Reshape", x, TF_SIZES(writer, __VA_ARGS__))
#define TF_TRANSPOSE(writer, x, ...)                                                               \
    TF_OP(writer, "Transpose", x, qrt_tf_emit_integers(writer, TF_LIST(int, __VA_ARGS__)))

struct tf_output qrt_tf_emit_concat(struct tf_writer *writer, const struct tf_output *parts,
                                    size_t count, int axis);
struct tf_output qrt_tf_emit_gather(struct tf_writer *writer, struct tf_output x,
                                    struct tf_output indices, int axis);
struct tf_output qrt_tf_emit_pad(struct tf_writer *writer, struct tf_output x, int rank,
                                 const struct pad_attributes *pad);

/* In elementwise.c. */
struct tf_output qrt_tf_emit_select(struct tf_writer *writer, struct tf_output condition,
                                    struct tf_output a, struct tf_output b);
struct tf_output qrt_tf_emit_less(struct tf_writer *writer, struct tf_output a, struct tf_output b);

/* Grids: rounding.c. */

struct tf_output qrt_tf_emit_rounding(struct tf_writer *writer, struct tf_output x,
                                      struct grid grid);

/* A layer's weights as real numbers, in the graph's layout. */
struct tf_output qrt_tf_emit_weights(struct tf_writer *writer, const struct node *layer);

#endif

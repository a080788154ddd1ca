/* The compiler's graph: nodes in running order, and the values that flow between them.
 *
 * Every op computes on real numbers. Quantizing does not change the ops; it says how values are
 * stored. A value with a `quantization` is rounded to that grid when it is written. */
#ifndef QRT_CALIB_GRAPH_GRAPH_H
#define QRT_CALIB_GRAPH_GRAPH_H

#include "calib/graph/dim_table.h"
#include "kernels/requantize.h"

struct shape {
    int rank;
    dim_id dims[QRT_MAX_RANK];
};

/* A dense tensor with its contents. */
struct array {
    qrt_type type;
    qrt_shape shape;
    void *data;
};

/* real = (stored - zero_points[c]) * scales[c], with positive scales.
 *
 * An activation is u8. It has one scale, or one for each index of its last axis; its zero points
 * are all equal, because its border holds that one value.
 *
 * Weights are s8, with a scale for each index of their first axis. Where the layer's input has a
 * scale per channel, the weights absorb the differences: one unit of an int32 sum is always worth
 * scales[output] * qrt_largest_scale(input). */
struct quantization {
    int64_t count;
    float *scales;
    int32_t *zero_points;
    bool given; /* The rounding is part of the model, so fusion keeps it. */
};

/* Of an f32 constant that the model holds as integers: each element is a whole multiple of one of
 * these scales. */
struct weight_origin {
    int64_t count;
    const float *scales;
    bool dynamic; /* The model's runtime finds the range of these weights' input as it runs. */
};

struct use {
    struct node *node; /* NULL for a graph output. */
    int index;
};

struct value {
    const char *name; /* Unique in its graph, and the same from one compile to the next. */
    uint32_t id;      /* Below the graph's value_count, for tables beside the graph. */
    qrt_type type;    /* As stored. */
    struct shape shape;
    const void *data;                        /* A constant's contents, which never change. */
    const struct quantization *quantization; /* NULL unless stored on a grid. */
    const struct weight_origin *origin;      /* Or NULL. */
    struct node *producer;                   /* NULL for constants and graph inputs. */
    struct use *uses;
    int use_count;
};

/* What fusion has moved into a node. In order: add the residual, clamp, round to `table_input`'s
 * grid and look up the table. */
struct epilogue {
    bool has_residual;  /* It is the node's last input. */
    struct clamp clamp; /* In real numbers. */
    const uint8_t *table;
    const struct quantization *table_input;
    const struct value *result; /* The output of the last arithmetic that it took over, or NULL. */
};

struct node {
    const struct op *op;
    const char *name;
    const void *attributes; /* The op's own struct. */
    struct value **inputs, **outputs;
    int input_count, output_count;
    struct epilogue epilogue;
    struct node *previous, *next;
};

struct graph_output {
    const char *name; /* The model's own, whatever becomes of the value. */
    struct value *value;
};

struct graph {
    struct region *region;
    struct dim_table *dims;
    qrt_error *error; /* Where a node that cannot be added says why. */
    struct node *first, *last;
    struct node *insert_before; /* Where nodes are added; NULL is the end. */
    struct value **inputs;
    struct graph_output *outputs;
    int input_count, output_count;
    uint32_t value_count;
    struct name_map *names;
    const struct saved_signature *signature; /* From a SavedModel, for its export; else NULL. */
    int64_t max_trips; /* While building: the bound on loops that have none of their own, or 0. */
};

/* Building. A name that is taken gets a suffix. */

struct graph *qrt_graph_create(struct region *region, qrt_error *error);

/* A copy with the same names and ids, which shares the constants' contents. */
struct graph *qrt_graph_clone(struct region *region, const struct graph *graph);

struct value *qrt_graph_input(struct graph *graph, const char *name, qrt_type type,
                              struct shape shape);
void qrt_graph_output(struct graph *graph, const char *name, struct value *value);

/* Keeps `array.data` without copying it. */
struct value *qrt_graph_constant(struct graph *graph, const char *name, struct array array);

/* Adds a node, with a copy of `attributes`, and returns its first output, which takes the node's
 * name. Returns NULL, with the graph's error set, if the op refuses its inputs; and also if an
 * input is NULL, so that a chain of calls needs one check at its end. */
struct value *qrt_graph_add(struct graph *graph, const struct op *op, const char *name,
                            const void *attributes, struct value *const *inputs, int input_count);

/* The last two arguments of qrt_graph_add. */
#define INPUTS(...)                                                                                \
    (struct value *[]){__VA_ARGS__}, (int)COUNT_OF(((struct value *[]){__VA_ARGS__}))

/* Rewriting. */

/* As in a struct use, a NULL node stands for the graph's outputs. */
void qrt_node_set_input(struct graph *graph, struct node *node, int index, struct value *value);
void qrt_node_append_input(struct graph *graph, struct node *node, struct value *value);
void qrt_node_drop_input(struct node *node); /* The last one. */
void qrt_node_drop_inputs(struct node *node);

/* Makes every user of `old`, except the producer of `replacement`, use `replacement`. */
void qrt_graph_replace(struct graph *graph, struct value *old, struct value *replacement);

/* Unlinks a node whose outputs have no uses. Its `next` stays valid for a loop in progress. */
void qrt_graph_remove(struct graph *graph, struct node *node);

/* Moves `node` to just before `place`. */
void qrt_graph_move(struct graph *graph, struct node *node, struct node *place);

/* Removes the nodes that no output depends on. */
void qrt_graph_prune(struct graph *graph);

/* Queries. */

/* The producer of `value`, which may be NULL, if that is an `op`; or else NULL. */
struct node *qrt_made_by(const struct value *value, const struct op *op);

/* The node that is a value's only use, or NULL. */
struct node *qrt_sole_consumer(const struct value *value);

/* The size along `axis`, counted from the end if negative; -1 if it is not constant. */
int64_t qrt_value_dim(const struct graph *graph, const struct value *value, int axis);

/* A value as an input or output called `name`, with the bounds of its shape. */
qrt_port qrt_value_port(const struct graph *graph, const char *name, const struct value *value);

/* A constant's contents. */
struct array qrt_value_array(const struct graph *graph, const struct value *value);

struct shape qrt_constant_shape(struct graph *graph, const qrt_shape *shape);
bool qrt_shapes_equal(const struct shape *a, const struct shape *b);

/* Whether the data decides any of its sizes. */
bool qrt_shape_is_measured(const struct graph *graph, const struct shape *shape);

/* Refuses sizes that are negative, or too large to compute with. */
bool qrt_shape_check(const struct graph *graph, const struct shape *shape, qrt_error *error);

const char *qrt_shape_name(const struct graph *graph, const struct shape *shape); /* "batchx3x8" */

/* `shape`, given the dimension table's values. */
qrt_shape qrt_shape_evaluate(const struct shape *shape, const int64_t *dims);

int64_t qrt_array_elements(const struct array *array);
struct array qrt_array_create(struct region *region, qrt_type type, qrt_shape shape); /* Zeroed. */

float qrt_largest_scale(const struct quantization *quantization);

#endif

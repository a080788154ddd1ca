/* The baseline while it is built: a list of calls, and where each value lies. */
#ifndef QRT_BENCH_BASELINE_PROGRAM_H
#define QRT_BENCH_BASELINE_PROGRAM_H

#include "bench/baseline/primitives.h"
#include "calib/ops/op.h"

struct buffer {
    void *data;
    size_t bytes;
    int holders; /* Free at 0. */
};

/* oneDNN counts an image's axes channels-first, whatever its layout. */
struct placed {
    struct buffer *buffer;
    onednn_layout layout;
};

/* A primitive; or else a node's plain loop, or a plan that stands in for that. */
struct call {
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t *arguments;
    int argument_count;
    struct evaluation evaluation;
    qrt_context *context;
    const void **inputs;
};

struct program {
    struct region *region;
    struct onednn *onednn;
    struct graph *graph;
    const int64_t *dims;
    struct placed *values; /* By id. */
    int *reads_left;       /* By id. */
    struct call *calls;
    struct buffer **buffers, **lent; /* All, and those that only the node in hand needs. */
    int call_count, buffer_count, lent_count;
};

/* A value's layout for `tag`. dnnl_format_tag_undef is the graph's own, row-major one. */
onednn_layout qrt_program_layout(struct program *program, const struct value *value,
                                 dnnl_format_tag_t tag);

/* Memory that is free again after the node in hand, unless a value is put there. */
struct placed qrt_program_lend(struct program *program, onednn_layout layout);

/* Memory that the program does not own. */
struct placed qrt_program_borrow(struct program *program, const void *data, onednn_layout layout);

/* Where a value lies; and the same in `layout`, through a reorder if it lies otherwise. */
struct placed qrt_program_find(struct program *program, const struct value *value);
struct placed qrt_program_read(struct program *program, const struct value *value,
                               onednn_layout layout);

void qrt_program_put(struct program *program, const struct value *value, struct placed placed);

dnnl_exec_arg_t qrt_program_argument(struct program *program, int role, struct placed placed);
void qrt_program_call(struct program *program, dnnl_primitive_t primitive,
                      const dnnl_exec_arg_t *arguments, int count);
void qrt_program_reorder(struct program *program, struct placed from, struct placed to);

/* Adds the primitives for a node. False if oneDNN has none for it. */
bool qrt_program_translate(struct program *program, const struct node *node);

/* Gives the call of a plain loop a plan. The node's attributes must name no dimension. */
bool qrt_program_use_step(struct program *program, struct call *call, qrt_error *error);

#endif

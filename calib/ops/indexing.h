/* Builders that pick elements by position, or find positions. They behave as those of moves.h do.
 * Indices are i32 or i64, and count from the end if negative; one out of range fails the run.
 * Positions that are found are i64. */
#ifndef QRT_CALIB_OPS_INDEXING_H
#define QRT_CALIB_OPS_INDEXING_H

#include "calib/ops/moves.h"

/* `axis` is replaced by the axes of `indices`. */
struct value *qrt_build_gather(struct graph *graph, const char *name, struct value *x,
                               struct value *indices, int axis);

/* The same, where `x` and `indices` begin with `batch_axes` <= `axis` axes in common. */
struct value *qrt_build_batch_gather(struct graph *graph, const char *name, struct value *x,
                                     struct value *indices, int axis, int batch_axes);

/* The result has the shape of `indices`, each of which replaces its own position along `axis`. */
struct value *qrt_build_gather_elements(struct graph *graph, const char *name, struct value *x,
                                        struct value *indices, int axis);

/* The last axis of `indices` holds positions along the axes of `x` that follow the common ones. */
struct value *qrt_build_gather_nd(struct graph *graph, const char *name, struct value *x,
                                  struct value *indices, int batch_axes);

/* `data`, with `updates` where the gather of the same name would read them. */
struct scatter {
    struct value *data, *indices, *updates;
    enum compute_function function; /* Add, multiply, min or max; the default replaces. */
};
struct value *qrt_build_scatter_elements(struct graph *graph, const char *name,
                                         struct scatter scatter, int axis);
struct value *qrt_build_scatter_nd(struct graph *graph, const char *name, struct scatter scatter);

/* The positions of the largest along an axis, in order. The values are a gather of elements. */
struct value *qrt_build_top(struct graph *graph, const char *name, struct value *x, int axis,
                            struct top_attributes top);

/* A new `axis` of size `depth`, with `on` at each index and `off` elsewhere. An index outside
 * 0..depth - 1 sets none. */
struct one_hot {
    struct value *indices, *on, *off;
    dim_id depth;
    int axis;
};
struct value *qrt_build_one_hot(struct graph *graph, const char *name, struct one_hot one_hot);

/* Reverses the first `lengths[i]` steps of sequence i, and leaves the rest. The axes are given
 * ones. */
struct sequences {
    struct value *x, *lengths;
    int64_t batch_axis, time_axis;
};
struct value *qrt_build_reverse_sequence(struct graph *graph, const char *name,
                                         struct sequences sequences);

/* Where the elements that are not 0 lie: as [count] in the flattened `x`, and as [count][rank]. */
struct value *qrt_build_find(struct graph *graph, const char *name, struct value *x);
struct value *qrt_build_nonzero(struct graph *graph, const char *name, struct value *x);

/* Non-maximum suppression, for each class alone. The result is [batch][classes][min(limit, boxes)]:
 * the boxes that are kept, best first, and then -1. */
struct suppression {
    struct value *boxes;   /* [batch][boxes][4]: two opposite corners. */
    struct value *scores;  /* [batch][classes][boxes] */
    struct value *overlap; /* A box goes if its IoU with a better one is above this. */
    struct value *floor;   /* A box needs a score above this. */
    dim_id limit;
};
struct value *qrt_build_suppress(struct graph *graph, const char *name,
                                 struct suppression suppression);

/* For other builders. */

dim_id qrt_from_start(struct dim_table *dims, dim_id position, dim_id size);

enum { MAX_SPANS = 32 }; /* Each costs a copy step. */

struct spans {
    struct span items[MAX_SPANS];
    int count;
};

/* Joins it to the last span if it follows on. False if there is no room. */
bool qrt_append_span(struct dim_table *dims, struct spans *spans, struct span span);

#endif

/* Builders that move elements of any type, with the conventions that formats share. They behave as
 * those of build.h do. An `int axis` has been through qrt_find_axis. */
#ifndef QRT_CALIB_OPS_MOVES_H
#define QRT_CALIB_OPS_MOVES_H

#include "calib/ops/sizes.h"

struct integers {
    int64_t count;
    const int64_t *items; /* NULL if absent. */
};

/* Reads a constant into a new array. Sets the graph's error, and names the `role`. */
bool qrt_value_integers(struct graph *graph, const struct value *value, const char *role,
                        struct integers *list);

/* Axes count from the end if negative. A list's are distinct; an absent list is 0, 1, ... */
bool qrt_find_axis(struct graph *graph, int64_t given, int rank, int *axis);
bool qrt_find_axes(struct graph *graph, struct integers given, int rank, int axes[QRT_MAX_RANK]);

/* Sets the flag of each axis in a list. */
bool qrt_mark_axes(struct graph *graph, struct integers given, int rank, bool marks[QRT_MAX_RANK]);

/* Reads a constant that is one axis. */
bool qrt_value_axis(struct graph *graph, const struct value *value, int rank, int *axis);

/* One size may be -1, and takes what is left. With `zero_copies`, a 0 is the input's size. */
struct value *qrt_build_open_reshape(struct graph *graph, const char *name, struct value *x,
                                     struct shape shape, bool zero_copies);

/* These are `given` axes. With none, a squeeze drops all of size 1. */
struct value *qrt_build_squeeze(struct graph *graph, const char *name, struct value *x,
                                struct integers given);
struct value *qrt_build_unsqueeze(struct graph *graph, const char *name, struct value *x,
                                  struct integers given);
struct value *qrt_build_add_axis(struct graph *graph, const char *name, struct value *x,
                                 int64_t given);
struct value *qrt_build_drop_axis(struct graph *graph, const char *name, struct value *x,
                                  int64_t given);

/* A transpose by a list of all the axes. An absent list reverses them. */
struct value *qrt_build_permute(struct graph *graph, const char *name, struct value *x,
                                struct integers given);

/* Reshapes to [all before the axis][the axis][all after it]. */
struct value *qrt_build_around(struct graph *graph, const char *name, struct value *x, int axis);

/* start:end:step, as in Python: a negative position counts from the end, and one beyond an end
 * stops there. An axis whose step is 0 is taken whole. */
struct slice_range {
    dim_id start, end;
    int64_t step;
};
struct value *qrt_build_strided_slice(struct graph *graph, const char *name, struct value *x,
                                      const struct slice_range ranges[QRT_MAX_RANK]);

/* A start or an end that the data decides, as a position in 0..size by the same rules. */
struct value *qrt_build_slice_limit(struct graph *graph, const char *name, struct value *given,
                                    dim_id size);

/* Fills `parts`, and returns the first. One of `sizes` may be -1. With no items, the parts are
 * equal but for a shorter last one. */
struct value *qrt_build_split(struct graph *graph, const char *name, struct value *x, int axis,
                              struct dim_list sizes, struct value **parts);

/* Joins along an axis that is there; and along a new one, which becomes `axis`. */
struct value *qrt_build_concat(struct graph *graph, const char *name, int axis,
                               struct value *const *parts, int count);
struct value *qrt_build_stack(struct graph *graph, const char *name, int axis,
                              struct value *const *parts, int count);

/* Undoes a stack of `count` parts, and returns the first. */
struct value *qrt_build_unstack(struct graph *graph, const char *name, struct value *x, int axis,
                                struct value **parts, int count);

struct value *qrt_build_reverse(struct graph *graph, const char *name, struct value *x, int axis);

/* Rotates each of the stored `axes` towards its end: by its own shift, or all by one. */
struct value *qrt_build_roll(struct graph *graph, const char *name, struct value *x,
                             const struct value *shifts, const struct value *axes);

/* Broadcasts `x` and `shape` with each other. With a scalar, it fills the shape. */
struct value *qrt_build_expand(struct graph *graph, const char *name, struct value *x,
                               struct shape shape);

/* `repeats` has the rank of `x`. */
struct value *qrt_build_tile(struct graph *graph, const char *name, struct value *x,
                             struct shape repeats);

/* A reflection leaves out the edge, which a symmetric pad repeats. */
enum pad_mode { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_WRAP, PAD_SYMMETRIC };

struct pads {
    enum pad_mode mode;
    dim_id before[QRT_MAX_RANK], after[QRT_MAX_RANK]; /* A negative one crops. */
    struct value *value;                              /* One element; NULL is 0. */
};
struct value *qrt_build_pad(struct graph *graph, const char *name, struct value *x,
                            const struct pads *given);

#endif

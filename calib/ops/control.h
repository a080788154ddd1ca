/* Branches and loops. Their bodies lie in the graph's one list of nodes, between markers, and read
 * outer values like any others. Each marker passes a token to the next.
 *
 *   t = if(condition)             v = variable(initial)
 *       a = ...                   t = loop(counter, condition, trips)
 *   u = else(t)                       x = read(t, v)
 *       b = ...                       rows = collect(counter, ...)
 *   e = end_if(u)                 e = end_loop(t, counter, v, next, ...)
 *   y = merge(e, a, b)            y = read(e, v)
 *
 * Only a merge, and a read after a loop, may use a value from inside a block that has ended. */
#ifndef QRT_CALIB_OPS_CONTROL_H
#define QRT_CALIB_OPS_CONTROL_H

#include "calib/ops/build.h"

/* For importers. A body is a callback that adds its nodes to the graph, and may call these in turn.
 * A value that it makes must not be used outside it. Both return false with the graph's error set.
 */

struct reporter;

struct branches {
    struct value *condition; /* One bool. */
    int result_count;
    /* Adds the branch for `side`, and fills in `results`. */
    bool (*build)(void *user, bool side, struct value **results);
    void *user;
    struct reporter *reporter; /* May be NULL. */
};

/* Under a constant condition only one branch is built. The two sides' results may differ in their
 * sizes, but not in type or rank.
 *
 * A model may hold a branch for other input sizes than those it is compiled for. So where just one
 * branch cannot be built, that is a warning, and a run that takes it fails. */
bool qrt_build_if(struct graph *graph, const char *name, const struct branches *branches,
                  struct value **results);

/* What a loop's body is given, and gives back. */
struct trip {
    struct value *index;     /* An i64 scalar, from 0. */
    struct value **carried;  /* The body replaces each by the next trip's, of the same shape. */
    struct value **scans;    /* The body fills these in. */
    struct value *condition; /* Whether to go on: a constant true, which the body may replace. */
};

struct loop {
    struct value *trips;     /* One integer: the most trips to make. May be NULL. */
    struct value *condition; /* One bool: whether to make the first. NULL is true. */
    /* Leave out what the body never changes: as an outer value, a weight stays a constant. */
    struct value *const *initial;
    int carried_count, scan_count;
    bool (*build)(void *user, struct trip *trip);
    void *user;
};

/* `results` are the last carried values, then each scan's values along a new first axis. Scans need
 * a bound on the trips: a count that follows from the input sizes, or the graph's `max_trips`. */
bool qrt_build_loop(struct graph *graph, const char *name, const struct loop *loop,
                    struct value **results);

/* The ops. */

/* else(token) and end_if(token) */
struct branch_end_attributes {
    bool fails; /* The branch that ends here could not be built. */
};

enum merge_operand { MERGE_TOKEN, MERGE_TRUE, MERGE_FALSE };

/* merge and read take their output's struct shape. A read may leave out the last rows. */

enum loop_input { LOOP_INPUT_COUNTER, LOOP_INPUT_CONDITION, LOOP_INPUT_TRIPS };

/* loop takes a struct loop_params. end_loop advances the counter, and then has pairs of a variable
 * and its next value. */
enum end_loop_input { END_LOOP_TOKEN, END_LOOP_COUNTER, END_LOOP_PAIRS };

/* collect(counter, x) writes row `counter` of its output, and leaves the others alone. */
struct collect_attributes {
    dim_id rows;
};

/* 1 for the marker that starts a loop, -1 for the one that ends it, and else 0. */
static inline int loops_entered(const struct node *node) {
    return (node->op == &qrt_op_loop) - (node->op == &qrt_op_end_loop);
}

/* Whether a node is about to add to its output, which must stay as the last trip left it. */
bool qrt_adds_to_output(const struct node *node, const struct array *inputs);

/* An `infer` for markers, whose output is a bool. */
bool qrt_infer_token(struct graph *graph, struct node *node, qrt_error *error);

/* One bool, or one integer, as a bool or i64 scalar. `role` is for the message if it is neither. */
struct value *qrt_build_element(struct graph *graph, struct value *value, bool integer,
                                const char *role);

#endif

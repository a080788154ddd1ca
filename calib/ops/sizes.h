/* The arithmetic that exporters do on shapes, folded over symbolic dimensions.
 *
 * A tensor that depends on sizes alone is the output of a `sizes` node, which has a formula for
 * each element and no inputs. qrt_build folds moves and arithmetic on such tensors into new ones,
 * and into constants where no symbol is left. So importers treat a shape as any other value: what
 * only steers a reshape is pruned, and what meets data is computed by the plan. */
#ifndef QRT_CALIB_OPS_SIZES_H
#define QRT_CALIB_OPS_SIZES_H

#include "calib/ops/build.h"

/* A ratio, since sizes also pass through floats. */
struct formula {
    dim_id numerator, denominator; /* The latter is positive, and 1 for an integer type. */
};

/* The attributes of a `sizes` node. */
struct formulas {
    qrt_type type;
    qrt_shape shape;
    int64_t count;
    struct formula *items;
};

/* A scalar; and a vector, such as the dimensions of a shape. */
struct value *qrt_build_size(struct graph *graph, const char *name, qrt_type type, dim_id size);
struct value *qrt_build_sizes(struct graph *graph, const char *name, qrt_type type,
                              const dim_id *sizes, int64_t count);

/* Whether a value is a constant, or depends on sizes alone. */
bool qrt_is_known(const struct value *value);

/* Reading a known value into a new array. These set the graph's error, and name the `role`. */

struct dim_list {
    int64_t count;
    dim_id *items; /* NULL if there are none. */
};

/* Integers. Those beyond 2^40, which exporters write for "to the end", are cut to it. */
bool qrt_value_dims(struct graph *graph, const struct value *value, const char *role,
                    struct dim_list *list);
bool qrt_value_dim_list(struct graph *graph, const struct value *value, const char *role,
                        int64_t count, struct dim_list *list); /* Just that many. */
bool qrt_value_size(struct graph *graph, const struct value *value, const char *role, dim_id *size);
bool qrt_value_shape(struct graph *graph, const struct value *value, const char *role,
                     struct shape *shape);
bool qrt_value_formulas(struct graph *graph, const struct value *value, const char *role,
                        struct formulas *list);

/* A float as a ratio of small integers, such as 0.6F as 3/5. False if it is none. */
bool qrt_formula_of(struct dim_table *dims, float real, struct formula *formula);

/* A size that the data decides: that of `count`, one integer in 0..limit. Later nodes may use it in
 * their shapes. A plan is bound with every such size at its limit, so they must accept that too. */
bool qrt_build_measure(struct graph *graph, const char *name, struct value *count, dim_id limit,
                       dim_id *size);

/* For qrt_fold: the output of a node whose inputs are known. False if no formulas say it. */
bool qrt_fold_formulas(struct graph *graph, const struct node *node, struct formulas *result);

/* The contents of formulas in which no symbol is left, or else NULL. */
const void *qrt_settle_formulas(struct graph *graph, const struct formulas *list);

#endif

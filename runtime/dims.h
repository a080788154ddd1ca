/* Dimensions. Every size, stride and offset in a plan is an entry in one table of expressions over
 * bounded symbols. An entry refers only to entries before it. */
#ifndef QRT_RUNTIME_DIMS_H
#define QRT_RUNTIME_DIMS_H

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t dim_id; /* An index into the table. */

enum dim_op {
    DIM_CONSTANT,
    DIM_SYMBOL,
    DIM_ADD,
    DIM_SUBTRACT,
    DIM_MULTIPLY,
    DIM_DIVIDE, /* Rounds down; the divisor is positive. */
    DIM_MIN,
    DIM_MAX,
};

struct dim_entry {
    uint32_t op; /* enum dim_op */
    dim_id left, right;
    uint32_t symbol; /* For DIM_SYMBOL, its index. */
    int64_t value;   /* For DIM_CONSTANT. */
};
_Static_assert(sizeof(struct dim_entry) == 24, "on disk");

/* Applies a binary op. False on overflow or a divisor below 1. */
bool qrt_dim_apply(enum dim_op op, int64_t left, int64_t right, int64_t *result);

/* Fills `values` with every entry's value. False where qrt_dim_apply is. */
bool qrt_dims_evaluate(const struct dim_entry *entries, uint32_t count, const int64_t *symbols,
                       int64_t *values);

struct dim_range {
    int64_t min, max;
};

/* Limits on what qrt_dim_apply can give for operands in these ranges. They saturate. */
struct dim_range qrt_dim_apply_to_ranges(enum dim_op op, struct dim_range left,
                                         struct dim_range right);

/* Fills `ranges` with limits on every entry, while each symbol is within its own. */
void qrt_dims_limit(const struct dim_entry *entries, uint32_t count,
                    const struct dim_range *symbols, struct dim_range *ranges);

#endif

/* Building the dimension table. Constants fold and equal expressions share an id, so two ids that
 * are equal are equal for every input, and two constants with different ids differ. */
#ifndef QRT_CALIB_GRAPH_DIM_TABLE_H
#define QRT_CALIB_GRAPH_DIM_TABLE_H

#include "calib/graph/region.h"
#include "runtime/dims.h"

enum { DIM_ZERO, DIM_ONE }; /* The ids of these two constants, in every table. */

struct symbol {
    const char *name;
    int64_t min, max;
};

struct dim_table {
    struct region *region;
    struct dim_entry *entries;
    struct dim_range *bounds; /* Of each entry. */
    bool *measured;           /* For each entry: whether the data decides it. */
    uint32_t count;
    struct symbol *symbols;
    uint32_t symbol_count;
    dim_id *slots; /* A hash table over the entries. */
    uint32_t slot_count;
};

struct dim_table *qrt_dim_table_create(struct region *region);
struct dim_table *qrt_dim_table_clone(struct region *region, const struct dim_table *table);

dim_id qrt_dim(struct dim_table *table, int64_t constant);

/* The symbol of this name, which is added if it is new. */
dim_id qrt_dim_symbol(struct dim_table *table, struct symbol symbol);

/* A new symbol, which a node sets while running. */
dim_id qrt_dim_measured_symbol(struct dim_table *table, struct symbol symbol);

dim_id qrt_dim_add(struct dim_table *table, dim_id left, dim_id right);
dim_id qrt_dim_subtract(struct dim_table *table, dim_id left, dim_id right);
dim_id qrt_dim_multiply(struct dim_table *table, dim_id left, dim_id right);
dim_id qrt_dim_divide(struct dim_table *table, dim_id left, dim_id right); /* Rounds down. */
dim_id qrt_dim_min(struct dim_table *table, dim_id left, dim_id right);
dim_id qrt_dim_max(struct dim_table *table, dim_id left, dim_id right);
dim_id qrt_dim_clamp(struct dim_table *table, dim_id dim, dim_id low, dim_id high);
dim_id qrt_dim_product(struct dim_table *table, const dim_id *dims, int count);

bool qrt_dim_is_constant(const struct dim_table *table, dim_id id);
bool qrt_dim_is_measured(const struct dim_table *table, dim_id id);

/* Sizes that vary may be equal without being one expression. Binding checks those. */
bool qrt_dims_may_match(const struct dim_table *table, dim_id a, dim_id b);

/* The value of a constant, or -1 for any other entry. */
int64_t qrt_dim_value(const struct dim_table *table, dim_id id);

/* Limits on an entry's value while each symbol is within its bounds. */
struct dim_range qrt_dim_bounds(const struct dim_table *table, dim_id id);

/* Every entry's value for these symbols, or for the smallest if NULL. Returns NULL on overflow. */
int64_t *qrt_dim_values(struct region *region, const struct dim_table *table,
                        const int64_t *symbols);

/* Gives a measured symbol its value among `values`, and updates what follows from it. */
bool qrt_dim_set_measured(const struct dim_table *table, uint32_t symbol, int64_t value,
                          int64_t *values);

/* For messages: "batch", "224", "(height+1)/2". */
const char *qrt_dim_text(const struct dim_table *table, dim_id id);

#endif

#include "calib/graph/dim_table.h"

#include "kernels/common.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_TEXT_DEPTH = 6 };

static dim_id *find_slot(const struct dim_table *table, const struct dim_entry *entry) {
    const uint64_t parts[] = {entry->op, entry->left, entry->right, entry->symbol,
                              (uint64_t)entry->value};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = (hash ^ parts[i] ^ (hash >> 32)) * 0x9E3779B97F4A7C15U;
    for (hash >>= 32;; hash++) {
        dim_id *slot = &table->slots[hash & (table->slot_count - 1)]; /* An id plus 1, or 0. */
        if (!*slot || memcmp(&table->entries[*slot - 1], entry, sizeof *entry) == 0)
            return slot;
    }
}

static struct dim_range find_bounds(const struct dim_table *table, const struct dim_entry *entry) {
    if (entry->op == DIM_CONSTANT)
        return (struct dim_range){entry->value, entry->value};
    if (entry->op == DIM_SYMBOL)
        return (struct dim_range){table->symbols[entry->symbol].min,
                                  table->symbols[entry->symbol].max};
    return qrt_dim_apply_to_ranges(entry->op, table->bounds[entry->left],
                                   table->bounds[entry->right]);
}

static dim_id intern(struct dim_table *table, struct dim_entry entry) {
    if (2 * table->count >= table->slot_count) {
        table->slot_count = table->slot_count ? 2 * table->slot_count : 256;
        table->slots = NEW(table->region, dim_id, table->slot_count);
        for (dim_id id = 0; id < table->count; id++)
            *find_slot(table, &table->entries[id]) = id + 1;
    }
    dim_id *slot = find_slot(table, &entry);
    if (!*slot) {
        table->bounds = qrt_grow(table->region, table->bounds, table->count, sizeof *table->bounds);
        table->bounds[table->count] = find_bounds(table, &entry);
        table->measured = qrt_grow(table->region, table->measured, table->count, sizeof(bool));
        table->measured[table->count] =
            entry.op > DIM_SYMBOL && (table->measured[entry.left] || table->measured[entry.right]);
        APPEND(table->region, table->entries, table->count, entry);
        *slot = table->count;
    }
    return *slot - 1;
}

struct dim_table *qrt_dim_table_create(struct region *region) {
    struct dim_table *table = NEW(region, struct dim_table, 1);
    table->region = region;
    qrt_dim(table, 0);
    qrt_dim(table, 1);
    return table;
}

struct dim_table *qrt_dim_table_clone(struct region *region, const struct dim_table *table) {
    struct dim_table *clone = qrt_dim_table_create(region);
    for (uint32_t i = 0; i < table->symbol_count; i++)
        APPEND(region, clone->symbols, clone->symbol_count, table->symbols[i]);
    for (dim_id id = 0; id < table->count; id++) {
        intern(clone, table->entries[id]);
        clone->measured[id] = table->measured[id];
    }
    return clone;
}

dim_id qrt_dim(struct dim_table *table, int64_t constant) {
    return intern(table, (struct dim_entry){.op = DIM_CONSTANT, .value = constant});
}

dim_id qrt_dim_symbol(struct dim_table *table, struct symbol symbol) {
    uint32_t index = 0;
    while (index < table->symbol_count && strcmp(table->symbols[index].name, symbol.name) != 0)
        index++;
    if (index == table->symbol_count) {
        symbol.name = qrt_format(table->region, "%s", symbol.name);
        APPEND(table->region, table->symbols, table->symbol_count, symbol);
    }
    return intern(table, (struct dim_entry){.op = DIM_SYMBOL, .symbol = index});
}

dim_id qrt_dim_measured_symbol(struct dim_table *table, struct symbol symbol) {
    APPEND(table->region, table->symbols, table->symbol_count, symbol);
    dim_id id =
        intern(table, (struct dim_entry){.op = DIM_SYMBOL, .symbol = table->symbol_count - 1});
    table->measured[id] = true;
    return id;
}

bool qrt_dim_is_measured(const struct dim_table *table, dim_id id) {
    return table->measured[id];
}

bool qrt_dims_may_match(const struct dim_table *table, dim_id a, dim_id b) {
    return a == b || !qrt_dim_is_constant(table, a) || !qrt_dim_is_constant(table, b);
}

bool qrt_dim_is_constant(const struct dim_table *table, dim_id id) {
    return table->entries[id].op == DIM_CONSTANT;
}

int64_t qrt_dim_value(const struct dim_table *table, dim_id id) {
    return qrt_dim_is_constant(table, id) ? table->entries[id].value : -1;
}

struct dim_range qrt_dim_bounds(const struct dim_table *table, dim_id id) {
    return table->bounds[id];
}

/* Folds constants. What cannot be folded, such as a division by 0, is left for binding to refuse.
 */
static dim_id combine(struct dim_table *table, enum dim_op op, dim_id left, dim_id right) {
    int64_t value = 0;
    if (qrt_dim_is_constant(table, left) && qrt_dim_is_constant(table, right) &&
        qrt_dim_apply(op, table->entries[left].value, table->entries[right].value, &value))
        return qrt_dim(table, value);
    return intern(table, (struct dim_entry){.op = op, .left = left, .right = right});
}

/* A sum or product is kept as `variable op constant`. Either part may be the op's identity. */
struct parts {
    dim_id variable, constant;
};

static struct parts split(const struct dim_table *table, enum dim_op op, dim_id id) {
    dim_id identity = op == DIM_ADD ? DIM_ZERO : DIM_ONE;
    const struct dim_entry *entry = &table->entries[id];
    if (entry->op == DIM_CONSTANT)
        return (struct parts){identity, id};
    if (entry->op == op && qrt_dim_is_constant(table, entry->right))
        return (struct parts){entry->left, entry->right};
    return (struct parts){id, identity};
}

static dim_id join(struct dim_table *table, enum dim_op op, dim_id left, dim_id right) {
    dim_id identity = op == DIM_ADD ? DIM_ZERO : DIM_ONE;
    if (left == identity || right == identity)
        return left == identity ? right : left;
    return combine(table, op, left, right);
}

static dim_id associate(struct dim_table *table, enum dim_op op, dim_id left, dim_id right) {
    struct parts a = split(table, op, left);
    struct parts b = split(table, op, right);
    dim_id variable = a.variable < b.variable ? join(table, op, a.variable, b.variable)
                                              : join(table, op, b.variable, a.variable);
    return join(table, op, variable, join(table, op, a.constant, b.constant));
}

dim_id qrt_dim_add(struct dim_table *table, dim_id left, dim_id right) {
    /* x + (y - x) is y, so that what is padded to a fixed size has that size. */
    struct parts parts[] = {split(table, DIM_ADD, left), split(table, DIM_ADD, right)};
    for (int side = 0; side < 2; side++) {
        struct dim_entry rest = table->entries[parts[side].variable];
        if (rest.op == DIM_SUBTRACT && rest.right == parts[!side].variable)
            return associate(table, DIM_ADD, rest.left,
                             join(table, DIM_ADD, parts[0].constant, parts[1].constant));
    }
    return associate(table, DIM_ADD, left, right);
}

dim_id qrt_dim_subtract(struct dim_table *table, dim_id left, dim_id right) {
    struct parts a = split(table, DIM_ADD, left);
    struct parts b = split(table, DIM_ADD, right);
    dim_id variable = a.variable;
    if (a.variable == b.variable)
        variable = DIM_ZERO;
    else if (b.variable != DIM_ZERO)
        variable = combine(table, DIM_SUBTRACT, a.variable, b.variable);
    return qrt_dim_add(table, variable, combine(table, DIM_SUBTRACT, a.constant, b.constant));
}

dim_id qrt_dim_multiply(struct dim_table *table, dim_id left, dim_id right) {
    if (left == DIM_ZERO || right == DIM_ZERO)
        return DIM_ZERO;
    return associate(table, DIM_MULTIPLY, left, right);
}

/* Takes the variable `factor` out of `product`, if it is one of its factors. */
static bool cancel(struct dim_table *table, dim_id *product, dim_id factor) {
    if (factor == DIM_ONE || *product == factor) {
        *product = factor == DIM_ONE ? *product : DIM_ONE;
        return true;
    }
    struct dim_entry divisor = table->entries[factor];
    struct dim_entry whole = table->entries[*product];
    if (divisor.op == DIM_MULTIPLY)
        return cancel(table, product, divisor.left) && cancel(table, product, divisor.right);
    if (whole.op != DIM_MULTIPLY ||
        !(cancel(table, &whole.right, factor) || cancel(table, &whole.left, factor)))
        return false;
    *product = qrt_dim_multiply(table, whole.left, whole.right);
    return true;
}

dim_id qrt_dim_divide(struct dim_table *table, dim_id left, dim_id right) {
    struct parts a = split(table, DIM_MULTIPLY, left);
    struct parts b = split(table, DIM_MULTIPLY, right);
    int64_t divisor = qrt_dim_value(table, b.constant);
    if (divisor > 0 && table->entries[a.constant].value % divisor == 0 &&
        cancel(table, &a.variable, b.variable))
        return qrt_dim_multiply(table, a.variable,
                                combine(table, DIM_DIVIDE, a.constant, b.constant));

    /* (x / a) / d is x / (a * d), which is how exporters write a stack of strides. */
    struct dim_entry inner = table->entries[left];
    if (inner.op == DIM_DIVIDE && qrt_dim_value(table, right) > 0 &&
        qrt_dim_value(table, inner.right) > 0)
        return qrt_dim_divide(table, inner.left, qrt_dim_multiply(table, inner.right, right));

    /* (x + c) / d becomes (x + c % d) / d + c / d, so that the two branches of a block, which reach
     * one size by different windows, share an id. */
    struct parts sum = split(table, DIM_ADD, left);
    if (b.variable != DIM_ONE || divisor < 1 || sum.constant == DIM_ZERO)
        return combine(table, DIM_DIVIDE, left, right);
    dim_id whole = combine(table, DIM_DIVIDE, sum.constant, right);
    int64_t remainder = (table->entries[sum.constant].value % divisor + divisor) % divisor;
    dim_id rest = qrt_dim_add(table, sum.variable, qrt_dim(table, remainder));
    inner = table->entries[sum.variable];
    if (inner.op == DIM_DIVIDE && qrt_dim_value(table, inner.right) > 0) {
        /* Likewise, (x / a + c) / d is (x + c * a) / (a * d). */
        dim_id shift = qrt_dim_multiply(table, qrt_dim(table, remainder), inner.right);
        dim_id merged = qrt_dim_divide(table, qrt_dim_add(table, inner.left, shift),
                                       qrt_dim_multiply(table, inner.right, right));
        return qrt_dim_add(table, merged, whole);
    }
    dim_id quotient =
        remainder ? combine(table, DIM_DIVIDE, rest, right) : qrt_dim_divide(table, rest, right);
    return qrt_dim_add(table, quotient, whole);
}

static bool never_above(const struct dim_table *table, dim_id low, dim_id high) {
    return low == high || table->bounds[low].max <= table->bounds[high].min;
}

dim_id qrt_dim_min(struct dim_table *table, dim_id left, dim_id right) {
    if (never_above(table, left, right))
        return left;
    return never_above(table, right, left) ? right : combine(table, DIM_MIN, left, right);
}

dim_id qrt_dim_max(struct dim_table *table, dim_id left, dim_id right) {
    if (never_above(table, left, right))
        return right;
    return never_above(table, right, left) ? left : combine(table, DIM_MAX, left, right);
}

dim_id qrt_dim_clamp(struct dim_table *table, dim_id dim, dim_id low, dim_id high) {
    return qrt_dim_min(table, qrt_dim_max(table, dim, low), high);
}

dim_id qrt_dim_product(struct dim_table *table, const dim_id *dims, int count) {
    dim_id product = DIM_ONE;
    for (int i = 0; i < count; i++)
        product = qrt_dim_multiply(table, product, dims[i]);
    return product;
}

int64_t *qrt_dim_values(struct region *region, const struct dim_table *table,
                        const int64_t *symbols) {
    int64_t *smallest = NEW(region, int64_t, table->symbol_count);
    for (uint32_t i = 0; i < table->symbol_count; i++)
        smallest[i] = table->symbols[i].min;
    int64_t *values = NEW(region, int64_t, table->count);
    bool valid =
        qrt_dims_evaluate(table->entries, table->count, symbols ? symbols : smallest, values);
    return valid ? values : NULL;
}

bool qrt_dim_set_measured(const struct dim_table *table, uint32_t symbol, int64_t value,
                          int64_t *values) {
    for (dim_id id = 0; id < table->count; id++) {
        const struct dim_entry *entry = &table->entries[id];
        if (entry->op == DIM_SYMBOL && entry->symbol == symbol)
            values[id] = value;
        else if (table->measured[id] && entry->op != DIM_SYMBOL &&
                 !qrt_dim_apply(entry->op, values[entry->left], values[entry->right], &values[id]))
            return false;
    }
    return true;
}

static const char *entry_text(const struct dim_table *table, dim_id id, int depth) {
    const struct dim_entry *entry = &table->entries[id];
    if (entry->op == DIM_CONSTANT)
        return qrt_format(table->region, "%" PRId64, entry->value);
    if (entry->op == DIM_SYMBOL)
        return table->symbols[entry->symbol].name;
    if (depth == MAX_TEXT_DEPTH)
        return "...";
    const char *left = entry_text(table, entry->left, depth + 1);
    const char *right = entry_text(table, entry->right, depth + 1);
    if (entry->op == DIM_MIN || entry->op == DIM_MAX)
        return qrt_format(table->region, "%s(%s,%s)", entry->op == DIM_MIN ? "min" : "max", left,
                          right);
    static const char *const signs[] = {
        [DIM_ADD] = "+", [DIM_SUBTRACT] = "-", [DIM_MULTIPLY] = "*", [DIM_DIVIDE] = "/"};
    const char *sign = entry->op == DIM_ADD && right[0] == '-' ? "" : signs[entry->op];
    return qrt_format(table->region, depth ? "(%s%s%s)" : "%s%s%s", left, sign, right);
}

const char *qrt_dim_text(const struct dim_table *table, dim_id id) {
    return entry_text(table, id, 0);
}

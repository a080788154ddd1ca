#include "runtime/dims.h"

#include "kernels/common.h"

bool qrt_dim_apply(enum dim_op op, int64_t left, int64_t right, int64_t *result) {
    switch (op) {
    case DIM_ADD:
        return !__builtin_add_overflow(left, right, result);
    case DIM_SUBTRACT:
        return !__builtin_sub_overflow(left, right, result);
    case DIM_MULTIPLY:
        return !__builtin_mul_overflow(left, right, result);
    case DIM_DIVIDE:
        if (right < 1)
            return false;
        *result = left / right - (left % right < 0);
        return true;
    case DIM_MIN:
        *result = min_i64(left, right);
        return true;
    case DIM_MAX:
        *result = max_i64(left, right);
        return true;
    default:
        return false;
    }
}

bool qrt_dims_evaluate(const struct dim_entry *entries, uint32_t count, const int64_t *symbols,
                       int64_t *values) {
    for (uint32_t i = 0; i < count; i++) {
        const struct dim_entry *entry = &entries[i];
        if (entry->op == DIM_CONSTANT)
            values[i] = entry->value;
        else if (entry->op == DIM_SYMBOL)
            values[i] = symbols[entry->symbol];
        else if (!qrt_dim_apply(entry->op, values[entry->left], values[entry->right], &values[i]))
            return false;
    }
    return true;
}

static int64_t apply_saturating(enum dim_op op, int64_t left, int64_t right) {
    int64_t result = 0;
    if (qrt_dim_apply(op, left, op == DIM_DIVIDE ? max_i64(right, 1) : right, &result))
        return result;
    bool negative = op == DIM_MULTIPLY ? (left < 0) != (right < 0) : left < 0;
    return negative ? INT64_MIN : INT64_MAX;
}

/* Every op is monotonic in each operand, so its extremes lie at the corners. */
struct dim_range qrt_dim_apply_to_ranges(enum dim_op op, struct dim_range left,
                                         struct dim_range right) {
    struct dim_range range = {INT64_MAX, INT64_MIN};
    for (int corner = 0; corner < 4; corner++) {
        int64_t value = apply_saturating(op, corner & 1 ? left.max : left.min,
                                         corner & 2 ? right.max : right.min);
        range = (struct dim_range){min_i64(range.min, value), max_i64(range.max, value)};
    }
    return range;
}

void qrt_dims_limit(const struct dim_entry *entries, uint32_t count,
                    const struct dim_range *symbols, struct dim_range *ranges) {
    for (uint32_t i = 0; i < count; i++) {
        const struct dim_entry *entry = &entries[i];
        if (entry->op == DIM_CONSTANT)
            ranges[i] = (struct dim_range){entry->value, entry->value};
        else if (entry->op == DIM_SYMBOL)
            ranges[i] = symbols[entry->symbol];
        else
            ranges[i] =
                qrt_dim_apply_to_ranges(entry->op, ranges[entry->left], ranges[entry->right]);
    }
}

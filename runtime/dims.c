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

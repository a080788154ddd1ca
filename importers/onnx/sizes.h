/* The arithmetic that exporters do on shapes, folded over symbolic dimensions.
 *
 * Each element is a formula: a ratio of two dimensions, since sizes also pass through floats. A
 * formula takes 8 bytes, so a tensor of them poses as an i64 constant, and every op that only moves
 * data works on it unchanged. */
#ifndef QRT_IMPORTERS_ONNX_SIZES_H
#define QRT_IMPORTERS_ONNX_SIZES_H

#include "importers/onnx/translate.h"

struct formula {
    dim_id numerator, denominator; /* The latter is positive, and 1 for an integer type. */
};
_Static_assert(sizeof(struct formula) == sizeof(int64_t), "poses as an i64");

struct formulas {
    qrt_type type;
    qrt_shape shape;
    int64_t count;
    struct formula *items;
};

/* Reads a constant or formula input into a new array. */
bool qrt_onnx_input_formulas(struct site *site, int input, const char *role, struct formulas *list);

/* The value that holds `list`. It also marks `operand` as formulas. */
struct value *qrt_onnx_hold_formulas(struct site *site, const struct formulas *list,
                                     struct operand *operand);

/* Makes a plain constant of formulas in which no symbol is left. */
bool qrt_onnx_settle(struct site *site, struct operand *operand);

/* Fails, saying that an input depends on a dynamic size. */
bool qrt_onnx_fail_dynamic(struct site *site, int input);

/* A float as a ratio of small integers, such as 0.6F as 3/5. */
bool qrt_onnx_formula_of(struct site *site, float real, struct formula *formula);

struct dim_list {
    int64_t count;
    dim_id *items; /* NULL if absent. */
};

/* Integers that may depend on sizes. Before opset `since` they are an attribute. */
bool qrt_onnx_dims(struct site *site, struct moved_list place, struct dim_list *list);

/* Whether the node computes on formulas or integers, which only the functions below can do. */
bool qrt_onnx_is_size_arithmetic(const struct site *site);

/* Folds all inputs, left to right, into the first output. */
struct value *qrt_onnx_combine_sizes(struct site *site, enum binary_function function);

enum size_function { SIZE_KEEP, SIZE_NEGATE, SIZE_FLOOR, SIZE_CEIL, SIZE_TRUNCATE };

/* Maps the first input to a first output of `type`, or of its own type if that is 0. */
struct value *qrt_onnx_map_sizes(struct site *site, enum size_function function, qrt_type type);

#endif

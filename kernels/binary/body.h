/* The binary kernel, for whichever lanes were included before it. */
#ifndef QRT_KERNELS_BINARY_BODY_H
#define QRT_KERNELS_BINARY_BODY_H

#include "kernels/binary/binary.h"
#include "kernels/lanes/map.h"

struct formula {
    enum binary_function function;
    floats left_zero, right_zero, left_scale, right_scale, offset;
};

/* A difference is a sum whose right scale is negative. */
ALWAYS_INLINE struct formula spread_formula(const struct binary_formula *given) {
    return (struct formula){
        .function = given->function == BINARY_SUBTRACT ? BINARY_ADD : given->function,
        .left_zero = splat(given->left_zero),
        .right_zero = splat(given->right_zero),
        .left_scale = splat(given->left_scale),
        .right_scale = splat(given->right_scale),
        .offset = splat(given->offset),
    };
}

ALWAYS_INLINE floats evaluate(const struct formula *f, const floats *inputs) {
    floats a = inputs[0] - f->left_zero;
    floats b = inputs[1] - f->right_zero;
    switch (f->function) {
    case BINARY_MULTIPLY:
        return fused(a, b * f->right_scale, f->offset);
    case BINARY_DIVIDE:
        return fused(a / b, f->right_scale, f->offset);
    case BINARY_MIN:
    case BINARY_MAX:
        a = fused(a, f->left_scale, f->offset);
        b = fused(b, f->right_scale, f->offset);
        return if_number(a, f->function == BINARY_MIN ? smaller(a, b) : larger(a, b), a);
    case BINARY_PRELU:
        return fused(a, if_less(a, splat(0), b * f->right_scale, f->left_scale), f->offset);
    default:
        return fused(inputs[0], f->left_scale, fused(inputs[1], f->right_scale, f->offset));
    }
}

/* Maps the block, with a loop of its own, if it has this constant function and these forms. */
ALWAYS_INLINE bool combine(const struct block *block, struct formula formula, struct clamp clamp,
                           enum binary_function function, struct forms wanted) {
    if (formula.function != function)
        return false;
    formula.function = function;
    return map_if(block, forms_of(block, 2), wanted, &formula, clamp);
}

static void run_binary(const struct block *block, const struct binary_formula *given) {
    const struct clamp clamp = given->clamp;
    const struct formula f = spread_formula(given);
    const struct forms in_bytes = {BYTES, {BYTES, BYTES}};
    const struct forms in_floats = {FLOATS, {FLOATS, FLOATS}};
    const struct forms by_floats = {BYTES, {BYTES, FLOATS}};
    if (!combine(block, f, clamp, BINARY_ADD, in_bytes) &&
        !combine(block, f, clamp, BINARY_ADD, in_floats) &&
        !combine(block, f, clamp, BINARY_MULTIPLY, in_bytes) &&
        !combine(block, f, clamp, BINARY_MULTIPLY, in_floats) &&
        !combine(block, f, clamp, BINARY_MULTIPLY, by_floats) &&
        !combine(block, f, clamp, BINARY_PRELU, by_floats))
        map_block(block, forms_of(block, 2), &f, clamp);
}

#endif

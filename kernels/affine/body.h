/* The affine kernel, for whichever lanes were included before it. */
#ifndef QRT_KERNELS_AFFINE_BODY_H
#define QRT_KERNELS_AFFINE_BODY_H

#include "kernels/affine/affine.h"
#include "kernels/lanes/map.h"

ALWAYS_INLINE floats evaluate(const struct formula *formula, const floats *inputs) {
    (void)formula;
    return fused(inputs[0], inputs[1], inputs[2]);
}

/* Constants that change along the row, and constants that do not. */
ALWAYS_INLINE bool convert(const struct block *block, enum form from, enum form to,
                           struct clamp clamp) {
    struct forms forms = forms_of(block, 3);
    return map_if(block, forms, (struct forms){to, {from, FLOATS, FLOATS}}, NULL, clamp) ||
           map_if(block, forms, (struct forms){to, {from, ONE_FLOAT, ONE_FLOAT}}, NULL, clamp);
}

static void run_affine(const struct block *block, struct clamp clamp) {
    if (!convert(block, BYTES, BYTES, clamp) && !convert(block, FLOATS, BYTES, clamp) &&
        !convert(block, BYTES, FLOATS, clamp))
        map_block(block, forms_of(block, 3), NULL, clamp);
}

#endif

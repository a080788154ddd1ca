/* The binary kernel on x86, which hands what suits it to kernels/affine/channels.h. */
#ifndef QRT_KERNELS_BINARY_BY_CHANNEL_H
#define QRT_KERNELS_BINARY_BY_CHANNEL_H

#include "kernels/affine/channels.h"
#include "kernels/binary/body.h"

ALWAYS_INLINE struct channel_constants constants_at(const struct block *block,
                                                    const struct formula *formula, int64_t x) {
    floats b =
        load_form(block->inputs[1].data, form_of(block->inputs[1]), x, LANES) - formula->right_zero;
    return (struct channel_constants){b * formula->right_scale, formula->offset};
}

/* A product with one row that repeats is an affine map. */
static void run_by_channel(const struct block *block, const struct binary_formula *given) {
    const struct formula formula = spread_formula(given);
    bool suits = given->function == BINARY_MULTIPLY && form_of(block->output) == BYTES &&
                 form_of(block->inputs[0]) == BYTES && block->inputs[1].stride == 0;
    struct block rest =
        suits ? map_channels(block, &formula, &given->left_zero, given->clamp) : *block;
    if (rest.width == block->width)
        run_binary(&rest, given);
    else if (rest.width > 0)
        qrt_binary_avx2.run(&rest, given); /* Its batches are the narrowest. */
}

#endif

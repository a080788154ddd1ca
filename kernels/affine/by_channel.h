/* The affine kernel on x86, which hands what suits it to kernels/affine/channels.h. */
#ifndef QRT_KERNELS_AFFINE_BY_CHANNEL_H
#define QRT_KERNELS_AFFINE_BY_CHANNEL_H

#include "kernels/affine/body.h"
#include "kernels/affine/channels.h"

ALWAYS_INLINE struct channel_constants constants_at(const struct block *block,
                                                    const struct formula *formula, int64_t x) {
    (void)formula;
    return (struct channel_constants){load_form(block->inputs[1].data, FLOATS, x, LANES),
                                      load_form(block->inputs[2].data, FLOATS, x, LANES)};
}

static void run_by_channel(const struct block *block, struct clamp clamp) {
    bool suits = same_forms(forms_of(block, 3), (struct forms){BYTES, {BYTES, FLOATS, FLOATS}}) &&
                 block->inputs[1].stride == 0 && block->inputs[2].stride == 0;
    struct block rest = suits ? map_channels(block, NULL, NULL, clamp) : *block;
    if (rest.width == block->width)
        run_affine(&rest, clamp);
    else if (rest.width > 0)
        qrt_affine_avx2.run(&rest, clamp); /* Its batches are the narrowest. */
}

#endif

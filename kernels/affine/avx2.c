#include "kernels/affine/avx2_channels.h"
#include "kernels/affine/body.h"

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
    if (rest.width > 0)
        run_affine(&rest, clamp);
}

const struct affine_kernels qrt_affine_avx2 = {.run = run_by_channel};

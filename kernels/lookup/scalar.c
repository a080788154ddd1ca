#include "kernels/lookup/lookup.h"

static void look_up(const struct lookup_block *block) {
    const struct lookup_block b = *block;
    for (int64_t row = 0; row < b.rows; row++) {
        const uint8_t *input = b.input + row * b.input_stride;
        uint8_t *output = b.output + row * b.output_stride;
        for (int64_t x = 0; x < b.width; x++)
            output[x] = b.table[input[x]];
    }
}

const struct lookup_kernels qrt_lookup_scalar = {.run = look_up};

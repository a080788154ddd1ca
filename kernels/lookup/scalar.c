#include "kernels/lookup/lookup.h"

void qrt_lookup_columns(const struct lookup_block *block, int64_t first) {
    const struct lookup_block b = *block;
    for (int64_t row = 0; row < b.rows; row++) {
        const uint8_t *input = b.input + row * b.input_stride;
        uint8_t *output = b.output + row * b.output_stride;
        for (int64_t x = first; x < b.width; x++)
            output[x] = b.table[input[x]];
    }
}

static void look_up(const struct lookup_block *block) {
    qrt_lookup_columns(block, 0);
}

const struct lookup_kernels qrt_lookup_scalar = {.run = look_up};

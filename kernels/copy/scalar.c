#include "kernels/copy/copy.h"

#include <string.h>

ALWAYS_INLINE void copy_sized(const struct block *block, int64_t size) {
    const struct plane from = block->inputs[0];
    const struct plane to = block->output;
    const int64_t width = block->width;
    for (int64_t y = 0; y < block->rows; y++) {
        const uint8_t *input = from.data + y * from.stride;
        uint8_t *output = to.data + y * to.stride;
        if (from.step == size && to.step == size)
            memmove(output, input, (size_t)(width * size));
        else
            for (int64_t x = 0; x < width; x++)
                memmove(output + x * to.step, input + x * from.step, (size_t)size);
    }
}

void qrt_copy_elements(const struct block *block) {
    if (block->output.element_bytes == 1)
        copy_sized(block, 1);
    else if (block->output.element_bytes == 4)
        copy_sized(block, 4);
    else
        copy_sized(block, 8);
}

const struct copy_kernels qrt_copy_scalar = {.run = qrt_copy_elements};

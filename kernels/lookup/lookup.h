/* out = table[in]: any function of one byte, such as a chain of activations. */
#ifndef QRT_KERNELS_LOOKUP_LOOKUP_H
#define QRT_KERNELS_LOOKUP_LOOKUP_H

#include "kernels/common.h"

enum { LOOKUP_ENTRIES = 256 };

/* `rows` of `width` bytes. The output may be the input itself. Reads exactly, so a task may work in
 * place beside its neighbours. */
struct lookup_block {
    const uint8_t *table; /* [LOOKUP_ENTRIES] */
    const uint8_t *input;
    uint8_t *output;
    int64_t rows, width;
    int64_t input_stride, output_stride; /* From row to row. */
};

struct lookup_kernels {
    void (*run)(const struct lookup_block *block);
};

extern const struct lookup_kernels qrt_lookup_scalar, qrt_lookup_avx2, qrt_lookup_avx512,
    qrt_lookup_vbmi, qrt_lookup_neon;

/* The portable kernel, on the columns from `first` on: what the others leave over. */
void qrt_lookup_columns(const struct lookup_block *block, int64_t first);

#endif

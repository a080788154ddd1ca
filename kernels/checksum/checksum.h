/* CRC-32C. A state is a polynomial over GF(2), with x^0 in its top bit. */
#ifndef QRT_KERNELS_CHECKSUM_CHECKSUM_H
#define QRT_KERNELS_CHECKSUM_CHECKSUM_H

#include "kernels/common.h"

struct checksum_kernels {
    /* The state after `size` more bytes, at any alignment, with no inversion. Reads exactly. */
    uint32_t (*update)(uint32_t state, const uint8_t *bytes, size_t size);
};

extern const struct checksum_kernels qrt_checksum_scalar, qrt_checksum_avx2, qrt_checksum_dotprod;

static inline uint32_t crc_times_x(uint32_t state) {
    return (state >> 1) ^ (state & 1 ? 0x82F63B78U : 0);
}

#endif

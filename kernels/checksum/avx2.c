/* Every CPU with AVX2 has the CRC instruction of SSE4.2. */
#include "kernels/checksum/streams.h"

#include <immintrin.h>

static inline uint32_t add_word(uint32_t state, uint64_t word) {
    return (uint32_t)_mm_crc32_u64(state, word);
}

static inline uint32_t add_byte(uint32_t state, uint8_t byte) {
    return _mm_crc32_u8(state, byte);
}

static uint32_t update(uint32_t state, const uint8_t *bytes, size_t size) {
    return crc_update((struct crc_instructions){add_word, add_byte}, state, bytes, size);
}

const struct checksum_kernels qrt_checksum_avx2 = {update};

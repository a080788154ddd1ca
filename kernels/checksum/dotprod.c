/* The CRC instructions are optional in Armv8.0, but every CPU with dot products has them. */
#include "kernels/checksum/streams.h"

#include <arm_acle.h>

static inline uint32_t add_word(uint32_t state, uint64_t word) {
    return __crc32cd(state, word);
}

static inline uint32_t add_byte(uint32_t state, uint8_t byte) {
    return __crc32cb(state, byte);
}

static uint32_t update(uint32_t state, const uint8_t *bytes, size_t size) {
    return crc_update((struct crc_instructions){add_word, add_byte}, state, bytes, size);
}

const struct checksum_kernels qrt_checksum_dotprod = {update};

/* The body for CPUs with a CRC instruction. That takes three cycles and can start on each, so a
 * long input runs as several streams, whose states are then joined. */
#ifndef QRT_KERNELS_CHECKSUM_STREAMS_H
#define QRT_KERNELS_CHECKSUM_STREAMS_H

#include "kernels/checksum/checksum.h"

#include <string.h>

enum {
    CRC_STREAMS = 4,
    CRC_MIN_STREAMED = 16384, /* Below this, joining costs more than streams save. */
};

struct crc_instructions {
    uint32_t (*word)(uint32_t state, uint64_t word);
    uint32_t (*byte)(uint32_t state, uint8_t byte);
};

static inline uint32_t crc_multiply(uint32_t left, uint32_t right) {
    uint32_t product = 0;
    for (; left; left <<= 1, right = crc_times_x(right))
        product ^= left >> 31 ? right : 0;
    return product;
}

/* x^(8 * size): what `size` more bytes multiply a state by. */
static inline uint32_t crc_shift(size_t size) {
    uint32_t result = 1U << 31;
    for (uint32_t power = 1U << 23; size; size /= 2, power = crc_multiply(power, power))
        if (size & 1)
            result = crc_multiply(result, power);
    return result;
}

ALWAYS_INLINE uint64_t crc_load(const uint8_t *bytes) {
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return word;
}

ALWAYS_INLINE uint32_t crc_update(struct crc_instructions crc, uint32_t state, const uint8_t *bytes,
                                  size_t size) {
    size_t done = 0;
    if (size >= CRC_MIN_STREAMED) {
        size_t length = size / CRC_STREAMS / 8 * 8;
        uint32_t states[CRC_STREAMS] = {state};
        for (size_t at = 0; at < length; at += 8) {
            UNROLL
            for (int i = 0; i < CRC_STREAMS; i++)
                states[i] = crc.word(states[i], crc_load(bytes + i * length + at));
        }
        uint32_t shift = crc_shift(length);
        state = 0;
        UNROLL
        for (int i = 0; i < CRC_STREAMS; i++)
            state = crc_multiply(state, shift) ^ states[i];
        done = CRC_STREAMS * length;
    }
    for (; done + 8 <= size; done += 8)
        state = crc.word(state, crc_load(bytes + done));
    for (; done < size; done++)
        state = crc.byte(state, bytes[done]);
    return state;
}

#endif

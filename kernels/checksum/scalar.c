/* Eight bytes at a time, through eight tables. Building those costs what a few KB of input do. */
#include "kernels/checksum/checksum.h"

#include <string.h>

enum { SLICES = 8 };

/* tables[s][b] is the state after byte b and then s zero bytes. */
static void build_tables(uint32_t tables[SLICES][256]) {
    uint32_t state = 1; /* The top bit of a byte, one step before it leaves. */
    for (int slice = 0; slice < SLICES; slice++) {
        uint32_t *table = tables[slice];
        table[0] = 0;
        for (int bit = 128; bit > 0; bit /= 2) {
            state = crc_times_x(state);
            for (int higher = 0; higher < 256; higher += 2 * bit)
                table[higher + bit] = table[higher] ^ state;
        }
    }
}

static uint32_t update(uint32_t state, const uint8_t *bytes, size_t size) {
    uint32_t tables[SLICES][256];
    build_tables(tables);
    for (; size >= SLICES; bytes += SLICES, size -= SLICES) {
        uint64_t word = 0;
        memcpy(&word, bytes, sizeof word);
        word ^= state;
        state = 0;
        UNROLL
        for (int i = 0; i < SLICES; i++)
            state ^= tables[SLICES - 1 - i][(word >> (8 * i)) & 0xFF];
    }
    for (size_t i = 0; i < size; i++)
        state = (state >> 8) ^ tables[0][(state ^ bytes[i]) & 0xFF];
    return state;
}

const struct checksum_kernels qrt_checksum_scalar = {update};

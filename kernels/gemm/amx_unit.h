/* All the instructions that amx.c needs beyond plain C. bench/model/count_tiles.c puts counters in
 * their place.
 *
 *                        weights                tmm6  tmm7
 *                                              +-----+-----+
 *     A tile is 16 rows  inputs         tmm4   |tmm0 |tmm1 |    A step loads four tiles
 *     of 64 bytes.                             +-----+-----+    for four products.
 *                                       tmm5   |tmm2 |tmm3 |
 *                                              +-----+-----+ */
#ifndef QRT_KERNELS_GEMM_AMX_UNIT_H
#define QRT_KERNELS_GEMM_AMX_UNIT_H

#include "kernels/gemm/amx_epilogue.h"

/* gcc 12's tile loads do not declare the memory that they read. So whatever they read is written
 * before the call, through a pointer, of the function that holds them. */
#define TILE_ZERO(tile) _tile_zero(tile)
#define TILE_LOAD(tile, from, stride) _tile_loadd(tile, from, stride)
#define TILE_STREAM(tile, from, stride) _tile_stream_loadd(tile, from, stride)
#define TILE_PRODUCT(sums, inputs, weights) _tile_dpbusd(sums, inputs, weights)
#define TILE_STORE(tile, to, stride) _tile_stored(tile, to, stride)

ALWAYS_INLINE void configure_tiles(int64_t step_quads) {
    _Alignas(CACHE_LINE) struct {
        uint8_t palette, start_row, reserved[14];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } configuration = {.palette = 1};
    for (int tile = 0; tile < 8; tile++) {
        bool inputs = tile / 2 == 2, weights = tile / 2 == 3;
        configuration.row_bytes[tile] = (uint16_t)(inputs ? 4 * step_quads : TILE_BYTES);
        configuration.rows[tile] = (uint8_t)(weights ? step_quads : TILE_ROWS);
    }
    __asm__ volatile("ldtilecfg %0" : : "m"(configuration) : "memory");
}

ALWAYS_INLINE void release_tiles(void) {
    _tile_release();
}

ALWAYS_INLINE void run_on_vectors(const struct gemm *gemm, const struct gemm_block *block,
                                  void *scratch) {
    qrt_gemm_avx512.run(gemm, block, scratch);
}

/* May read and write up to 63 bytes more. */
ALWAYS_INLINE void copy_loosely(uint8_t *to, const uint8_t *from, int64_t bytes) {
    if (bytes <= 16)
        _mm_storeu_si128((__m128i *)to, load_128(from));
    else if (bytes <= 32)
        store_256(to, load_256(from));
    else
        for (int64_t done = 0; done < bytes; done += CACHE_LINE)
            _mm512_storeu_si512(to + done, _mm512_loadu_si512(from + done));
}

#endif

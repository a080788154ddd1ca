/* The portable Winograd: one tile at a time. Scratch: its inputs' points, int16 [36][depth]. */
#include "kernels/winograd/narrow.h"

static int64_t scratch_bytes(int64_t depth, int64_t tiles) {
    (void)tiles;
    return WINOGRAD_POINTS * round_up(depth, CHANNEL_BLOCK) * (int64_t)sizeof(int16_t);
}

static void transform_tile(const struct gemm *gemm, struct winograd_tile tile, u16x16 *points) {
    int64_t chunks = divide_up(gemm->shape.depth, CHANNEL_BLOCK);
    const uint8_t *corner = gemm->input + gemm_offset(gemm->input_strides, tile.place);
    for (int64_t chunk = 0; chunk < chunks; chunk++, corner += CHANNEL_BLOCK) {
        u16x16 lines[WINOGRAD_POINTS];
        for (int x = 0; x < WINOGRAD_SPAN; x++) {
            u16x16 column[WINOGRAD_SPAN];
            for (int y = 0; y < WINOGRAD_SPAN; y++) {
                const uint8_t *pixel = corner +
                                       winograd_input_index(y, tile.height) * gemm->tap_line +
                                       winograd_input_index(x, tile.width) * gemm->tap_pixel;
                for (int k = 0; k < CHANNEL_BLOCK; k++)
                    column[y][k] = pixel[k];
            }
            transform_inputs(column, lines + x, WINOGRAD_SPAN);
        }
        for (int y = 0; y < WINOGRAD_POINTS; y += WINOGRAD_SPAN)
            transform_inputs(lines + y, points + y * chunks + chunk, chunks);
    }
}

static void multiply_point(const int16_t *inputs, const int16_t *weights, int64_t depth,
                           u32x8 sums[2]) {
    uint32_t parts[CHANNEL_BLOCK][2] = {{0}};
    for (int64_t k = 0; k < depth; k += 2, weights += 2 * CHANNEL_BLOCK)
        for (int n = 0; n < CHANNEL_BLOCK; n++)
            for (int i = 0; i < 2; i++)
                parts[n][i] += (uint32_t)(inputs[k + i] * weights[2 * n + i]);
    for (int n = 0; n < CHANNEL_BLOCK; n++)
        sums[n / 8][n % 8] = parts[n][0] + parts[n][1];
}

static void run(const struct gemm *gemm, const struct winograd_block *block, void *scratch) {
    int64_t depth = round_up(gemm->shape.depth, CHANNEL_BLOCK);
    int64_t end = block->first_column + block->columns;
    struct gemm_block line = {.first_column = block->first_column, .columns = block->columns};
    for (int64_t index = 0; index < block->tiles; index++) {
        struct winograd_tile tile = winograd_tile_of(gemm, block->first_tile + index);
        transform_tile(gemm, tile, scratch);
        for (int64_t column = block->first_column; column < end; column += CHANNEL_BLOCK) {
            const int16_t *weights = block->weights + column * WINOGRAD_POINTS * depth;
            u32x8 points[WINOGRAD_POINTS][2], sums[WINOGRAD_TILE * WINOGRAD_TILE][2];
            for (int point = 0; point < WINOGRAD_POINTS; point++)
                multiply_point((const int16_t *)scratch + point * depth,
                               weights + point * depth * CHANNEL_BLOCK, depth, points[point]);
            restore_tile(points, gemm->constants[column / CHANNEL_BLOCK].initial, tile.width, sums);
            for (int64_t i = 0; i < tile.height * tile.width; i++) {
                line.first_row = winograd_row(gemm, tile, i / tile.width);
                qrt_gemm_finish_row(gemm, &line, i % tile.width, column, (const int32_t *)sums[i]);
            }
        }
    }
}

const struct winograd_kernels qrt_winograd_scalar = {
    .name = "winograd_scalar",
    .strip_columns = CHANNEL_BLOCK,
    .cached_tiles = 18,
    .streamed_tiles = 18,
    .macs_per_cycle = 2,
    .input_cycles = 600,
    .output_cycles = 3000,
    .scratch_bytes = scratch_bytes,
    .run = run,
};

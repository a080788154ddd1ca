/* The AVX2 gemm: cuts a block into chunks of rows, those into tiles, and takes each tile through a
 * band of panels. avx2_sweep.c multiplies, and avx2_epilogue.c requantizes. */
#include "kernels/gemm/avx2_epilogue.h"
#include "kernels/gemm/avx2_row.h"
#include "kernels/gemm/avx2_sweep.h"

enum {
    CHUNK_ROWS = 112,    /* Whose addresses are worked out at once, and shared by all panels. */
    BAND_BYTES = 16384,  /* Of weights, which stay in L1 while a chunk's tiles pass. */
    MAX_TILE_ROWS = 56,  /* Shallow layers need long sweeps to repay each panel's calls. */
    DEEP_TILE_ROWS = 28, /* Deep ones need the room in L1. */
    MIN_TILE_ROWS = 12,  /* Below this, loading slabs costs more than crowding does. */
    DEEP_PANEL_BYTES = 4096,
};

/* A sweep reads a quarter of a cache line from each row, so the lines must stay in L1 for the next
 * three. Rows whose stride is a large power of two crowd into few of its sets. */
static int64_t uncrowded_rows(int64_t stride) {
    enum { WAY_BYTES = 4096, USABLE_WAYS = 4 };
    return USABLE_WAYS * (WAY_BYTES >> __builtin_ctzll((uint64_t)stride | WAY_BYTES));
}

/* Where enough panels repay it, crowded rows are first copied to an odd number of lines apart.
 * Returns that stride, or 0. */
static int64_t copy_stride(const struct gemm *gemm) {
    enum { MIN_COLUMNS = 64, MAX_DEPTH = 4096 };

    struct gemm_shape shape = gemm->shape;
    if (shape.taps > 1 || shape.columns < MIN_COLUMNS || shape.depth > MAX_DEPTH ||
        uncrowded_rows(gemm->input_strides.pixel) >= DEEP_TILE_ROWS)
        return 0;
    return (divide_up(shape.depth, CACHE_LINE) | 1) * CACHE_LINE;
}

static int64_t scratch_bytes(const struct gemm *gemm, int64_t rows) {
    return copy_stride(gemm) * min_i64(rows, CHUNK_ROWS);
}

/* Cuts `rows` evenly into parts of at most `most`, which is a multiple of SWEEP_ROWS. */
static int64_t even_part(int64_t rows, int64_t most) {
    return round_up(divide_up(rows, divide_up(rows, most)), SWEEP_ROWS);
}

struct chunk {
    int64_t index, rows; /* Within the block. */
    int64_t tile_rows;
    /* Each row's address, with room for list_rows to overshoot. */
    const uint8_t *inputs[CHUNK_ROWS + 3], *residuals[CHUNK_ROWS + 3];
    uint8_t *outputs[CHUNK_ROWS + 3];
};

/* Writes the addresses of the next `count` pixels of a line, four at a time. */
ALWAYS_INLINE void list_rows(void *list, const void *base, const struct gemm_strides *strides,
                             struct gemm_place place, int64_t count) {
    int64_t stride = strides->pixel;
    __m256i addresses =
        _mm256_add_epi64(_mm256_set1_epi64x((intptr_t)base + gemm_offset(*strides, place)),
                         _mm256_setr_epi64x(0, stride, 2 * stride, 3 * stride));
    for (__m256i *next = list; count > 0; count -= 4, next++) {
        store_256(next, addresses);
        addresses = _mm256_add_epi64(addresses, _mm256_set1_epi64x(4 * stride));
    }
}

static void locate_rows(const struct gemm *gemm, int64_t first_row, struct chunk *chunk) {
    struct gemm_place place = gemm_place_of(gemm, first_row);
    for (int64_t row = 0, count; row < chunk->rows; row += count) {
        count = min_i64(chunk->rows - row, gemm->width - place.pixel);
        list_rows(chunk->inputs + row, gemm->input, &gemm->input_strides, place, count);
        list_rows(chunk->outputs + row, gemm->output, &gemm->output_strides, place, count);
        if (gemm->residual)
            list_rows(chunk->residuals + row, gemm->residual, &gemm->residual_strides, place,
                      count);
        gemm_advance(gemm, &place, count);
    }
}

static void lay_out_chunk(const struct gemm *gemm, int64_t first_row, struct chunk *chunk,
                          uint8_t *scratch) {
    locate_rows(gemm, first_row, chunk);
    int64_t stride = copy_stride(gemm);
    for (int64_t row = 0; stride != 0 && row < chunk->rows; row++)
        chunk->inputs[row] =
            memcpy(scratch + row * stride, chunk->inputs[row], (size_t)gemm->shape.depth);
    int64_t most =
        max_i64(uncrowded_rows(stride != 0 ? stride : gemm->input_strides.pixel), MIN_TILE_ROWS);
    most = min_i64(most, gemm_panel_bytes(gemm->shape) > DEEP_PANEL_BYTES ? DEEP_TILE_ROWS
                                                                          : MAX_TILE_ROWS);
    chunk->tile_rows = even_part(chunk->rows, most);
}

static void run_tile(const struct gemm *gemm, struct gemm_tile *tile, struct gemm_sums *finished,
                     int64_t column, int64_t end) {

    tile->weights = gemm_panel(gemm, column);
    for (; column < end; column += CHANNEL_BLOCK) {
        finished->column = column;
        finished->columns = min_i64(end - column, CHANNEL_BLOCK);
        tile->initial = gemm->constants[column / CHANNEL_BLOCK].initial;
        qrt_gemm_multiply_avx2(gemm, tile, finished->columns);
        qrt_gemm_finish_avx2(gemm, finished);
    }
}

static void run_chunk(const struct gemm *gemm, const struct gemm_block *block,
                      const struct chunk *chunk) {
    _Alignas(CACHE_LINE) int32_t sums[MAX_TILE_ROWS][CHANNEL_BLOCK];
    int64_t index = chunk->index, rows = chunk->rows, tile_rows = chunk->tile_rows;
    int64_t band = max_i64(BAND_BYTES / gemm_panel_bytes(gemm->shape), 1) * CHANNEL_BLOCK;
    int64_t end = block->first_column + block->columns;
    struct gemm_tile tile = {.sums = sums,
                             .pace = divide_up(GEMM_QUAD_BYTES, divide_up(rows, tile_rows))};
    for (int64_t column = block->first_column; column < end; column += band) {
        /* The next band's weights are fetched evenly over this one's work. */
        int64_t band_end = min_i64(column + band, end);
        bool again = band_end == end && index + rows < block->rows;
        tile.ahead = (uintptr_t)gemm_panel(gemm, again ? block->first_column : band_end);
        for (int64_t row = 0; row < rows; row += tile_rows) {
            tile.inputs = chunk->inputs + row;
            tile.rows = min_i64(tile_rows, rows - row);
            struct gemm_sums finished = {
                .sums = sums,
                .rows = tile.rows,
                .outputs = chunk->outputs + row,
                .residuals = chunk->residuals + row,
                .row_terms = block->row_terms ? block->row_terms + index + row : NULL,
                .row_scales = block->row_scales ? block->row_scales + index + row : NULL,
            };
            run_tile(gemm, &tile, &finished, column, band_end);
        }
    }
}

static void run(const struct gemm *gemm, const struct gemm_block *block, void *scratch) {
    if (block->rows == 1) {
        qrt_gemm_run_row_avx2(gemm, block);
        return;
    }
    int64_t rows = even_part(block->rows, CHUNK_ROWS);
    struct chunk chunk;
    for (chunk.index = 0; chunk.index < block->rows; chunk.index += rows) {
        chunk.rows = min_i64(rows, block->rows - chunk.index);
        lay_out_chunk(gemm, block->first_row + chunk.index, &chunk, scratch);
        run_chunk(gemm, block, &chunk);
    }
}

const struct gemm_kernels qrt_gemm_avx2 = {
    .name = "gemm_avx2",
    .tile_rows = SWEEP_ROWS,
    .tile_columns = CHANNEL_BLOCK,
    .macs_per_cycle = {24, 30, 38, 42},
    .scratch_bytes = scratch_bytes,
    .run = run,
    .honours_bound = qrt_gemm_honours_bound_avx2,
};

/* The AVX2 gemm.
 *
 * Sixteen registers cannot hold a tile's int32 sums beside the int16 ones that a weight bound
 * allows. So the weights stay in registers and the sums in L1: a slab of one panel (16 deep, in 8
 * registers) is loaded once and swept down the rows of a tile, which may be any number, anywhere.
 *
 *     For each row of a slab   Multiplies   Other   Cycles, with two multipliers among four pipes
 *     G = 8                        10          8        5
 *     G = 4                        12          8        6
 *     G = 2                        16          8        8
 *     unbounded (8 deep)            8         12        5 */
#include "kernels/gemm/avx2_epilogue.h"

enum {
    SLAB_QUADS = 4,
    WIDENED_SLAB_QUADS = 2, /* Widened weights take twice the registers. */
    MAX_TILE_ROWS = 56,
    CHUNK_ROWS = 112,      /* Whose addresses are worked out at once, and shared by all panels. */
    PREFETCH_BYTES = 2048, /* Ahead of the weights: about DRAM's latency, at a short tile's pace. */
};

/* The constants that a loop is compiled for. */
struct form {
    int bound;
    int halves; /* Of a panel: 1 where it has 8 columns or fewer. */
    int quads;  /* In the slab. */
    bool first; /* The sums start here, from `initial`. */
};

struct tile {
    const uint8_t *const *inputs;
    int64_t rows; /* Even. */
    const int8_t *weights;
    const int32_t *initial;
    int32_t (*sums)[CHANNEL_BLOCK];
};

ALWAYS_INLINE void add_bounded(struct form form, __m256i weights[SLAB_QUADS][2],
                               const uint8_t *input, __m256i sums[2]) {
    __m256i lanes[2] = {0};
    UNROLL
    for (int quad = 0; quad < form.quads; quad++) {
        __m256i bytes = broadcast_32(input + 4 * quad);
        int position = quad % (form.bound / 2);
        UNROLL
        for (int half = 0; half < form.halves; half++) {
            __m256i pairs = _mm256_maddubs_epi16(bytes, weights[quad][half]);
            lanes[half] = position == 0 ? pairs : _mm256_add_epi16(lanes[half], pairs);
            if (position + 1 == form.bound / 2 || quad + 1 == form.quads)
                sums[half] = _mm256_add_epi32(sums[half],
                                              _mm256_madd_epi16(lanes[half], _mm256_set1_epi16(1)));
        }
    }
}

/* weights[2 * quad] holds a quad's even weights as int16, and the next its odd ones. */
ALWAYS_INLINE void add_widened(struct form form, __m256i weights[SLAB_QUADS][2],
                               const uint8_t *input, __m256i sums[2]) {
    UNROLL
    for (int quad = 0; quad < form.quads; quad++) {
        __m256i bytes = broadcast_32(input + 4 * quad);
        __m256i even = _mm256_and_si256(bytes, _mm256_set1_epi16(UINT8_MAX));
        __m256i odd = _mm256_srli_epi16(bytes, 8);
        UNROLL
        for (int half = 0; half < form.halves; half++) {
            __m256i sum = _mm256_add_epi32(_mm256_madd_epi16(even, weights[2 * quad][half]),
                                           _mm256_madd_epi16(odd, weights[2 * quad + 1][half]));
            sums[half] = _mm256_add_epi32(sums[half], sum);
        }
    }
}

ALWAYS_INLINE void load_slab(struct form form, const int8_t *from, __m256i weights[SLAB_QUADS][2]) {
    UNROLL
    for (int quad = 0; quad < form.quads; quad++) {
        prefetch(from, quad * GEMM_QUAD_BYTES + PREFETCH_BYTES);
        UNROLL
        for (int half = 0; half < form.halves; half++) {
            __m256i bytes = load_256(from + quad * GEMM_QUAD_BYTES + 32 * half);
            if (form.bound != 0) {
                weights[quad][half] = bytes;
            } else {
                weights[2 * quad][half] = _mm256_srai_epi16(_mm256_slli_epi16(bytes, 8), 8);
                weights[2 * quad + 1][half] = _mm256_srai_epi16(bytes, 8);
            }
        }
    }
}

/* Adds the tile's next slab, whose inputs lie `offset` into each row. */
ALWAYS_INLINE void sweep(struct form form, struct tile *tile, int64_t offset) {
    __m256i weights[SLAB_QUADS][2];
    load_slab(form, tile->weights, weights);
    tile->weights += form.quads * GEMM_QUAD_BYTES;

    const uint8_t *const *inputs = tile->inputs;
    int32_t(*kept)[CHANNEL_BLOCK] = tile->sums;
    __m256i initial[2] = {load_256(tile->initial), load_256(tile->initial + 8)};
    do {
        UNROLL
        for (int row = 0; row < ROW_STEP; row++) {
            __m256i sums[2];
            UNROLL
            for (int half = 0; half < form.halves; half++)
                sums[half] = form.first ? initial[half] : load_256(kept[row] + 8 * half);
            if (form.bound != 0)
                add_bounded(form, weights, inputs[row] + offset, sums);
            else
                add_widened(form, weights, inputs[row] + offset, sums);
            UNROLL
            for (int half = 0; half < form.halves; half++)
                store_256(kept[row] + 8 * half, sums[half]);
        }
        kept += ROW_STEP;
        inputs += ROW_STEP;
    } while (inputs < tile->inputs + tile->rows);
}

/* Sweeps a full slab, or all the quads that are left. */
ALWAYS_INLINE void sweep_up_to(struct form form, struct tile *tile, int64_t offset, int64_t left) {
    if (left >= form.quads) {
        sweep(form, tile, offset);
        return;
    }
    UNROLL
    for (int quads = 1; quads < SLAB_QUADS; quads++)
        if (quads < form.quads && left == quads)
            sweep((struct form){form.bound, form.halves, quads, form.first}, tile, offset);
}

ALWAYS_INLINE void multiply(int bound, int halves, const struct gemm *gemm, struct tile tile) {
    struct form form = {bound, halves, bound != 0 ? SLAB_QUADS : WIDENED_SLAB_QUADS, false};
    int64_t quads = (gemm->shape.depth + 3) >> 2;
    sweep_up_to((struct form){bound, halves, form.quads, true}, &tile, 0, quads);

    int64_t quad = form.quads, x = 0, line = 0;
    for (int64_t taps = gemm->shape.taps; taps > 0; taps--, quad = 0) {
        int64_t tap = line + x * gemm->tap_pixel;
        for (; quad < quads; quad += form.quads)
            sweep_up_to(form, &tile, tap + 4 * quad, quads - quad);
        if (++x == gemm->window_width) {
            x = 0;
            line += gemm->tap_line;
        }
    }
}

/* In the order of gemm_bound_index, then by halves. */
#define LOOPS(X) X(0, 1) X(0, 2) X(2, 1) X(2, 2) X(4, 1) X(4, 2) X(8, 1) X(8, 2)

#define X(bound, halves)                                                                           \
    static void multiply_##bound##_##halves(const struct gemm *gemm, const struct tile *tile) {    \
        multiply(bound, halves, gemm, *tile);                                                      \
    }
LOOPS(X)
#undef X

typedef void multiply_function(const struct gemm *gemm, const struct tile *tile);
#define X(bound, halves) multiply_##bound##_##halves,
static multiply_function *const loops[] = {LOOPS(X)};
#undef X

/* A sweep reads a quarter of a cache line from each row, so the lines must stay in L1 for the next
 * three. Rows whose stride is a large power of two crowd into few of its sets. */
static int64_t choose_tile_rows(const struct gemm *gemm, int64_t rows) {
    enum { WAY_BYTES = 4096, USABLE_WAYS = 7 };
    int64_t sets = WAY_BYTES >> __builtin_ctzll((uint64_t)gemm->input_strides.pixel | WAY_BYTES);
    int64_t most = min_i64(sets * USABLE_WAYS, MAX_TILE_ROWS);
    return round_up(divide_up(rows, divide_up(rows, most)), ROW_STEP);
}

struct addresses {
    const uint8_t *inputs[CHUNK_ROWS], *residuals[CHUNK_ROWS];
    uint8_t *outputs[CHUNK_ROWS];
};

/* An odd last row is computed twice. */
static void locate_rows(const struct gemm *gemm, int64_t first, int64_t rows,
                        struct addresses *to) {
    struct gemm_place place = gemm_place_of(gemm, first);
    const uint8_t *residual = gemm->residual ? gemm->residual : gemm->input;
    struct gemm_strides input_strides = gemm->input_strides, output_strides = gemm->output_strides;
    struct gemm_strides residual_strides = gemm->residual_strides;
    for (int64_t row = 0; row < rows;) {
        int64_t run = min_i64(rows - row, gemm->width - place.pixel);
        const uint8_t *inputs = gemm->input + gemm_offset(input_strides, place);
        const uint8_t *residuals = residual + gemm_offset(residual_strides, place);
        uint8_t *outputs = (uint8_t *)gemm->output + gemm_offset(output_strides, place);
        for (int64_t i = 0; i < run; i++, row++) {
            to->inputs[row] = inputs + i * input_strides.pixel;
            to->residuals[row] = residuals + i * residual_strides.pixel;
            to->outputs[row] = outputs + i * output_strides.pixel;
        }
        gemm_advance(gemm, &place, run);
    }
    for (int64_t row = rows; row % ROW_STEP != 0; row++) {
        to->inputs[row] = to->inputs[row - 1];
        to->residuals[row] = to->residuals[row - 1];
        to->outputs[row] = to->outputs[row - 1];
    }
}

static void run_chunk(const struct gemm *gemm, const struct gemm_block *block, int64_t index,
                      int64_t rows) {
    _Alignas(CACHE_LINE) int32_t sums[CHUNK_ROWS][CHANNEL_BLOCK];
    struct addresses addresses;
    locate_rows(gemm, block->first_row + index, rows, &addresses);
    int64_t tile_rows = choose_tile_rows(gemm, rows);
    int64_t end = block->first_column + block->columns;
    for (int64_t column = block->first_column; column < end; column += CHANNEL_BLOCK) {
        struct gemm_sums finished = {
            .sums = sums,
            .rows = rows,
            .column = column,
            .columns = min_i64(end - column, CHANNEL_BLOCK),
            .outputs = addresses.outputs,
            .residuals = addresses.residuals,
            .row_terms = block->row_terms ? block->row_terms + index : NULL,
            .row_scales = block->row_scales ? block->row_scales + index : NULL,
        };
        multiply_function *loop = loops[2 * gemm_bound_index(gemm->bound) + (finished.columns > 8)];
        struct tile tile = {
            .weights = gemm_panel(gemm, column),
            .initial = gemm->constants[column / CHANNEL_BLOCK].initial,
        };
        for (int64_t row = 0; row < rows; row += tile_rows) {
            tile.inputs = addresses.inputs + row;
            tile.rows = min_i64(tile_rows, rows - row);
            tile.sums = sums + row;
            loop(gemm, &tile);
        }
        qrt_gemm_finish_avx2(gemm, &finished);
    }
}

static void run(const struct gemm *gemm, const struct gemm_block *block, void *scratch) {
    (void)scratch;
    int64_t rows = round_up(divide_up(block->rows, divide_up(block->rows, CHUNK_ROWS)), ROW_STEP);
    for (int64_t index = 0; index < block->rows; index += rows)
        run_chunk(gemm, block, index, min_i64(rows, block->rows - index));
}

const struct gemm_kernels qrt_gemm_avx2 = {
    .name = "gemm_avx2",
    .tile_rows = ROW_STEP,
    .tile_columns = CHANNEL_BLOCK,
    .macs_per_cycle = {24, 30, 39, 45},
    .run = run,
    .honours_bound = qrt_gemm_honours_bound_avx2,
};

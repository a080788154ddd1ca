/* The AMX gemm: 2x2 tiles of sums, which is a pair of input tiles by a strip of two panels.
 *
 *     for each band of strips whose weights fit in L1      the next band's are prefetched
 *         for each pair of input tiles
 *             for each strip of the band
 *                 for each step of the depth:   4 loads, 4 products (64 cycles), and a share of
 *                                               the epilogue of the sums stored before
 *                 store the sums
 *
 * Between two calls the host, or oneDNN, may use the tiles on this thread. So each call configures
 * them once, with one shape for all its steps, and releases them. */
#include "kernels/gemm/amx_unit.h"

enum {
    BAND_BYTES = 32 << 10,    /* Of an L1 of 48 KB. */
    GATHER_BYTES = 256 << 10, /* At once, unless MIN_GATHER_ROWS need more. */
    MIN_GATHER_ROWS = 2 * PAIR_ROWS,

    /* Estimates, to choose between tiles in place, gathered tiles and vectors. */
    CONFIGURE_CYCLES = 300,
    PRODUCT_CYCLES = 16,
    STORE_CYCLES = 24, /* To zero a tile of sums, store it and read it back. */
    COPY_CYCLES = 2,   /* For each cache line gathered. */
    VECTOR_PRODUCTS_PER_CYCLE = 2,
};

/* Where the parts of the scratch begin, after the rows' addresses. */
struct scratch_plan {
    int64_t sums, pairs, slots, gathered, end;
};

static int64_t most_gathered_rows(struct gemm_shape shape) {
    return max_i64(GATHER_BYTES / gathered_stride(shape) / PAIR_ROWS * PAIR_ROWS, MIN_GATHER_ROWS);
}

static struct scratch_plan plan_scratch(const struct gemm *gemm, int64_t rows) {
    int64_t gathered_rows = min_i64(round_up(rows, TILE_ROWS), most_gathered_rows(gemm->shape));
    struct scratch_plan plan = {.sums = qrt_gemm_address_bytes(gemm, rows)};
    plan.pairs = plan.sums + (int64_t)sizeof(int32_t[PAIR_ROWS][STRIP_COLUMNS]);
    plan.slots = plan.pairs + divide_up(rows, 2) * (int64_t)sizeof(struct tile_pair);
    plan.gathered = round_up(plan.slots + rows, CACHE_LINE);
    plan.end = plan.gathered + gathered_rows * gathered_stride(gemm->shape) + CACHE_LINE;
    return plan;
}

static int64_t scratch_bytes(const struct gemm *gemm, int64_t rows) {
    return plan_scratch(gemm, rows).end;
}

/* Products */

/* The weights of one pair's work, and the prefetching that goes with it. */
struct strip {
    const int8_t *weights[2]; /* The second may be NULL. */
    bool streamed;            /* Too large for L1, so they should not push the inputs out of it. */
    uintptr_t ahead;
    int64_t ahead_lines; /* For each step. */
};

/* Each load comes as late as it can, as it must wait for the products that read its register. */
ALWAYS_INLINE void multiply_step(const struct tile_pair *pair, int64_t stride, int64_t input,
                                 const struct strip *strip, int64_t weights) {
    TILE_LOAD(4, pair->inputs[0] + input, stride);
    if (strip->streamed)
        TILE_STREAM(6, strip->weights[0] + weights, GEMM_QUAD_BYTES);
    else
        TILE_LOAD(6, strip->weights[0] + weights, GEMM_QUAD_BYTES);
    TILE_PRODUCT(0, 4, 6);
    if (strip->weights[1]) {
        if (strip->streamed)
            TILE_STREAM(7, strip->weights[1] + weights, GEMM_QUAD_BYTES);
        else
            TILE_LOAD(7, strip->weights[1] + weights, GEMM_QUAD_BYTES);
        TILE_PRODUCT(1, 4, 7);
    }
    if (pair->inputs[1]) {
        TILE_LOAD(5, pair->inputs[1] + input, stride);
        TILE_PRODUCT(2, 5, 6);
        if (strip->weights[1])
            TILE_PRODUCT(3, 5, 7);
    }
}

ALWAYS_INLINE void store_sums(const struct tile_pair *pair, const struct strip *strip,
                              int32_t sums[PAIR_ROWS][STRIP_COLUMNS]) {
    TILE_STORE(0, sums[0], sizeof *sums);
    if (strip->weights[1])
        TILE_STORE(1, sums[0] + CHANNEL_BLOCK, sizeof *sums);
    if (pair->inputs[1]) {
        TILE_STORE(2, sums[TILE_ROWS], sizeof *sums);
        if (strip->weights[1])
            TILE_STORE(3, sums[TILE_ROWS] + CHANNEL_BLOCK, sizeof *sums);
    }
}

/* Clears the backlog while it multiplies, and then stores its own sums in the backlog's place. */
ALWAYS_INLINE void multiply(const struct layout *layout, struct tile_pair pair, struct strip strip,
                            struct backlog backlog, bool plain) {
    struct strip_factors factors = load_strip_factors(&backlog.patch);
    int64_t steps = layout->taps * layout->tap_steps, tap_steps = layout->tap_steps;
    int64_t step_quads = layout->step_quads, stride = layout->stride;
    int64_t last_weights = ((steps - 1) * step_quads - layout->overlap_quads) * GEMM_QUAD_BYTES;
    int64_t share = steps >= TILE_ROWS ? 2 : 2 * divide_up(TILE_ROWS, steps);

    TILE_ZERO(0);
    TILE_ZERO(1);
    TILE_ZERO(2);
    TILE_ZERO(3);
    struct tap_cursor tap = {0};
    for (int64_t step = 0, tap_step = 0; step < steps; step++) {
        multiply_step(&pair, stride, tap.offset + 4 * step_quads * tap_step, &strip,
                      min_i64(step * step_quads * GEMM_QUAD_BYTES, last_weights));
        for (int64_t line = 0; line < strip.ahead_lines; line++, strip.ahead += CACHE_LINE)
            gemm_prefetch_weights(strip.ahead);
        if (plain)
            finish_rows(&backlog, &factors, share);
        else
            finish_any_rows(&backlog, share);
        if (++tap_step == tap_steps) {
            tap_step = 0;
            next_tap(backlog.patch.gemm, &tap);
        }
    }
    compiler_barrier();
    store_sums(&pair, &strip, backlog.sums);
    compiler_barrier();
}

static void run_band(const struct layout *layout, int64_t first_column, int64_t end,
                     struct backlog *backlog) {
    const struct gemm *gemm = backlog->patch.gemm;
    int64_t panel_bytes = gemm_panel_bytes(gemm->shape), steps = layout->taps * layout->tap_steps;
    const int8_t *first_panel = gemm_panel(gemm, first_column);
    struct strip strip = {
        .streamed = 2 * panel_bytes > BAND_BYTES,
        .ahead =
            (uintptr_t)(first_panel + divide_up(end - first_column, CHANNEL_BLOCK) * panel_bytes),
        .ahead_lines = divide_up(2 * layout->step_quads, layout->pair_count),
    };
    struct gemm_patch patch = backlog->patch;
    for (const struct tile_pair *pair = layout->pairs; pair < layout->pairs + layout->pair_count;
         pair++) {
        patch.index = pair->index;
        patch.rows = pair->rows;
        for (patch.column = first_column; patch.column < end; patch.column += STRIP_COLUMNS) {
            patch.columns = min_i64(end - patch.column, STRIP_COLUMNS);
            strip.weights[0] =
                first_panel + (patch.column - first_column) / CHANNEL_BLOCK * panel_bytes;
            strip.weights[1] =
                patch.columns > CHANNEL_BLOCK ? strip.weights[0] + panel_bytes : NULL;
            if ((patch.column - first_column) % CACHE_LINE == 0)
                gemm_prefetch_rows(&patch, patch.rows);
            if (gemm_is_plain(gemm, patch.block))
                multiply(layout, *pair, strip, *backlog, true);
            else
                multiply(layout, *pair, strip, *backlog, false);
            strip.ahead += (uintptr_t)(steps * strip.ahead_lines * CACHE_LINE);
            backlog->patch = patch;
        }
    }
}

static void run_layout(const struct layout *layout, struct backlog *backlog) {
    const struct gemm_block *block = backlog->patch.block;
    int64_t strip_bytes = 2 * gemm_panel_bytes(backlog->patch.gemm->shape);
    int64_t band_columns = max_i64(BAND_BYTES / strip_bytes, 1) * STRIP_COLUMNS;
    int64_t end = block->first_column + block->columns;
    compiler_barrier();
    for (int64_t column = block->first_column; column < end; column += band_columns)
        run_band(layout, column, min_i64(column + band_columns, end), backlog);
}

static void finish_backlog(struct backlog backlog) {
    if (gemm_is_plain(backlog.patch.gemm, backlog.patch.block)) {
        struct strip_factors factors = load_strip_factors(&backlog.patch);
        finish_rows(&backlog, &factors, PAIR_ROWS);
    } else {
        finish_any_rows(&backlog, PAIR_ROWS);
    }
}

/* Gathering */

/* Each copy spills into the place of the next, so they go in order. Whatever pads a tap meets
 * weights of zero, and the weights that the last step reads again meet inputs of zero. */
static void gather(const struct gemm_patch *part, struct layout layout, uint8_t *to) {
    const struct gemm gemm = *part->gemm;
    int64_t tap_bytes = round_up(gemm.shape.depth, 4);
    for (int64_t row = 0; row < part->rows; row++) {
        const uint8_t *from = part->addresses.inputs[part->index + row];
        struct tap_cursor tap = {0};
        for (int64_t i = 0; i < gemm.shape.taps; i++, next_tap(&gemm, &tap))
            copy_loosely(to + row * layout.stride + i * tap_bytes, from + tap.offset, tap_bytes);
    }
    if (layout.overlap_quads == 0)
        return;
    uint8_t *last_step = to + (layout.tap_steps - 1) * TILE_BYTES;
    for (int64_t row = 0; row < part->rows; row++)
        shift_quads_up(last_step + row * layout.stride, layout.overlap_quads);
}

/* All the weights are read again for each part. So a part has about as many rows as the block has
 * columns, and that of a small layer stays in L1. */
static void run_gathered(const struct gemm_patch *whole, struct layout *layout, uint8_t *gathered,
                         struct backlog *backlog) {
    int64_t part_rows = min_i64(max_i64(round_up(whole->columns, PAIR_ROWS), MIN_GATHER_ROWS),
                                most_gathered_rows(whole->gemm->shape));
    struct gemm_patch part = *whole;
    for (; part.index < whole->rows; part.index += part_rows) {
        part.rows = min_i64(whole->rows - part.index, part_rows);
        gather(&part, *layout, gathered);
        deal_gathered(&part, gathered, layout);
        run_layout(layout, backlog);
    }
}

/* Choosing */

static int64_t tile_cycles(const struct gemm_patch *whole, int64_t tiles, int64_t steps) {
    int64_t panels = divide_up(whole->columns, CHANNEL_BLOCK);
    return CONFIGURE_CYCLES + tiles * panels * (steps * PRODUCT_CYCLES + STORE_CYCLES);
}

static int64_t gathered_cycles(const struct gemm_patch *whole) {
    struct gemm_shape shape = whole->gemm->shape;
    return tile_cycles(whole, divide_up(whole->rows, TILE_ROWS), gathered_steps(shape)) +
           whole->rows * shape.taps * divide_up(shape.depth, CACHE_LINE) * COPY_CYCLES;
}

static int64_t vector_cycles(const struct gemm_patch *whole) {
    int64_t quads = gemm_panel_bytes(whole->gemm->shape) / GEMM_QUAD_BYTES;
    return whole->rows * divide_up(whole->columns, CHANNEL_BLOCK) * quads /
           VECTOR_PRODUCTS_PER_CYCLE;
}

static void run(const struct gemm *gemm, const struct gemm_block *block, void *scratch) {
    struct gemm merged = qrt_gemm_merge_taps(gemm);
    struct scratch_plan plan = plan_scratch(gemm, block->rows);
    uint8_t *bytes = scratch;
    struct gemm_patch whole = {
        .gemm = &merged,
        .block = block,
        .addresses = qrt_gemm_locate_rows(gemm, block, scratch),
        .rows = block->rows,
        .column = block->first_column,
        .columns = block->columns,
    };
    struct layout layout = {.pairs = (void *)(bytes + plan.pairs), .slots = bytes + plan.slots};
    int64_t tiles = lay_out_in_place(&whole, &layout);
    int64_t in_place =
        tiles > 0 ? tile_cycles(&whole, tiles, layout.taps * layout.tap_steps) : INT64_MAX;
    int64_t gathered = gathered_cycles(&whole);
    if (vector_cycles(&whole) <= min_i64(in_place, gathered)) {
        run_on_vectors(gemm, block, scratch);
        return;
    }

    struct backlog backlog = {whole, (void *)(bytes + plan.sums), layout.slots, 0};
    backlog.patch.rows = 0;
    backlog.patch.columns = min_i64(block->columns, STRIP_COLUMNS);
    if (gathered < in_place)
        lay_out_gathered(gemm->shape, &layout);
    configure_tiles(layout.step_quads);
    if (gathered < in_place)
        run_gathered(&whole, &layout, bytes + plan.gathered, &backlog);
    else
        run_layout(&layout, &backlog);
    release_tiles();
    finish_backlog(backlog);
}

const struct gemm_kernels qrt_gemm_amx = {
    .name = "gemm_amx",
    .tile_rows = PAIR_ROWS,
    .tile_columns = STRIP_COLUMNS,
    .macs_per_cycle = {600, 600, 600, 600},
    .scratch_bytes = scratch_bytes,
    .run = run,
    .honours_bound = qrt_gemm_honours_bound_avx2,
};

/* The AMX gemm: lays a block out, in place or gathered, and feeds it to the pipeline in bands.
 *
 * Between two calls the host, or oneDNN, may use the tiles on this thread. So each call configures
 * them once, with one shape for all its steps, and releases them. */
#include "kernels/gemm/amx_pipeline.h"

enum {
    BAND_BYTES = 128 << 10,    /* Of weights. The inputs are read again for each band. */
    RESIDENT_BYTES = 24 << 10, /* Of weights that can stay in an L1 of 48 KB. */
    GATHER_BYTES = 256 << 10,  /* At once, unless MIN_GATHER_ROWS need more. */
    MIN_GATHER_ROWS = 2 * PAIR_ROWS,

    /* As measured on Sapphire Rapids, to choose between tiles in place, gathered, and vectors. */
    CALL_CYCLES = 600,
    PRODUCT_CYCLES = 18,
    EPILOGUE_CYCLES = 55, /* Of a tile. Most of it can hide behind products. */
    COPY_CYCLES = 4,      /* For each cache line gathered. */
    VECTOR_EPILOGUE = 5,  /* Instructions for each register of sums. */
    VECTOR_PRODUCTS_PER_CYCLE = 2,
};

static struct depth_cut cut_in_place(const struct gemm *gemm) {
    return cut_depth(gemm->shape.taps, divide_up(gemm->shape.depth, 4));
}

/* A gathered row is one long tap. */
static struct depth_cut cut_gathered(const struct gemm *gemm) {
    return cut_depth(1, gemm_panel_bytes(gemm->shape) / GEMM_QUAD_BYTES);
}

/* An odd number of cache lines, so that a tile's rows spread over the cache's sets. */
static int64_t gathered_stride(const struct gemm *gemm) {
    return (step_count(cut_gathered(gemm)) | 1) * TILE_BYTES;
}

static int64_t most_gathered_rows(const struct gemm *gemm) {
    return max_i64(GATHER_BYTES / gathered_stride(gemm) / PAIR_ROWS * PAIR_ROWS, MIN_GATHER_ROWS);
}

/* Gathering beats tiles that are emptier than a quarter. */
static int64_t most_tiles(int64_t rows) {
    return divide_up(4 * rows, TILE_ROWS);
}

static int64_t band_strips(struct depth_cut cut) {
    int64_t strips = BAND_BYTES / (2 * step_count(cut) * cut.step_quads * GEMM_QUAD_BYTES);
    return max_i64(strips / 2 * 2, 2);
}

static int64_t tail_bytes(struct depth_cut cut) {
    return tail_count(cut) * TILE_QUADS * GEMM_QUAD_BYTES;
}

/* Where the parts of the scratch begin, after the two patches' sums. */
struct scratch_plan {
    int64_t pairs, steps, taps, tails, dump, gathered, end;
};

static struct scratch_plan plan_scratch(const struct gemm *gemm, int64_t rows) {
    struct depth_cut in_place = cut_in_place(gemm), gathered = cut_gathered(gemm);
    int64_t pairs = divide_up(most_tiles(rows), 2);
    int64_t tails = max_i64(band_strips(in_place) * tail_bytes(in_place),
                            band_strips(gathered) * tail_bytes(gathered));
    int64_t gathered_rows = min_i64(round_up(rows, TILE_ROWS), most_gathered_rows(gemm));
    struct scratch_plan plan = {.pairs = 2 * sizeof(patch_sums)};
    plan.steps = plan.pairs + pairs * (int64_t)sizeof(struct tile_pair);
    plan.taps = plan.steps + step_count(in_place) * (int64_t)sizeof(struct depth_step);
    plan.tails = round_up(plan.taps + gemm->shape.taps * (int64_t)sizeof(int64_t), CACHE_LINE);
    plan.dump = plan.tails + 2 * tails;
    plan.gathered = plan.dump + round_up(gemm->shape.columns, STRIP_COLUMNS) * 4;
    plan.end = plan.gathered + gathered_rows * gathered_stride(gemm) + CACHE_LINE;
    return plan;
}

static int64_t scratch_bytes(const struct gemm *gemm, int64_t rows) {
    struct gemm merged = qrt_gemm_merge_taps(gemm);
    return max_i64(plan_scratch(&merged, rows).end, qrt_gemm_address_bytes(gemm, rows));
}

/* One call. */
struct job {
    struct pipeline pipeline;
    void (*run_patch)(struct pipeline *);
    const struct gemm *gemm;
    const struct gemm_block *block;
    struct depth_cut cut;
    int8_t *tails;
    const int8_t *tails_of; /* The band that they belong to. */
    int64_t *taps;          /* Their offsets, for gathering. */
};

static void run_band(struct job *job, const struct tile_pair *pair, int64_t column, int64_t end) {
    struct pipeline *pipeline = &job->pipeline;
    const int8_t *panels[2] = {gemm_panel(job->gemm, column), job->tails};
    const int64_t bytes[2] = {gemm_panel_bytes(job->gemm->shape), tail_bytes(job->cut)};
    for (; column < end; column += STRIP_COLUMNS) {
        pipeline->next = (struct patch){pair, column, min_i64(end - column, STRIP_COLUMNS)};
        for (int i = 0; i < 2; i++) {
            pipeline->weights[i][0] = panels[i];
            pipeline->weights[i][1] = panels[i] + bytes[i];
            panels[i] += 2 * bytes[i];
        }
        job->run_patch(pipeline);
    }
}

/* While a band is multiplied, the next one's weights come into L2. After the last, those that
 * follow in the plan do. */
static void run_pairs(struct job *job, const struct tile_pair *pairs, int64_t count,
                      bool prefetch) {
    const struct gemm_block *block = job->block;
    int64_t end = block->first_column + block->columns;
    int64_t band_columns = band_strips(job->cut) * STRIP_COLUMNS;
    int64_t step_bytes = 2 * job->cut.step_quads * GEMM_QUAD_BYTES;
    job->pipeline.ahead_bytes =
        prefetch ? round_up(divide_up(step_bytes, count), PREFETCH_BYTES) : 0;
    for (int64_t column = block->first_column; column < end; column += band_columns) {
        int64_t band_end = min_i64(column + band_columns, end);
        int64_t panels = divide_up(band_end - column, CHANNEL_BLOCK);
        int64_t bytes = panels * gemm_panel_bytes(job->gemm->shape);
        const int8_t *weights = gemm_panel(job->gemm, column);
        job->pipeline.ahead = (uintptr_t)weights + (uintptr_t)max_i64(bytes, BAND_BYTES);
        job->pipeline.streamed = bytes > RESIDENT_BYTES;
        if (job->tails_of != weights)
            pad_tails(job->cut, weights, panels, job->tails);
        job->tails_of = weights;
        for (int64_t i = 0; i < count; i++)
            run_band(job, &pairs[i], column, band_end);
    }
}

/* Each copy spills into the place of the next, so they go in order. Whatever pads a tap meets
 * weights of zero. */
ALWAYS_INLINE void gather_rows(const struct job *job, struct gemm_place *place, int64_t rows,
                               uint8_t *to, int64_t copied) {
    const struct gemm gemm = *job->gemm;
    const int64_t *taps = job->taps, stride = job->pipeline.stride;
    int64_t tap_bytes = round_up(gemm.shape.depth, 4);
    for (int64_t run; rows > 0; rows -= run) {
        run = min_i64(rows, gemm.width - place->pixel);
        const uint8_t *from = input_at(&gemm, *place);
        for (int64_t row = 0; row < run; row++, to += stride)
            for (int64_t i = 0; i < gemm.shape.taps; i++)
                copy_loosely(to + i * tap_bytes, from + row * gemm.input_strides.pixel + taps[i],
                             copied);
        gemm_advance(&gemm, place, run);
    }
}

static void gather(const struct job *job, struct gemm_place *place, int64_t rows, uint8_t *to) {
    int64_t depth = job->gemm->shape.depth;
    if (depth <= 16)
        gather_rows(job, place, rows, to, 16);
    else if (depth <= 32)
        gather_rows(job, place, rows, to, 32);
    else
        gather_rows(job, place, rows, to, depth);
}

/* All the weights are read again for each part. So a part has about as many rows as the block has
 * columns, and that of a small layer stays in L1. */
static void run_gathered(struct job *job, struct tile_pair *pairs, uint8_t *gathered) {
    const struct gemm_block *block = job->block;
    int64_t part_rows = min_i64(max_i64(round_up(block->columns, PAIR_ROWS), MIN_GATHER_ROWS),
                                most_gathered_rows(job->gemm));
    struct gemm_place place = gemm_place_of(job->gemm, block->first_row);
    struct tap_cursor tap = {0};
    for (int64_t i = 0; i < job->gemm->shape.taps; i++, next_tap(job->gemm, &tap))
        job->taps[i] = tap.offset;
    for (int64_t left = block->rows; left > 0; left -= part_rows) {
        int64_t rows = min_i64(left, part_rows), count = divide_up(rows, PAIR_ROWS);
        gather(job, &place, rows, gathered);
        for (int64_t i = 0; i < count; i++) {
            pairs[i].inputs[0] = gathered + i * PAIR_ROWS * job->pipeline.stride;
            pairs[i].inputs[1] = pairs[i].slots > TILE_ROWS
                                     ? pairs[i].inputs[0] + TILE_ROWS * job->pipeline.stride
                                     : NULL;
        }
        run_pairs(job, pairs, count, left == block->rows);
        pairs += count;
    }
}

/* Choosing */

/* Of one tile of rows, through all of a block's columns. */
static int64_t tile_cycles(const struct gemm_block *block, struct depth_cut cut) {
    int64_t products = step_count(cut) * PRODUCT_CYCLES;
    return divide_up(block->columns, CHANNEL_BLOCK) *
           (max_i64(products, EPILOGUE_CYCLES) + min_i64(products, EPILOGUE_CYCLES) / 4);
}

static int64_t gathered_cycles(const struct gemm *gemm, const struct gemm_block *block) {
    int64_t lines = gemm->shape.taps * divide_up(gemm->shape.depth, CACHE_LINE);
    return divide_up(block->rows, TILE_ROWS) * tile_cycles(block, cut_gathered(gemm)) +
           block->rows * lines * COPY_CYCLES;
}

static int64_t vector_cycles(const struct gemm *gemm, const struct gemm_block *block) {
    int64_t quads = gemm_panel_bytes(gemm->shape) / GEMM_QUAD_BYTES;
    return block->rows * divide_up(block->columns, CHANNEL_BLOCK) * (quads + VECTOR_EPILOGUE) /
           VECTOR_PRODUCTS_PER_CYCLE;
}

static void run(const struct gemm *given, const struct gemm_block *block, void *scratch) {
    static const struct tile_pair no_pair;
    const struct gemm gemm = qrt_gemm_merge_taps(given);
    struct scratch_plan plan = plan_scratch(&gemm, block->rows);
    uint8_t *bytes = scratch;
    struct tile_pair *pairs = (void *)(bytes + plan.pairs);

    int64_t gathered = gathered_cycles(&gemm, block);
    int64_t vectors = vector_cycles(&gemm, block) - CALL_CYCLES;
    int64_t affordable = min_i64(gathered, vectors) / tile_cycles(block, cut_in_place(&gemm));
    int64_t tiles = lay_out_in_place(
        &gemm, block, pairs, min_i64(affordable, most_tiles(block->rows)), bytes + plan.dump);
    if (tiles == 0 && vectors <= gathered) {
        run_on_vectors(given, block, scratch);
        return;
    }

    struct patch none = {&no_pair, block->first_column, 1};
    patch_sums *sums = scratch;
    struct job job = {
        .pipeline = {.epilogue = epilogue_of(&gemm, block),
                     .stride = tiles > 0 ? gemm.input_strides.pixel : gathered_stride(&gemm),
                     .in_tiles = none,
                     .in_memory = none,
                     .sums = sums,
                     .spare = sums + 1},
        .run_patch = patch_runners[form_of(&gemm, block)],
        .gemm = &gemm,
        .block = block,
        .cut = tiles > 0 ? cut_in_place(&gemm) : cut_gathered(&gemm),
        .tails = (int8_t *)(bytes + plan.tails),
        .taps = (void *)(bytes + plan.taps),
    };
    struct depth_step *steps = (void *)(bytes + plan.steps);
    list_steps(&gemm, job.cut, steps);
    set_steps(&job.pipeline, steps, step_count(job.cut));
    configure_tiles(job.cut.step_quads);
    if (tiles > 0) {
        run_pairs(&job, pairs, divide_up(tiles, 2), true);
    } else {
        lay_out_densely(&gemm, block, pairs, bytes + plan.dump);
        run_gathered(&job, pairs, bytes + plan.gathered);
    }
    drain(&job.pipeline);
    release_tiles();
}

const struct gemm_kernels qrt_gemm_amx = {
    .name = "gemm_amx",
    .tile_rows = PAIR_ROWS,
    .tile_columns = STRIP_COLUMNS,
    .macs_per_cycle = {800, 800, 800, 800},
    .scratch_bytes = scratch_bytes,
    .run = run,
    .honours_bound = qrt_gemm_honours_bound_avx2,
};

/* The loops of the AMX gemm. A patch is 2x2 tiles of sums: a pair of input tiles by a strip of two
 * panels. Three patches are under way at once, so that the tile unit never waits:
 *
 *                first step                             later steps
 *     patch n      zero 0, product 0   zero 1, ...        4 loads, 4 products
 *     patch n-1  store 0             store 1
 *     patch n-2                      a piece of the epilogue, or a few, after each product
 *
 * Tile registers are not renamed, and a tile load or store is dozens of micro-ops. So the core
 * cannot find this order by itself: with the stores at the end of their own patch and the epilogue
 * in one lump, a patch of one step takes half as long again. */
#ifndef QRT_KERNELS_GEMM_AMX_PIPELINE_H
#define QRT_KERNELS_GEMM_AMX_PIPELINE_H

#include "kernels/gemm/amx_unit.h"

enum { PREFETCH_BYTES = 2 * CACHE_LINE }; /* L2 fetches the other line of a pair by itself. */

struct patch {
    const struct tile_pair *pair;
    int64_t column, columns;
};

typedef int32_t patch_sums[PAIR_ROWS][STRIP_COLUMNS];

/* It stays in memory: there are loads to spare, but not registers. */
struct pipeline {
    struct epilogue epilogue;
    int64_t stride; /* Between slots. */
    const struct depth_step *steps, *busy_end, *steps_end;
    int64_t pace;          /* The slots to finish after each product, until `busy_end`. */
    int64_t prefetch_pace; /* The slots to prefetch in each step after that. */

    struct patch next, in_tiles, in_memory;
    const int8_t *weights[2][2]; /* The next patch's panels, and then their tails. */
    patch_sums *sums, *spare;    /* Of the patch in memory, and for the one in the tiles. */

    uintptr_t ahead;     /* Weights to prefetch, */
    int64_t ahead_bytes; /* and how many in each step. */
    bool streamed;       /* The weights are too many for L1, and should not push the inputs out. */
};

/* The epilogue is spread evenly over the first one, two or four steps. */
static inline void set_steps(struct pipeline *pipeline, const struct depth_step *steps,
                             int64_t count) {
    int64_t busy = count >= 4 ? 4 : count >= 2 ? 2 : 1;
    pipeline->steps = steps;
    pipeline->busy_end = steps + busy;
    pipeline->steps_end = steps + count;
    pipeline->pace = PAIR_ROWS / (4 * busy);
    pipeline->prefetch_pace = divide_up(PAIR_ROWS, max_i64(count - busy, 1));
}

/* The epilogue of the patch in memory, as it goes on. */
struct backlog {
    struct strip_factors factors;
    struct piece piece;
    const int32_t *sums;
    int64_t prefetched; /* Slots of the next patch. */
};

ALWAYS_INLINE struct backlog open_backlog(const struct pipeline *pipeline,
                                          enum epilogue_form form) {
    struct patch patch = pipeline->in_memory;
    return (struct backlog){
        .factors = load_strip_factors(&pipeline->epilogue, patch.column, patch.columns, form),
        .piece = {patch.pair, 0, patch.column},
        .sums = **pipeline->sums,
    };
}

ALWAYS_INLINE void work_off(const struct pipeline *pipeline, struct backlog *backlog, int64_t slots,
                            enum epilogue_form form) {
    while (backlog->piece.slot < backlog->piece.pair->slots) {
        finish_piece(&pipeline->epilogue, &backlog->factors, backlog->piece, backlog->sums, form);
        backlog->piece.slot += 2;
        backlog->sums += 2 * STRIP_COLUMNS;
        if ((slots -= 2) == 0)
            break;
    }
}

/* Outputs in f32 soon outgrow L2, and lie too far apart for its own prefetcher. */
ALWAYS_INLINE void prefetch_floats(const struct pipeline *pipeline, struct backlog *backlog) {
    struct patch patch = pipeline->next;
    int64_t end = min_i64(backlog->prefetched + pipeline->prefetch_pace, patch.pair->slots);
    for (; backlog->prefetched < end; backlog->prefetched++) {
        uintptr_t first = patch.pair->outputs[backlog->prefetched] + 4 * (uintptr_t)patch.column;
        gemm_prefetch_far(first);
        gemm_prefetch_far(first + CACHE_LINE);
    }
}

enum step_phase { PHASE_FIRST, PHASE_BUSY, PHASE_BARE };

#define LOAD_WEIGHTS(tile, from)                                                                   \
    do {                                                                                           \
        if (pipeline->streamed)                                                                    \
            TILE_STREAM(tile, from, GEMM_QUAD_BYTES);                                              \
        else                                                                                       \
            TILE_LOAD(tile, from, GEMM_QUAD_BYTES);                                                \
    } while (0)

/* In a first step, puts away a tile of the patch before. */
#define MAKE_ROOM(tile)                                                                            \
    do {                                                                                           \
        if (phase == PHASE_FIRST) {                                                                \
            TILE_STORE(tile,                                                                       \
                       &(*pipeline->spare)[(tile) / 2 * TILE_ROWS][(tile) % 2 * CHANNEL_BLOCK],    \
                       sizeof **pipeline->spare);                                                  \
            TILE_ZERO(tile);                                                                       \
        }                                                                                          \
    } while (0)

ALWAYS_INLINE void run_step(struct pipeline *pipeline, const struct depth_step *step,
                            struct backlog *backlog, enum step_phase phase,
                            enum epilogue_form form) {
    const uint8_t *const *inputs = pipeline->next.pair->inputs;
    const int8_t *const *weights = pipeline->weights[step->tail];
    const bool two_tiles = inputs[1], two_panels = pipeline->next.columns > CHANNEL_BLOCK;

    /* Loads in one group are a tenth faster while the core's other thread is busy. But they delay
     * the stores of a first step, and a long epilogue. */
    const bool early = phase == PHASE_BARE || (phase == PHASE_BUSY && form == FORM_BYTES);
    const bool inputs_held = phase == PHASE_FIRST && step + 1 == pipeline->steps_end &&
                             pipeline->next.pair == pipeline->in_tiles.pair;

    if (!inputs_held)
        TILE_LOAD(4, inputs[0] + step->input, pipeline->stride);
    LOAD_WEIGHTS(6, weights[0] + step->weights);
    if (early && two_panels)
        LOAD_WEIGHTS(7, weights[1] + step->weights);
    if (early && two_tiles)
        TILE_LOAD(5, inputs[1] + step->input, pipeline->stride);

    MAKE_ROOM(0);
    TILE_PRODUCT(0, 4, 6);
    if (phase != PHASE_BARE)
        work_off(pipeline, backlog, pipeline->pace, form);
    if (!early && two_panels)
        LOAD_WEIGHTS(7, weights[1] + step->weights);
    MAKE_ROOM(1);
    if (two_panels)
        TILE_PRODUCT(1, 4, 7);
    if (phase != PHASE_BARE)
        work_off(pipeline, backlog, pipeline->pace, form);
    if (!early && two_tiles && !inputs_held)
        TILE_LOAD(5, inputs[1] + step->input, pipeline->stride);
    MAKE_ROOM(2);
    if (two_tiles)
        TILE_PRODUCT(2, 5, 6);
    if (phase != PHASE_BARE)
        work_off(pipeline, backlog, pipeline->pace, form);
    MAKE_ROOM(3);
    if (two_tiles && two_panels)
        TILE_PRODUCT(3, 5, 7);
    if (phase != PHASE_BARE)
        work_off(pipeline, backlog, pipeline->pace, form);

    if (phase == PHASE_BARE && form == FORM_ANY && pipeline->epilogue.float_output)
        prefetch_floats(pipeline, backlog);
    uintptr_t ahead = pipeline->ahead, end = ahead + (uintptr_t)pipeline->ahead_bytes;
    for (pipeline->ahead = end; ahead < end; ahead += PREFETCH_BYTES)
        gemm_prefetch_far(ahead);
}

/* Once the tiles' sums are in memory, and the next patch has taken their place. */
ALWAYS_INLINE void advance(struct pipeline *pipeline) {
    patch_sums *stored = pipeline->spare;
    pipeline->spare = pipeline->sums;
    pipeline->sums = stored;
    pipeline->in_memory = pipeline->in_tiles;
    pipeline->in_tiles = pipeline->next;
}

ALWAYS_INLINE void run_patch(struct pipeline *pipeline, enum epilogue_form form) {
    struct backlog backlog = open_backlog(pipeline, form);
    const struct depth_step *step = pipeline->steps;
    run_step(pipeline, step++, &backlog, PHASE_FIRST, form);
    for (; step < pipeline->busy_end; step++)
        run_step(pipeline, step, &backlog, PHASE_BUSY, form);
    for (; step < pipeline->steps_end; step++)
        run_step(pipeline, step, &backlog, PHASE_BARE, form);
    advance(pipeline);
}

static void run_patch_of_bytes(struct pipeline *pipeline) {
    run_patch(pipeline, FORM_BYTES);
}

static void run_patch_with_residual(struct pipeline *pipeline) {
    run_patch(pipeline, FORM_RESIDUAL);
}

static void run_any_patch(struct pipeline *pipeline) {
    run_patch(pipeline, FORM_ANY);
}

static void (*const patch_runners[])(struct pipeline *) = {
    [FORM_BYTES] = run_patch_of_bytes,
    [FORM_RESIDUAL] = run_patch_with_residual,
    [FORM_ANY] = run_any_patch,
};

/* Finishes the two patches that are still under way. */
static void drain(struct pipeline *pipeline) {
    const enum step_phase phase = PHASE_FIRST;
    MAKE_ROOM(0);
    MAKE_ROOM(1);
    MAKE_ROOM(2);
    MAKE_ROOM(3);
    for (int i = 0; i < 2; i++) {
        struct backlog backlog = open_backlog(pipeline, FORM_ANY);
        work_off(pipeline, &backlog, PAIR_ROWS, FORM_ANY);
        advance(pipeline);
    }
}

#endif

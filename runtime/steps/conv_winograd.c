/* STEP_CONV by Winograd: when it pays, and how its work is cut. */
#include "kernels/winograd/winograd.h"
#include "runtime/steps/conv.h"

enum {
    L3_SHARE = 8, /* A layer's weights outlast the rest of a run only in a small part of L3. */
};

/* What is gained must be worth weights of eight times the size. */
static const double least_gain = 1.1;

static bool is_eligible(const struct step *step) {
    const struct conv_params *params = step->params;
    const struct window *window = &params->window;
    for (int axis = 0; axis < 2; axis++)
        if (window->size[axis] != WINOGRAD_WINDOW || window->stride[axis] != 1 ||
            window->dilation[axis] != 1)
            return false;
    return params->groups == 1 && step->inputs[CONV_WEIGHTS]->constant &&
           !step->inputs[CONV_WEIGHT_ZEROS];
}

static struct gemm_shape shape_of(const struct step *step) {
    return ((const struct conv_state *)step->state)->gemm.shape;
}

static int64_t strip_columns(const struct step *step) {
    return step->machine->kernels.winograd->strip_columns;
}

/* Tiles by strips, as one task. */
static struct conv_cut whole_work(const struct step *step) {
    const int64_t *shape = step->outputs[0]->shape;
    return (struct conv_cut){
        .row_units =
            shape[0] * divide_up(shape[1], WINOGRAD_TILE) * divide_up(shape[2], WINOGRAD_TILE),
        .column_units = divide_up(shape[3], strip_columns(step)),
        .row_parts = 1,
        .column_parts = 1,
    };
}

/* A block's transformed inputs are read again for each panel, so they stay in L2. The weights are
 * read again for each block, so blocks are as large as that allows. */
static int64_t block_tiles(const struct step *step) {
    const struct winograd_kernels *kernels = step->machine->kernels.winograd;
    bool cached = winograd_weight_bytes(shape_of(step)) <= step->machine->l2_bytes / 2 &&
                  whole_work(step).row_units > kernels->streamed_tiles;
    int64_t tile_bytes = kernels->scratch_bytes(shape_of(step).depth, 1);
    return min_i64(max_i64(step->machine->l2_bytes * 3 / 4 / tile_bytes, 1),
                   cached ? kernels->cached_tiles : kernels->streamed_tiles);
}

/* The share of their 36 points that the tiles multiply. */
static double point_share(const struct step *step) {
    double share = 1;
    for (int axis = 1; axis <= 2 && step->machine->kernels.winograd->trims_edges; axis++) {
        int64_t size = step->outputs[0]->shape[axis], tiles = divide_up(size, WINOGRAD_TILE);
        share *= (double)(size + tiles * (WINOGRAD_WINDOW - 1)) / (double)(tiles * WINOGRAD_SPAN);
    }
    return share;
}

static double largest_task_cycles(const struct step *step, struct conv_cut cut) {
    const struct machine *machine = step->machine;
    const struct winograd_kernels *kernels = machine->kernels.winograd;
    struct gemm_shape shape = shape_of(step);
    int64_t tiles = divide_up(cut.row_units, cut.row_parts);
    int64_t columns = divide_up(cut.column_units, cut.column_parts) * kernels->strip_columns;
    double panels = (double)columns / CHANNEL_BLOCK;
    double weights = panels * WINOGRAD_POINTS * (double)winograd_point_weights(shape.depth);

    /* The weights stream in beside the products. */
    bool cached = winograd_weight_bytes(shape) <= machine->l3_bytes / L3_SHARE;
    double stream = (double)divide_up(tiles, block_tiles(step)) * weights * sizeof(int16_t) /
                    (cached ? machine->l3_rate : machine->memory_rate);
    double products = (double)tiles * point_share(step) * weights / kernels->macs_per_cycle;
    double transforms = (double)divide_up(shape.depth, CHANNEL_BLOCK) * kernels->input_cycles +
                        panels * kernels->output_cycles;
    return overlapped(stream, products) + (double)tiles * transforms +
           qrt_conv_sharing_cycles(cut, tiles * WINOGRAD_TILE * WINOGRAD_TILE,
                                   kernels->strip_columns);
}

/* 0 where it does not pay. */
static double saved_cycles(const struct step *step) {
    if (!is_eligible(step))
        return 0;
    double direct = qrt_conv_direct_cycles(step);
    double cycles = largest_task_cycles(step, whole_work(step));
    return direct > least_gain * cycles ? direct - cycles : 0;
}

struct derived_weights qrt_winograd_offer(const struct step *step) {
    struct gemm_shape shape = shape_of(step);
    double saved = saved_cycles(step);
    if (saved == 0 ||
        qrt_gemm_largest_sum(shape, step->inputs[CONV_WEIGHTS]->data) >= WINOGRAD_SUM_LIMIT)
        return (struct derived_weights){0};
    return (struct derived_weights){winograd_weight_bytes(shape), saved};
}

void qrt_winograd_prepare(const struct step *step, void *memory) {
    qrt_winograd_transform_weights(shape_of(step), step->inputs[CONV_WEIGHTS]->data, memory);
}

bool qrt_winograd_pays(const struct step *step) {
    return step->prepared && saved_cycles(step) > 0;
}

void qrt_winograd_bind(struct step *step) {
    const struct winograd_kernels *kernels = step->machine->kernels.winograd;
    struct conv_state *state = step->state;
    state->cut = qrt_conv_cut(step, whole_work(step), largest_task_cycles);
    state->block_units = min_i64(block_tiles(step), state->cut.row_units);
    step->scratch_bytes = kernels->scratch_bytes(state->gemm.shape.depth, state->block_units);
    step->variant = kernels->name;
}

/* Takes the tiles that lie side by side together. */
static void apply_table(const struct step *step, const struct gemm *gemm,
                        const struct winograd_block *block) {
    struct gemm_block line = {.first_column = block->first_column, .columns = block->columns};
    for (int64_t done = 0; done < block->tiles; done += divide_up(line.rows, WINOGRAD_TILE)) {
        struct winograd_tile tile = winograd_tile_of(gemm, block->first_tile + done);
        line.rows = min_i64((block->tiles - done) * WINOGRAD_TILE, gemm->width - tile.place.pixel);
        for (int64_t y = 0; y < tile.height; y++) {
            line.first_row = winograd_row(gemm, tile, y);
            qrt_conv_apply_table(step, gemm, &line);
        }
    }
}

void qrt_winograd_run(const struct step *step, struct range tiles, struct range strips,
                      void *scratch) {
    struct gemm gemm = qrt_conv_group(step, 0);
    int64_t first_column = strips.begin * strip_columns(step);
    struct winograd_block block = {
        .weights = step->prepared,
        .first_tile = tiles.begin,
        .tiles = tiles.end - tiles.begin,
        .first_column = first_column,
        .columns = min_i64(strips.end * strip_columns(step), gemm.shape.columns) - first_column,
    };
    step->machine->kernels.winograd->run(&gemm, &block, scratch);
    if (step->inputs[CONV_TABLE])
        apply_table(step, &gemm, &block);
}

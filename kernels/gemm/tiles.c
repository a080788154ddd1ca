#include "kernels/gemm/tiles.h"

/* The tallest of the widest variants that fit in `panels`. A single row has its own, wider ones. */
static const struct tile_variant *widest(const struct tile_set *set, int64_t rows, int64_t panels) {
    const struct tile_variant *variant = set->variants;
    while (variant->size.panels > panels || (rows > 1 && variant->size.rows == 1))
        variant++;
    return variant;
}

/* The shortest variant of the same width as `tallest` that holds `rows`. */
static const struct tile_variant *shortest(const struct tile_set *set,
                                           const struct tile_variant *tallest, int64_t rows) {
    const struct tile_variant *next = tallest + 1, *end = set->variants + set->count;
    while (next < end && next->size.panels == tallest->size.panels && next->size.rows >= rows)
        next++;
    return next - 1;
}

static void run_strip(const struct tile_set *set, const struct tile_variant *tallest,
                      struct register_tile *tile) {
    int64_t rows = tile->patch.block->rows, panels = tallest->size.panels;
    int64_t count = divide_up(rows, tallest->size.rows);
    int64_t height = rows / count, taller_count = rows % count;

    /* A wide tile prefetches in two places, each for half of the next strip. */
    int64_t streams = panels > 2 ? 2 : 1;
    tile->ahead = (uintptr_t)(tile->weights + panels * tile->panel_bytes);
    tile->ahead_step =
        (uintptr_t)min_i64(divide_up(panels * GEMM_QUAD_BYTES, count * streams), CACHE_LINE);
    tile->ahead_tile_step = tile->ahead_step * ((uintptr_t)tile->panel_bytes / GEMM_QUAD_BYTES);
    uintptr_t constants = (uintptr_t)(gemm_patch_constants(&tile->patch) + panels);
    for (size_t i = 0; i < panels * sizeof(struct channel_block); i += CACHE_LINE)
        gemm_prefetch_weights(constants + i);

    tile->patch.index = 0;
    for (int taller = taller_count > 0; taller >= 0; taller--) {
        tile->count = taller ? taller_count : count - taller_count;
        tile->patch.rows = height + taller;
        shortest(set, tallest, tile->patch.rows)->run(tile);
    }
}

/* The last few panels are shared evenly, so that no strip is left very narrow. */
static int64_t strip_panels(const struct tile_set *set, int64_t left) {
    int64_t most = set->variants->size.panels;
    return left > 3 * most ? most : divide_up(left, divide_up(left, most));
}

void qrt_gemm_run_tiles(const struct tile_set *set, const struct gemm *gemm,
                        const struct gemm_block *block, void *scratch) {
    struct gemm merged = qrt_gemm_merge_taps(gemm);
    struct register_tile tile = {
        .patch.gemm = &merged,
        .patch.block = block,
        .patch.addresses = qrt_gemm_locate_rows(gemm, block, scratch),
        .panel_bytes = gemm_panel_bytes(gemm->shape),
        .tap_bytes = round_up(merged.shape.depth, 4),
        .next_line = merged.tap_line - (merged.window_width - 1) * merged.tap_pixel,
    };
    int64_t end = block->first_column + block->columns;
    for (int64_t column = block->first_column; column < end; column += tile.patch.columns) {
        const struct tile_variant *tallest =
            widest(set, block->rows, strip_panels(set, divide_up(end - column, CHANNEL_BLOCK)));
        tile.patch.column = column;
        tile.patch.columns = min_i64(end - column, tallest->size.panels * CHANNEL_BLOCK);
        tile.weights = gemm_panel(gemm, column);
        if (set->begin_strip)
            set->begin_strip(&tile);
        run_strip(set, tallest, &tile);
    }
}

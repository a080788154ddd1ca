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

static struct tap_walk walk_of(const struct gemm *gemm, struct window_trim trim) {
    int64_t depth = gemm->shape.depth, quads = divide_up(depth, 4), full = gemm->window_width;
    int64_t width = full - trim.left - trim.right, tap_weights = quads * GEMM_QUAD_BYTES;
    int64_t line_taps = gemm_taps_adjoin(gemm) ? 1 : width;
    return (struct tap_walk){
        .first_input = trim.top * gemm->tap_line + trim.left * gemm->tap_pixel,
        .first_weight = (trim.top * full + trim.left) * tap_weights,
        .end_weight = (gemm->shape.taps - trim.bottom * full - trim.right) * tap_weights,
        .bytes = 4 * quads * (width - line_taps + 1),
        .line_taps = line_taps,
        .next_line = gemm->tap_line - (line_taps - 1) * gemm->tap_pixel,
        .skipped_weights = (full - width) * tap_weights,
        .quads = (gemm->shape.taps / full - trim.top - trim.bottom) * width * quads,
    };
}

struct row_groups {
    int count;
    struct row_group rows[GEMM_MAX_ROW_GROUPS];
    struct tap_walk walks[GEMM_MAX_ROW_GROUPS];
};

/* Fetches the next strip's constants, and sets the pace at which the tiles fetch its weights. A
 * wide tile does so in two places, each for half of them. */
static void look_ahead(struct tile_size size, const struct row_groups *groups,
                       struct register_tile *tile) {
    uintptr_t constants = (uintptr_t)(gemm_patch_constants(&tile->patch) + size.panels);
    for (size_t i = 0; i < size.panels * sizeof(struct channel_block); i += CACHE_LINE)
        gemm_prefetch_far(constants + i);

    int64_t quads = 0, bytes = size.panels * tile->panel_bytes;
    for (int i = 0; i < groups->count; i++)
        quads += divide_up(groups->rows[i].rows, size.rows) * groups->walks[i].quads;
    tile->ahead = (uintptr_t)(tile->weights + bytes);
    tile->ahead_step = (uintptr_t)min_i64(
        divide_up(size.panels > 2 ? bytes / 2 : bytes, max_i64(quads, 1)), CACHE_LINE);
}

static void run_group(const struct tile_set *set, const struct tile_variant *tallest,
                      struct row_group group, struct register_tile *tile) {
    int64_t count = divide_up(group.rows, tallest->size.rows);
    int64_t height = group.rows / count, taller_count = group.rows % count;
    tile->ahead_tile_step = tile->ahead_step * (uintptr_t)tile->taps.quads;
    tile->patch.index = group.index;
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
    };
    struct row_groups groups;
    groups.rows[0] = (struct row_group){.rows = block->rows};
    groups.count =
        set->group_rows ? set->group_rows(gemm, block, tile.patch.addresses, groups.rows) : 1;
    for (int i = 0; i < groups.count; i++)
        groups.walks[i] = walk_of(gemm, groups.rows[i].trim);

    int64_t end = block->first_column + block->columns;
    for (int64_t column = block->first_column; column < end; column += tile.patch.columns) {
        const struct tile_variant *tallest =
            widest(set, block->rows, strip_panels(set, divide_up(end - column, CHANNEL_BLOCK)));
        tile.patch.column = column;
        tile.patch.columns = min_i64(end - column, tallest->size.panels * CHANNEL_BLOCK);
        tile.weights = gemm_panel(gemm, column);
        if (set->begin_strip)
            set->begin_strip(&tile);
        look_ahead(tallest->size, &groups, &tile);
        for (int i = 0; i < groups.count; i++) {
            tile.taps = groups.walks[i];
            if (groups.rows[i].rows > 0)
                run_group(set, tallest, groups.rows[i], &tile);
        }
    }
}

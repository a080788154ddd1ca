/* SSD's anchors, as a constant [2][places * sizes * 4]: each one's corners as shares of the image,
 * and then its variances. */
#include "importers/openvino/translate.h"

#include <inttypes.h>

enum { CORNERS = 4, MAX_ANCHORS = 1 << 24 };

/* Across, then down. */
struct pair {
    float along[2];
};

struct anchors {
    struct pair *sizes; /* In pixels. */
    int64_t size_count;
    struct pair step; /* Zeros spread the grid over the image. */
    float offset;
    bool clips;
};

static void add_size(struct site *site, struct anchors *anchors, double width, double height) {
    if (anchors->size_count <= MAX_ANCHORS)
        APPEND(site->graph->region, anchors->sizes, anchors->size_count,
               (struct pair){{(float)width, (float)height}});
}

static bool read_extent(struct site *site, int input, int64_t extent[2]) {
    struct integers list;
    if (!qrt_ir_input_integers(site, input, "size", &list))
        return qrt_with_context(site->graph->error, "anchors need fixed sizes, as --shape gives");
    for (int i = 0; i < 2; i++) {
        extent[i] = list.count == 2 ? list.items[1 - i] : 0;
        if (extent[i] < 1 || extent[i] > INT16_MAX)
            return FAIL(site, "its input %d must be a height and a width", input);
    }
    return true;
}

static struct value *place_anchors(struct site *site, const struct anchors *anchors) {
    int64_t grid[2], image[2];
    struct reals variances = qrt_ir_reals(site, "variance");
    qrt_ir_require(site, "variance", variances.count <= 1 || variances.count == CORNERS);
    if (!read_extent(site, 0, grid) || !read_extent(site, 1, image) || site->rejected)
        return NULL;
    int64_t count = grid[0] * grid[1] * anchors->size_count;
    if (count > MAX_ANCHORS)
        return REFUSE(site, "it makes %" PRId64 " anchors, over the limit of %d", count,
                      MAX_ANCHORS);
    struct array array = qrt_array_create(site->graph->region, QRT_F32,
                                          (qrt_shape){.rank = 2, .dims = {2, count * CORNERS}});
    float *corners = array.data, *spreads = corners + count * CORNERS;
    for (int64_t i = 0; i < count * CORNERS; i++) {
        int64_t anchor = i / CORNERS, place = anchor / anchors->size_count, axis = i % 2;
        float step = anchors->step.along[axis], extent = (float)image[axis];
        float centre = ((float)(axis ? place / grid[0] : place % grid[0]) + anchors->offset) *
                       (step ? step : extent / (float)grid[axis]);
        float half = anchors->sizes[anchor % anchors->size_count].along[axis] / 2;
        corners[i] = (i % CORNERS < 2 ? centre - half : centre + half) / extent;
        if (anchors->clips)
            corners[i] = clamp_float(corners[i], (struct clamp){0, 1});
        spreads[i] = variances.count ? (float)variances.items[i % variances.count] : 0.1F;
    }
    return qrt_graph_constant(site->graph, site->name, array);
}

/* The given ones and their inverses, each once, without 1. */
static struct reals read_ratios(struct site *site) {
    struct reals given = qrt_ir_reals(site, "aspect_ratio");
    bool flips = qrt_ir_flag(site, "flip", false);
    double *ratios = NEW(site->graph->region, double, 2 * given.count);
    int64_t count = 0;
    for (int64_t i = 0; i < given.count; i++) {
        bool known = fabs(given.items[i] - 1) < 1e-6;
        for (int64_t j = 0; j < count; j++)
            known = known || fabs(given.items[i] - ratios[j]) < 1e-6;
        if (!known)
            ratios[count++] = given.items[i];
        if (!known && flips)
            ratios[count++] = 1 / given.items[i];
    }
    return (struct reals){count, ratios};
}

static struct value *translate_prior_box(struct site *site) {
    float step = qrt_ir_real(site, "step", 0), offset = qrt_ir_real(site, "offset", 0);
    struct anchors anchors = {.step = {{step, step}},
                              .offset = step ? offset : 0.5F,
                              .clips = qrt_ir_flag(site, "clip", false)};
    struct reals least = qrt_ir_reals(site, "min_size"), most = qrt_ir_reals(site, "max_size");
    struct reals ratios = read_ratios(site);
    bool squares_first = qrt_ir_flag(site, "min_max_aspect_ratios_order", true);
    qrt_ir_require(site, "scale_all_sizes", qrt_ir_flag(site, "scale_all_sizes", true));
    qrt_ir_require(site, "fixed_size", !*qrt_ir_text(site, "fixed_size"));
    qrt_ir_require(site, "fixed_ratio", !*qrt_ir_text(site, "fixed_ratio"));
    qrt_ir_require(site, "density", !*qrt_ir_text(site, "density"));
    for (int64_t i = 0; i < least.count; i++) {
        double side = least.items[i], larger = i < most.count ? sqrt(side * most.items[i]) : 0;
        add_size(site, &anchors, side, side);
        if (i < most.count && squares_first)
            add_size(site, &anchors, larger, larger);
        for (int64_t j = 0; j < ratios.count; j++)
            add_size(site, &anchors, side * sqrt(ratios.items[j]), side / sqrt(ratios.items[j]));
        if (i < most.count && !squares_first)
            add_size(site, &anchors, larger, larger);
    }
    return place_anchors(site, &anchors);
}

static struct value *translate_clustered(struct site *site) {
    float step = qrt_ir_real(site, "step", 0);
    float across = qrt_ir_real(site, "step_w", 0), down = qrt_ir_real(site, "step_h", 0);
    struct anchors anchors = {.step = {{across ? across : step, down ? down : step}},
                              .offset = qrt_ir_real(site, "offset", 0),
                              .clips = qrt_ir_flag(site, "clip", true)};
    struct reals widths = qrt_ir_reals(site, "width"), heights = qrt_ir_reals(site, "height");
    qrt_ir_require(site, "height", heights.count == widths.count);
    for (int64_t i = 0; i < min_i64(widths.count, heights.count); i++)
        add_size(site, &anchors, widths.items[i], heights.items[i]);
    return place_anchors(site, &anchors);
}

const struct translator qrt_ir_prior_ops[] = {
    {"PriorBox", translate_prior_box, 2, 2, 0},
    {"PriorBoxClustered", translate_clustered, 2, 2, 0},
    {0},
};

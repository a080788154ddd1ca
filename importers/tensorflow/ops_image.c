/* Resizing, and moving pixels between space, channels and the batch. */
#include "importers/tensorflow/translate.h"

enum { CUBIC_TAPS = 4, CUBIC_TABLE = 1024, LARGEST_SIDE = 1 << 16 };

static struct value *translate_resize(struct tf_site *site) {
    struct value *x = site->inputs[0];
    struct tf_resize resize = {(enum resize_function)site->variant,
                               qrt_tf_flag(site, "align_corners", false),
                               qrt_tf_flag(site, "half_pixel_centers", false)};
    struct value *y = qrt_build_tf_resize(site->graph, site->name, qrt_tf_cast(site, x, QRT_F32),
                                          site->inputs[1], resize);
    return resize.function == RESIZE_NEAREST ? qrt_tf_cast(site, y, x->type) : y;
}

/* Keys's kernel, whose slope at a distance of 1 is `a`. */
static float cubic(float a, float distance) {
    return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                         : ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

/* The pixels and weights for one output at `place`. With half-pixel centres, taps beyond an edge
 * are left out; otherwise they repeat it. TensorFlow takes the weights from a table. */
static void cubic_taps(float place, int64_t size, bool centred, int64_t *pixels, float *weights) {
    float fraction = rintf((place - floorf(place)) * CUBIC_TABLE) / CUBIC_TABLE, sum = 0;
    for (int tap = 0; tap < CUBIC_TAPS; tap++) {
        int64_t pixel = (int64_t)floorf(place) + tap - 1;
        pixels[tap] = min_i64(max_i64(pixel, 0), size - 1);
        weights[tap] = cubic(centred ? -0.5F : -0.75F, fabsf(fraction - (float)(tap - 1)));
        sum += weights[tap] = centred && pixel != pixels[tap] ? 0 : weights[tap];
    }
    for (int tap = 0; centred && tap < CUBIC_TAPS; tap++)
        weights[tap] /= sum;
}

static struct value *resize_cubically(struct tf_site *site, struct value *x, int axis,
                                      int64_t count) {
    struct graph *graph = site->graph;
    int64_t size = qrt_value_dim(graph, x, axis);
    if (size < 1 || count < 1 || count > LARGEST_SIDE)
        return TF_REFUSE(site, "a bicubic resize needs fixed sizes; give the input's with --shape");
    bool centred = qrt_tf_flag(site, "half_pixel_centers", false);
    int shared = qrt_tf_flag(site, "align_corners", false) && count > 1;
    float scale = (float)(size - shared) / (float)(count - shared), offset = centred ? 0.5F : 0;
    qrt_shape shape = {(size_t)(5 - axis), {count, CUBIC_TAPS, 1, 1}};
    struct array pixels =
        qrt_array_create(graph->region, QRT_I64, (qrt_shape){2, {count, CUBIC_TAPS}});
    struct array weights = qrt_array_create(graph->region, QRT_F32, shape);
    for (int64_t i = 0; i < count; i++)
        cubic_taps(((float)i + offset) * scale - offset, size, centred,
                   (int64_t *)pixels.data + i * CUBIC_TAPS, (float *)weights.data + i * CUBIC_TAPS);
    x = qrt_build_gather(graph, site->name, x, qrt_graph_constant(graph, site->name, pixels), axis);
    x = TF_COMPUTE(site, MULTIPLY, x, qrt_graph_constant(graph, site->name, weights));
    struct reduction sum = {.function = REDUCTION_SUM};
    sum.axes[axis + 1] = true;
    return qrt_build_reduce(graph, site->name, x, sum);
}

static struct value *translate_bicubic(struct tf_site *site) {
    struct value *x = qrt_tf_cast(site, site->inputs[0], QRT_F32);
    struct dim_list size;
    if (!x || !qrt_tf_check_rank(site, x, 4) ||
        !qrt_value_dim_list(site->graph, site->inputs[1], "size", 2, &size))
        return NULL;
    for (int axis = 2; x && axis > 0; axis--)
        x = resize_cubically(site, x, axis, qrt_dim_value(site->graph->dims, size.items[axis - 1]));
    return x;
}

/* The variant of each of these says that pixels go to space. */

static struct value *translate_depth_blocks(struct tf_site *site) {
    struct value *image = qrt_tf_to_image(site, site->inputs[0]);
    int64_t block = qrt_tf_integer(site, "block_size", 0);
    return qrt_tf_from_image(
        site, site->variant ? qrt_build_tf_depth_to_space(site->graph, site->name, image, block)
                            : qrt_build_tf_space_to_depth(site->graph, site->name, image, block));
}

static struct value *translate_batch_blocks(struct tf_site *site) {
    struct value **in = site->inputs;
    return site->variant
               ? qrt_build_tf_batch_to_space(site->graph, site->name, in[0], in[1], in[2])
               : qrt_build_tf_space_to_batch(site->graph, site->name, in[0], in[1], in[2]);
}

const struct tf_translator qrt_tf_image_ops[] = {
    {"ResizeBilinear", translate_resize, 2, RESIZE_LINEAR},
    {"ResizeNearestNeighbor", translate_resize, 2, RESIZE_NEAREST},
    {"ResizeBicubic", translate_bicubic, 2, 0},
    {"SpaceToDepth", translate_depth_blocks, 1, false},
    {"DepthToSpace", translate_depth_blocks, 1, true},
    {"SpaceToBatchND", translate_batch_blocks, 3, false},
    {"BatchToSpaceND", translate_batch_blocks, 3, true},
    {0},
};

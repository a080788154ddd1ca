/* Resizing, and moving pixels between space, channels and the batch. */
#include "importers/tensorflow/translate.h"

static struct value *translate_resize(struct tf_site *site) {
    struct value *x = site->inputs[0];
    struct tf_resize resize = {(enum resize_function)site->variant,
                               qrt_tf_flag(site, "align_corners", false),
                               qrt_tf_flag(site, "half_pixel_centers", false)};
    struct value *y = qrt_build_tf_resize(site->graph, site->name, qrt_tf_cast(site, x, QRT_F32),
                                          site->inputs[1], resize);
    return resize.function == RESIZE_NEAREST ? qrt_tf_cast(site, y, x->type) : y;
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
    {"SpaceToDepth", translate_depth_blocks, 1, false},
    {"DepthToSpace", translate_depth_blocks, 1, true},
    {"SpaceToBatchND", translate_batch_blocks, 3, false},
    {"BatchToSpaceND", translate_batch_blocks, 3, true},
    {0},
};

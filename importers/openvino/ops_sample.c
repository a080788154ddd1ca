/* Layers that read an image at computed places. */
#include "calib/ops/sampling.h"
#include "importers/common/channels_first.h"
#include "importers/openvino/translate.h"

static struct value *translate_grid_sample(struct site *site) {
    struct grid_sample sample = {
        .grid = site->inputs[1],
        .padding = (enum grid_padding)qrt_ir_choice(site, "padding_mode",
                                                    CHOICES("zeros", "border", "reflection")),
        .nearest = qrt_ir_choice(site, "mode", CHOICES("bilinear", "nearest")),
        .aligns_corners = qrt_ir_flag(site, "align_corners", false),
    };
    struct value *image = qrt_build_to_plane(site->graph, site->inputs[0]);
    return qrt_build_from_image(site->graph, site->name,
                                qrt_build_grid_sample(site->graph, site->name, image, &sample), 4);
}

static struct value *translate_roi_align(struct site *site) {
    qrt_ir_choice(site, "mode", CHOICES("avg"));
    struct roi_align align = {
        .boxes = site->inputs[1],
        .images = site->inputs[2],
        .bins = {qrt_ir_integer(site, "pooled_h", 0), qrt_ir_integer(site, "pooled_w", 0)},
        .ratio = qrt_ir_integer(site, "sampling_ratio", 0),
        .scale = qrt_ir_real(site, "spatial_scale", 1),
        .half_pixel =
            qrt_ir_choice(site, "aligned_mode", CHOICES("asymmetric", "half_pixel_for_nn")),
    };
    struct value *image = qrt_build_to_plane(site->graph, site->inputs[0]);
    return qrt_build_from_image(site->graph, site->name,
                                qrt_build_roi_align(site->graph, site->name, image, &align), 4);
}

const struct translator qrt_ir_sample_ops[] = {
    {"GridSample", translate_grid_sample, 2, 2, 0},
    {"ROIAlign", translate_roi_align, 3, 3, 0},
    {0},
};

/* Ops that read an image at computed places. */
#include "calib/ops/sampling.h"
#include "importers/onnx/translate.h"

static struct value *translate_grid_sample(struct site *site) {
    struct grid_sample sample = {
        .grid = site->inputs[1],
        .padding = (enum grid_padding)qrt_onnx_choice(site, "padding_mode",
                                                      CHOICES("zeros", "border", "reflection")),
        .nearest = qrt_onnx_choice(site, "mode", CHOICES("linear", "nearest", "bilinear")) == 1,
        .aligns_corners = qrt_onnx_integer(site, "align_corners", 0),
    };
    struct value *image = qrt_build_to_plane(site->graph, site->inputs[0]);
    return qrt_build_from_image(site->graph, site->name,
                                qrt_build_grid_sample(site->graph, site->name, image, &sample), 4);
}

static struct value *translate_roi_align(struct site *site) {
    qrt_onnx_choice(site, "mode", CHOICES("avg"));
    struct roi_align align = {
        .boxes = site->inputs[1],
        .images = site->inputs[2],
        .bins = {qrt_onnx_integer(site, "output_height", 1),
                 qrt_onnx_integer(site, "output_width", 1)},
        .ratio = qrt_onnx_integer(site, "sampling_ratio", 0),
        .scale = qrt_onnx_real(site, "spatial_scale", 1),
        .half_pixel =
            site->opset >= 16 && !qrt_onnx_choice(site, "coordinate_transformation_mode",
                                                  CHOICES("half_pixel", "output_half_pixel")),
    };
    struct value *image = qrt_build_to_plane(site->graph, site->inputs[0]);
    return qrt_build_from_image(site->graph, site->name,
                                qrt_build_roi_align(site->graph, site->name, image, &align), 4);
}

const struct translator qrt_onnx_sample_ops[] = {
    {"GridSample", translate_grid_sample, 2, 2, 0, "2-D; nearest and linear."},
    {"RoiAlign", translate_roi_align, 3, 3, 0, "Averages, with a `sampling_ratio` above 0."},
    {0},
};

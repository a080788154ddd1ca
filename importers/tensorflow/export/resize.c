/* Resizing: by TensorFlow's own op where one of its modes reads the same pixels, else by gathers.
 */
#include "importers/export/resize.h"
#include "importers/tensorflow/export/writer.h"

#define PLACE_TOLERANCE 1e-4F /* In pixels. */

/* Sizes that vary are -1. */
static struct resized_axis axis_of(const struct graph *graph, const struct node *node, int axis) {
    const struct resize_params *params =
        &((const struct resize_attributes *)node->attributes)->mode;
    return (struct resized_axis){params, qrt_value_dim(graph, node->inputs[0], 1 + axis),
                                 qrt_value_dim(graph, node->outputs[0], 1 + axis),
                                 params->scale[axis]};
}

static bool is_fixed(struct resized_axis axis) {
    return axis.input > 0 && axis.output > 0;
}

/* For sizes that vary, by the formulas alone. A whole scale is the ratio of any sizes. */
static enum tf_mode named_mode(struct resized_axis axis) {
    bool linear = axis.params->function == RESIZE_LINEAR;
    uint32_t rounding = axis.params->rounding;
    if (axis.params->coordinates == RESIZE_ALIGN_CORNERS)
        return linear || rounding == RESIZE_HALF_UP ? MODE_ALIGN_CORNERS : NO_MODE;
    if (axis.scale != floorf(axis.scale))
        return NO_MODE;
    switch (axis.params->coordinates) {
    case RESIZE_ASYMMETRIC:
        return linear || rounding == RESIZE_FLOOR ? MODE_ASYMMETRIC : NO_MODE;
    case RESIZE_TF_HALF_PIXEL_FOR_NEAREST:
        return !linear && rounding == RESIZE_FLOOR ? MODE_HALF_PIXEL : NO_MODE;
    default: /* A whole scale meets no tie. */
        return linear || rounding == RESIZE_HALF_UP ||
                       (rounding == RESIZE_HALF_DOWN && axis.scale > 0)
                   ? MODE_HALF_PIXEL
                   : NO_MODE;
    }
}

static bool reads_alike(struct resized_axis axis, enum tf_mode mode) {
    return is_fixed(axis) ? qrt_places_alike(axis, mode, PLACE_TOLERANCE)
                          : mode == named_mode(axis);
}

static enum tf_mode find_mode(const struct graph *graph, const struct node *node) {
    enum tf_mode mode = 0;
    while (mode < NO_MODE && !(reads_alike(axis_of(graph, node, 0), mode) &&
                               reads_alike(axis_of(graph, node, 1), mode)))
        mode++;
    return mode;
}

static const char *resize_obstacle(const struct graph *graph, const struct node *node) {
    bool fixed = is_fixed(axis_of(graph, node, 0)) && is_fixed(axis_of(graph, node, 1));
    return fixed || find_mode(graph, node) != NO_MODE
               ? NULL
               : "a resize of varying sizes in a mode that TensorFlow lacks";
}

static struct tf_output gather_pixels(struct tf_writer *writer, const struct node *node,
                                      struct tf_output x, int index) {
    struct resized_axis axis = axis_of(writer->graph, node, index);
    size_t count = (size_t)axis.output;
    int *before = NEW(writer->region, int, 2 * count), *after = before + count;
    float *fractions = NEW(writer->region, float, count);
    for (int64_t i = 0; i < axis.output; i++) {
        struct resize_neighbours place = qrt_planned_place(axis, i);
        before[i] = (int)place.before;
        after[i] = (int)place.after;
        fractions[i] = place.fraction;
    }
    struct tf_output first =
        qrt_tf_emit_gather(writer, x, qrt_tf_emit_integers(writer, before, count), 1 + index);
    if (axis.params->function == RESIZE_NEAREST)
        return first;
    struct tf_output second =
        qrt_tf_emit_gather(writer, x, qrt_tf_emit_integers(writer, after, count), 1 + index);
    struct tf_output shares =
        qrt_tf_emit_reals(writer, fractions, (qrt_shape){(size_t)(3 - index), {axis.output, 1, 1}});
    return TF_OP(writer, "AddV2", first,
                 TF_OP(writer, "Mul", TF_OP(writer, "Sub", second, first), shares));
}

static struct tf_output write_resize(struct tf_writer *writer, const struct node *node) {
    const struct resize_attributes *resize = node->attributes;
    enum tf_mode mode = find_mode(writer->graph, node);
    struct tf_output x = qrt_tf_read(writer, node, 0);
    if (mode == NO_MODE)
        return gather_pixels(writer, node, gather_pixels(writer, node, x, 1), 0);
    x = TF_OP(writer,
              resize->mode.function == RESIZE_NEAREST ? "ResizeNearestNeighbor" : "ResizeBilinear",
              x, qrt_tf_emit_sizes(writer, resize->size, 2));
    qrt_tf_set_flag(writer, "half_pixel_centers", mode == MODE_HALF_PIXEL);
    qrt_tf_set_flag(writer, "align_corners", mode == MODE_ALIGN_CORNERS);
    return x;
}

const struct tf_op_writer qrt_tf_resize_writers[] = {
    {&qrt_op_resize, write_resize, resize_obstacle},
    {0},
};

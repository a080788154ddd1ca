/* Ops that pick elements by position, or find positions. */
#include "calib/ops/boxes.h"
#include "importers/onnx/translate.h"

enum { WHOLE, BY_ELEMENT, BY_TUPLE };

static struct value *translate_gather(struct site *site) {
    int axis = 0;
    if (!qrt_onnx_input_axis(site, 0, &axis))
        return NULL;
    return (site->variant == WHOLE ? qrt_build_gather : qrt_build_gather_elements)(
        site->graph, site->name, site->inputs[0], site->inputs[1], axis);
}

static struct value *translate_gather_nd(struct site *site) {
    int batch_axes = 0;
    return qrt_find_axis(site->graph, qrt_onnx_integer(site, "batch_dims", 0),
                         site->inputs[0]->shape.rank, &batch_axes)
               ? qrt_build_gather_nd(site->graph, site->name, site->inputs[0], site->inputs[1],
                                     batch_axes)
               : NULL;
}

static struct value *translate_scatter(struct site *site) {
    static const enum compute_function functions[] = {COMPUTE_CAST, COMPUTE_ADD, COMPUTE_MULTIPLY,
                                                      COMPUTE_MIN, COMPUTE_MAX};
    int choice = qrt_onnx_choice(site, "reduction", CHOICES("none", "add", "mul", "min", "max"));
    struct scatter scatter = {site->inputs[0], site->inputs[1], site->inputs[2], functions[choice]};
    if (site->variant == BY_TUPLE)
        return qrt_build_scatter_nd(site->graph, site->name, scatter);
    int axis = 0;
    return qrt_onnx_input_axis(site, 0, &axis)
               ? qrt_build_scatter_elements(site->graph, site->name, scatter, axis)
               : NULL;
}

static struct value *translate_one_hot(struct site *site) {
    struct graph *graph = site->graph;
    const char *name = site->name;
    struct one_hot one_hot = {0};
    struct value *indices = qrt_build_cast(graph, name, site->inputs[0], QRT_I64), *values[2] = {0};
    struct value *depth = site->inputs[1] = qrt_build_cast(graph, name, site->inputs[1], QRT_I64);
    if (!qrt_find_axis(site->graph, qrt_onnx_integer(site, "axis", -1), indices->shape.rank + 1,
                       &one_hot.axis) ||
        !qrt_onnx_input_dim(site, 1, "depth", &one_hot.depth) ||
        !qrt_build_split(graph, name,
                         qrt_build_reshape(graph, name, site->inputs[2],
                                           (struct shape){1, {qrt_dim(graph->dims, 2)}}),
                         0, (struct dim_list){.count = 2}, values))
        return NULL;
    depth = qrt_build_reshape(graph, name, depth, (struct shape){0});
    one_hot.indices = qrt_build_compute(
        graph, name, COMPUTE_SELECT,
        INPUTS(qrt_build_with_number(graph, name, COMPUTE_LESS, indices, 0),
               qrt_build_binary(graph, name, BINARY_ADD, indices, depth), indices));
    one_hot.off = values[0];
    one_hot.on = values[1];
    return qrt_build_one_hot(graph, name, one_hot);
}

static struct value *translate_arg(struct site *site) {
    struct top_attributes top = {
        {(uint32_t)site->variant, qrt_onnx_integer(site, "select_last_index", 0) != 0}, DIM_ONE};
    bool keeps_axis = qrt_onnx_integer(site, "keepdims", 1);
    int axis = 0;
    if (!qrt_onnx_input_axis(site, 0, &axis))
        return NULL;
    struct value *y = qrt_build_top(site->graph, site->name, site->inputs[0], axis, top);
    return keeps_axis ? y : qrt_build_drop_axis(site->graph, site->name, y, axis);
}

static struct value *translate_top(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0];
    struct top_attributes top = {.order.smallest = !qrt_onnx_integer(site, "largest", 1)};
    qrt_onnx_ignore(site, "sorted");
    int axis = 0;
    if (!qrt_onnx_input_axis(site, -1, &axis))
        return NULL;
    if (site->opset < 10 || !site->inputs[1])
        top.count = qrt_dim(graph->dims, qrt_onnx_integer(site, "k", -1));
    else if (!qrt_build_measure(graph, qrt_part_name(graph, site->name, "k"), site->inputs[1],
                                x->shape.dims[axis], &top.count))
        return NULL;
    struct value *indices =
        qrt_build_top(graph, qrt_part_name(graph, site->name, "indices"), x, axis, top);
    if (site->node->n_outputs > 1)
        site->outputs[1] = indices;
    return qrt_build_gather_elements(graph, site->name, x, indices, axis);
}

static struct value *translate_nonzero(struct site *site) {
    return qrt_build_transpose(site->graph, site->name,
                               qrt_build_nonzero(site->graph, site->name, site->inputs[0]),
                               (struct permutation){{1, 0}});
}

static struct value *translate_compress(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0];
    int axis = 0;
    if (!qrt_onnx_attribute(site, "axis", ONNX_INTEGER))
        x = qrt_build_open_reshape(graph, site->name, x,
                                   (struct shape){1, {qrt_dim(graph->dims, -1)}}, false);
    else if (!qrt_onnx_input_axis(site, 0, &axis))
        return NULL;
    return qrt_build_gather(graph, site->name, x,
                            qrt_build_find(graph, site->name, site->inputs[1]), axis);
}

/* Non-maximum suppression. */

static struct value *input_or(struct site *site, int input, double fallback) {
    return site->inputs[input] ? site->inputs[input]
                               : qrt_build_number(site->graph, site->name, QRT_F32, fallback);
}

static struct value *translate_suppression(struct site *site) {
    struct graph *graph = site->graph;
    const char *name = site->name;
    struct suppression suppression = {site->inputs[0], site->inputs[1], input_or(site, 3, 0),
                                      input_or(site, 4, -INFINITY), DIM_ZERO};
    if (qrt_onnx_integer(site, "center_point_box", 0))
        suppression.boxes = qrt_build_corners(graph, name, suppression.boxes);
    if (!qrt_onnx_input_dim(site, 2, "max_output_boxes_per_class", &suppression.limit))
        return NULL;
    return qrt_build_kept_boxes(graph, name, suppression);
}

static struct value *translate_reverse_sequence(struct site *site) {
    struct sequences sequences = {site->inputs[0], site->inputs[1],
                                  qrt_onnx_integer(site, "batch_axis", 1),
                                  qrt_onnx_integer(site, "time_axis", 0)};
    return qrt_build_reverse_sequence(site->graph, site->name, sequences);
}

const struct translator qrt_onnx_index_ops[] = {
    {"Gather", translate_gather, 2, 2, WHOLE, 0},
    {"GatherElements", translate_gather, 2, 2, BY_ELEMENT, 0},
    {"GatherND", translate_gather_nd, 2, 2, 0, 0},
    {"Scatter", translate_scatter, 3, 3, BY_ELEMENT, 0},
    {"ScatterElements", translate_scatter, 3, 3, BY_ELEMENT, 0},
    {"ScatterND", translate_scatter, 3, 3, BY_TUPLE, 0},
    {"OneHot", translate_one_hot, 3, 3, 0, "A known depth."},
    {"ArgMax", translate_arg, 1, 1, false, 0},
    {"ArgMin", translate_arg, 1, 1, true, 0},
    {"TopK", translate_top, 1, 2, 0, 0},
    {"ReverseSequence", translate_reverse_sequence, 2, 2, 0, 0},
    {"NonZero", translate_nonzero, 1, 1, 0, 0},
    {"Compress", translate_compress, 2, 2, 0, 0},
    {"NonMaxSuppression", translate_suppression, 2, 5, 0, "A known limit on the boxes."},
    {0},
};

/* Ops that keep every element, and change only the shape or the order. */
#include "importers/onnx/translate.h"

static struct value *reshape(struct site *site, struct shape shape) {
    return qrt_build_reshape(site->graph, site->name, site->inputs[0], shape);
}

static struct value *translate_identity(struct site *site) {
    return site->inputs[0];
}

static struct value *translate_dropout(struct site *site) {
    qrt_onnx_ignore(site, "ratio");
    qrt_onnx_ignore(site, "seed");
    struct integers training;
    if (!qrt_onnx_input_integers(site, 2, "training_mode", &training))
        return NULL;
    if (training.count > 0 && training.items[0])
        return REFUSE(site, "it is in training mode; export the model in evaluation mode");
    if (site->node->n_outputs > 1 && site->opset >= 10)
        site->outputs[1] = qrt_build_expand(
            site->graph, qrt_part_name(site->graph, site->name, "mask"),
            qrt_build_number(site->graph, site->name, QRT_BOOL, 1), site->inputs[0]->shape);
    return site->inputs[0];
}

static struct value *translate_flatten(struct site *site) {
    const struct shape *shape = &site->inputs[0]->shape;
    int64_t given = qrt_onnx_integer(site, "axis", 1);
    int axis = shape->rank;
    if (given != axis && !qrt_find_axis(site->graph, given, shape->rank, &axis))
        return NULL;
    dim_id rows = qrt_dim_product(site->graph->dims, shape->dims, axis);
    dim_id columns = qrt_dim_product(site->graph->dims, shape->dims + axis, shape->rank - axis);
    return reshape(site, (struct shape){2, {rows, columns}});
}

static struct value *translate_reshape(struct site *site) {
    bool zero_copies = !qrt_onnx_integer(site, "allowzero", 0);
    struct shape shape;
    return qrt_value_shape(site->graph, site->inputs[1], "shape", &shape)
               ? qrt_build_open_reshape(site->graph, site->name, site->inputs[0], shape,
                                        zero_copies)
               : NULL;
}

enum { SQUEEZE, UNSQUEEZE };

static struct value *translate_squeeze(struct site *site) {
    struct integers axes;
    if (!qrt_onnx_moved_integers(site, (struct moved_list){"axes", 1, 13}, &axes))
        return NULL;
    return (site->variant == SQUEEZE ? qrt_build_squeeze : qrt_build_unsqueeze)(
        site->graph, site->name, site->inputs[0], axes);
}

static struct value *translate_transpose(struct site *site) {
    return qrt_build_permute(site->graph, site->name, site->inputs[0],
                             qrt_onnx_integers(site, "perm"));
}

static struct value *translate_blocks(struct site *site) {
    struct blocks blocks = {(enum block_move)site->variant, qrt_onnx_integer(site, "blocksize", 0),
                            qrt_onnx_choice(site, "mode", CHOICES("DCR", "CRD"))};
    return qrt_build_blocks(site->graph, site->name, site->inputs[0], blocks);
}

const struct translator qrt_onnx_shape_ops[] = {
    {"Identity", translate_identity, 1, 1, 0, 0},
    {"Dropout", translate_dropout, 1, 3, 0, "Evaluation mode."},
    {"Flatten", translate_flatten, 1, 1, 0, 0},
    {"Reshape", translate_reshape, 2, 2, 0, "A known shape."},
    {"Squeeze", translate_squeeze, 1, 2, SQUEEZE, "Stored axes."},
    {"Unsqueeze", translate_squeeze, 1, 2, UNSQUEEZE, "Stored axes."},
    {"Transpose", translate_transpose, 1, 1, 0, 0},
    {"DepthToSpace", translate_blocks, 1, 1, TO_SPACE, 0},
    {"SpaceToDepth", translate_blocks, 1, 1, TO_DEPTH, 0},
    {0},
};

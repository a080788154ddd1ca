/* Constants, variables, sizes, and tensors that are made from sizes. */
#include "importers/tensorflow/rewrite.h"
#include "importers/tensorflow/translate.h"

static struct value *translate_constant(struct tf_site *site) {
    const tf_tensor *tensor = qrt_tf_attribute(site, "value")->tensor;
    struct array array;
    if (!tensor)
        return TF_REFUSE(site, "the model is damaged: it has no value");
    return qrt_tf_read_tensor(site->graph->region, tensor, &array, site->graph->error)
               ? qrt_graph_constant(site->graph, site->name, array)
               : NULL;
}

static struct value *translate_variable(struct tf_site *site) {
    struct bundle *bundle = site->translation->bundle;
    struct array array;
    if (!bundle)
        return TF_REFUSE(site, "the graph is not frozen, so it lacks this variable's value; give "
                               "qrt the SavedModel, or freeze the graph first");
    qrt_tf_attribute(site, "shape");
    const char *key = site->node->key ? site->node->key : site->name;
    return qrt_tf_bundle_read(bundle, key, &array, site->graph->error)
               ? qrt_graph_constant(site->graph, site->name, array)
               : NULL;
}

static struct value *translate_shape(struct tf_site *site) {
    qrt_type type = qrt_tf_type_attribute(site, "out_type", TF_I32);
    struct value **outputs = type ? qrt_tf_outputs(site, site->input_count) : NULL;
    for (int i = 0; outputs && i < site->input_count; i++) {
        const struct shape *shape = &site->inputs[i]->shape;
        outputs[i] = qrt_build_sizes(site->graph, site->name, type, shape->dims, shape->rank);
    }
    return outputs ? outputs[0] : NULL;
}

static struct value *translate_size(struct tf_site *site) {
    const struct shape *shape = &site->inputs[0]->shape;
    qrt_type type = qrt_tf_type_attribute(site, "out_type", TF_I32);
    dim_id size = qrt_dim_product(site->graph->dims, shape->dims, shape->rank);
    return type ? qrt_build_size(site->graph, site->name, type, size) : NULL;
}

static struct value *translate_rank(struct tf_site *site) {
    return qrt_tf_number(site, QRT_I32, site->inputs[0]->shape.rank);
}

/* The variant is the input that holds the shape. */
static struct value *translate_broadcast(struct tf_site *site) {
    struct shape shape;
    return qrt_value_shape(site->graph, qrt_tf_measured(site, site->inputs[site->variant]), "shape",
                           &shape)
               ? qrt_build_expand(site->graph, site->name, site->inputs[!site->variant], shape)
               : NULL;
}

/* The shape to which two shapes broadcast. */
static struct value *translate_joint_shape(struct tf_site *site) {
    struct shape shapes[2];
    if (!qrt_value_shape(site->graph, site->inputs[0], "shape", &shapes[0]) ||
        !qrt_value_shape(site->graph, site->inputs[1], "shape", &shapes[1]))
        return NULL;
    struct shape *longer = &shapes[shapes[1].rank > shapes[0].rank],
                 *other = &shapes[longer == shapes];
    dim_id *tail = longer->dims + longer->rank - other->rank;
    for (int axis = 0; axis < other->rank; axis++)
        tail[axis] = qrt_dim_max(site->graph->dims, tail[axis], other->dims[axis]);
    return qrt_build_sizes(site->graph, site->name, site->inputs[0]->type, longer->dims,
                           longer->rank);
}

static struct value *translate_like(struct tf_site *site) {
    const struct value *x = site->inputs[0];
    return qrt_build_filled(site->graph, site->name, x->type, site->variant, x->shape);
}

static struct value *translate_range(struct tf_site *site) {
    struct value **in = site->inputs;
    bool counts = qrt_tf_is_literal(site->translation->network, qrt_tf_input(site->node, 0), 0) &&
                  qrt_tf_is_literal(site->translation->network, qrt_tf_input(site->node, 2), 1);
    return qrt_build_range(site->graph, site->name, in[0],
                           counts ? qrt_tf_measured(site, in[1]) : in[1], in[2]);
}

static struct value *translate_one_hot(struct tf_site *site) {
    struct one_hot one_hot = {site->inputs[0], .on = site->inputs[2], .off = site->inputs[3]};
    if (!qrt_tf_input_size(site, 1, "depth", &one_hot.depth) ||
        !qrt_find_axis(site->graph, qrt_tf_integer(site, "axis", -1),
                       one_hot.indices->shape.rank + 1, &one_hot.axis))
        return NULL;
    return qrt_build_one_hot(site->graph, site->name, one_hot);
}

const struct tf_translator qrt_tf_constant_ops[] = {
    {"Const", translate_constant, 0, 0},
    {TF_VARIABLES, translate_variable, 0, 0},
    {"Shape ShapeN VariableShape", translate_shape, 1, 0},
    {"Size", translate_size, 1, 0},
    {"Rank", translate_rank, 1, 0},
    {"Fill", translate_broadcast, 2, 0},
    {"BroadcastTo", translate_broadcast, 2, 1},
    {"BroadcastArgs", translate_joint_shape, 2, 0},
    {"ZerosLike", translate_like, 1, 0},
    {"OnesLike", translate_like, 1, 1},
    {"Range", translate_range, 3, 0},
    {"OneHot", translate_one_hot, 4, 0},
    {0},
};

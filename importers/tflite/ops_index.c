/* Ops that pick elements by position, or find positions. */
#include "importers/tflite/translate.h"

static struct value *translate_gather(struct tflite_site *site) {
    struct value *x = site->inputs[0], *indices = site->inputs[1];
    int64_t common = integer_option(site, 1);
    int axis;
    common += common < 0 ? indices->shape.rank : 0;
    if (!qrt_find_axis(site->graph, integer_option(site, 0), x->shape.rank, &axis))
        return NULL;
    if (common < 0 || common > axis || common > indices->shape.rank)
        return TFLITE_REFUSE(site, "its batch_dims does not fit its inputs");
    return qrt_build_batch_gather(site->graph, site->name, x, indices, axis, (int)common);
}

static struct value *translate_embedding(struct tflite_site *site) {
    int first;
    return qrt_find_axis(site->graph, 0, site->inputs[1]->shape.rank, &first)
               ? qrt_build_gather(site->graph, site->name, site->inputs[1], site->inputs[0], first)
               : NULL;
}

static struct value *translate_gather_nd(struct tflite_site *site) {
    return qrt_build_gather_nd(site->graph, site->name, site->inputs[0], site->inputs[1], 0);
}

static struct value *translate_scatter_nd(struct tflite_site *site) {
    struct graph *graph = site->graph;
    struct value *updates = site->inputs[1];
    struct shape shape;
    if (!qrt_value_shape(graph, site->inputs[2], "shape", &shape))
        return NULL;
    struct value *zeros =
        qrt_build_filled(graph, part_name(site, "zeros"), updates->type, 0, shape);
    return qrt_build_scatter_nd(graph, site->name,
                                (struct scatter){zeros, site->inputs[0], updates, COMPUTE_ADD});
}

static struct value *translate_one_hot(struct tflite_site *site) {
    struct one_hot one_hot = {.indices = site->inputs[0], site->inputs[2], site->inputs[3]};
    int64_t depth;
    if (!qrt_tflite_input_integer(site, 1, "depth", &depth) ||
        !qrt_find_axis(site->graph, integer_option(site, 0), one_hot.indices->shape.rank + 1,
                       &one_hot.axis))
        return NULL;
    one_hot.depth = qrt_dim(site->graph->dims, depth);
    return qrt_build_one_hot(site->graph, site->name, one_hot);
}

static struct value *translate_arg(struct tflite_site *site) {
    struct value *x = site->inputs[0];
    struct top_attributes top = {.order.smallest = (uint32_t)site->variant, .count = DIM_ONE};
    int axis;
    if (!qrt_tflite_input_axis(site, 1, x->shape.rank, &axis))
        return NULL;
    return qrt_tflite_as_output_type(
        site, qrt_build_drop_axis(site->graph, site->name,
                                  qrt_build_top(site->graph, site->name, x, axis, top), axis));
}

static struct value *translate_top(struct tflite_site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0];
    struct top_attributes top = {0};
    int last;
    if (site->op->outputs.count != 2)
        return TFLITE_REFUSE(site, "it should have two outputs");
    if (!qrt_find_axis(graph, -1, x->shape.rank, &last) ||
        !qrt_build_measure(graph, part_name(site, "k"), site->inputs[1], x->shape.dims[last],
                           &top.count))
        return NULL;
    struct value *places = qrt_build_top(graph, part_name(site, "places"), x, last, top);
    site->outputs[1] = qrt_build_cast(graph, part_name(site, "indices"), places, QRT_I32);
    return qrt_build_gather_elements(graph, site->name, x, places, last);
}

static struct value *translate_where(struct tflite_site *site) {
    return qrt_build_nonzero(site->graph, site->name, site->inputs[0]);
}

const struct tflite_translator qrt_tflite_index_ops[] = {
    {"GATHER", translate_gather, 2, 2, 0},       {"EMBEDDING_LOOKUP", translate_embedding, 2, 2, 0},
    {"GATHER_ND", translate_gather_nd, 2, 2, 0}, {"SCATTER_ND", translate_scatter_nd, 3, 3, 0},
    {"ONE_HOT", translate_one_hot, 4, 4, 0},     {"ARG_MAX", translate_arg, 2, 2, false},
    {"ARG_MIN", translate_arg, 2, 2, true},      {"TOPK_V2", translate_top, 2, 2, 0},
    {"WHERE", translate_where, 1, 1, 0},         {0},
};

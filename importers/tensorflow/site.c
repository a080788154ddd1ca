/* What translators read of a node, and their shorthands. */
#include "importers/tensorflow/translate.h"

#include <string.h>

const tf_attribute *qrt_tf_attribute(struct tf_site *site, const char *name) {
    const tf_definition *definition = site->node->definition;
    for (size_t i = 0; i < definition->n_attributes; i++)
        site->understood[i] |= strcmp(definition->attributes[i]->name, name) == 0;
    return qrt_tf_find_attribute(site->node, name);
}

int64_t qrt_tf_integer(struct tf_site *site, const char *name, int64_t fallback) {
    const tf_attribute *attribute = qrt_tf_attribute(site, name);
    return attribute->has_integer ? attribute->integer : fallback;
}

float qrt_tf_real(struct tf_site *site, const char *name, float fallback) {
    const tf_attribute *attribute = qrt_tf_attribute(site, name);
    return attribute->has_real ? attribute->real : fallback;
}

bool qrt_tf_flag(struct tf_site *site, const char *name, bool fallback) {
    const tf_attribute *attribute = qrt_tf_attribute(site, name);
    return attribute->has_flag ? attribute->flag : fallback;
}

struct integers qrt_tf_integers(struct tf_site *site, const char *name) {
    const Qrt__Tf__Attribute__List *list = qrt_tf_attribute(site, name)->list;
    return list ? (struct integers){(int64_t)list->n_integers, list->integers}
                : (struct integers){0};
}

qrt_type qrt_tf_type_attribute(struct tf_site *site, const char *name, enum tf_type fallback) {
    const tf_attribute *attribute = qrt_tf_attribute(site, name);
    qrt_type type;
    qrt_tf_type(attribute->has_type ? attribute->type : (int32_t)fallback, &type,
                site->graph->error);
    return type;
}

int qrt_tf_choice(struct tf_site *site, const char *name, const char *choices) {
    const char *text = qrt_tf_attribute(site, name)->text;
    char *rest = qrt_format(site->graph->region, "%s", choices);
    for (int i = 0; text && rest; i++)
        if (strcmp(strsep(&rest, " "), text) == 0)
            return i;
    if (text)
        site->rejected = name;
    return 0;
}

/* Inputs. */

bool qrt_tf_input_size(struct tf_site *site, int input, const char *role, dim_id *size) {
    return qrt_value_size(site->graph, site->inputs[input], role, size);
}

bool qrt_tf_input_axis(struct tf_site *site, int input, int rank, int *axis) {
    return qrt_value_axis(site->graph, site->inputs[input], rank, axis);
}

bool qrt_tf_check_rank(struct tf_site *site, const struct value *x, int rank) {
    return x->shape.rank == rank || TF_FAIL(site, "'%s' must have %d dimensions, but is %s",
                                            x->name, rank, qrt_shape_name(site->graph, &x->shape));
}

bool qrt_tf_is_filled(const struct graph *graph, const struct value *x, float number) {
    while (qrt_made_by(x, &qrt_op_expand))
        x = x->producer->inputs[0];
    if (!x->data || x->type != QRT_F32)
        return false;
    struct array array = qrt_value_array(graph, x);
    for (int64_t i = qrt_array_elements(&array) - 1; i >= 0; i--)
        if (((const float *)array.data)[i] != number)
            return false;
    return true;
}

/* Shorthands. */

struct value *qrt_tf_cast(struct tf_site *site, struct value *x, qrt_type type) {
    return type ? qrt_build_cast(site->graph, site->name, x, type) : NULL;
}

struct value *qrt_tf_number(struct tf_site *site, qrt_type type, double number) {
    return qrt_build_number(site->graph, site->name, type, number);
}

struct value *qrt_tf_span(struct tf_site *site, struct value *x, int axis, struct span span) {
    return qrt_build_spans(site->graph, site->name, x, axis, &span, 1);
}

struct value *qrt_tf_unary(struct tf_site *site, enum unary_function function, struct value *x) {
    return qrt_build_unary(site->graph, site->name, function, x);
}

bool qrt_tf_channels_first(struct tf_site *site) {
    return qrt_tf_choice(site, "data_format", "NHWC NCHW");
}

struct value *qrt_tf_to_image(struct tf_site *site, struct value *x) {
    if (!qrt_tf_check_rank(site, x, 4))
        return NULL;
    const char *name = qrt_part_name(site->graph, site->name, "nhwc");
    return qrt_tf_channels_first(site)
               ? qrt_build_transpose(site->graph, name, x, qrt_to_channels_last)
               : x;
}

struct value *qrt_tf_from_image(struct tf_site *site, struct value *image) {
    const char *name = qrt_part_name(site->graph, site->name, "nchw");
    return qrt_tf_channels_first(site)
               ? qrt_build_transpose(site->graph, name, image, qrt_to_channels_first)
               : image;
}

#include "importers/openvino/translate.h"

#include <string.h>

const struct translator *qrt_ir_translator(const struct layer *layer) {
    static const struct translator *const groups[] = {
#define X(group) qrt_ir_##group##_ops,
        IR_OP_GROUPS(X)
#undef X
    };
    for (size_t i = 0; layer->opset > 0 && i < COUNT_OF(groups); i++)
        for (const struct translator *row = groups[i]; row->type; row++)
            if (strcasecmp(row->type, layer->type) == 0)
                return row;
    return NULL;
}

struct value *qrt_ir_value(struct graph *graph, const struct outlet *outlet) {
    return outlet->value ? outlet->value
                         : REFUSE_BUILD(graph, "output %d of layer '%s' (%s) is not supported",
                                        (int)(outlet - outlet->layer->outputs), outlet->layer->name,
                                        outlet->layer->type);
}

static bool check_attributes(struct site *site) {
    for (size_t i = 0; site->data && i < site->data->attribute_count; i++)
        if (!site->understood[i])
            return FAIL(site, "its attribute '%s' is not supported",
                        site->data->attributes[i].name);
    return true;
}

static bool translate_layer(struct ir_model *model, const struct layer *layer,
                            const struct name_map *fed) {
    const struct translator *row = qrt_ir_translator(layer);
    const struct element *data = qrt_xml_child(layer->element, "data");
    struct region *region = model->graph->region;
    struct site site = {
        .model = model,
        .graph = model->graph,
        .layer = layer,
        .name = *layer->name ? layer->name : layer->type,
        .variant = row->variant,
        .inputs = NEW(region, struct value *, max_i64(layer->input_count, row->max_inputs)),
        .outputs = NEW(region, struct value *, max_i64(layer->output_count, MAX_OUTPUTS)),
        .data = data,
        .understood = NEW(region, bool, data ? data->attribute_count : 0),
    };
    if (layer->input_count < row->min_inputs ||
        (row->max_inputs != VARIADIC && layer->input_count > row->max_inputs))
        return FAIL(&site, "it is not supported with %d inputs", layer->input_count);
    for (int i = 0; i < layer->input_count; i++) {
        site.inputs[i] = qrt_ir_value(site.graph, layer->inputs[i]);
        if (!site.inputs[i])
            return false;
    }
    qrt_ir_choice(&site, "auto_broadcast", CHOICES("numpy", "none", "explicit"));
    site.outputs[0] = row->translate(&site);
    if (site.rejected)
        return FAIL(&site, "its %s, '%s', is not supported", site.rejected->name,
                    site.rejected->value);
    for (int i = 0; i < layer->output_count; i++)
        if (!qrt_name_map_get(fed, layer->outputs[i].name))
            layer->outputs[i].value = site.outputs[i];
    return site.outputs[0] && check_attributes(&site);
}

bool qrt_ir_translate(struct ir_model *model, const struct schedule *schedule) {
    for (size_t i = 0; i < schedule->node_count; i++) {
        const struct layer *layer = schedule->nodes[i];
        if (!translate_layer(model, layer, schedule->fed))
            return qrt_with_context(model->graph->error, "layer '%s' (%s)", layer->name,
                                    layer->type);
    }
    return true;
}

/* Inputs. */

bool qrt_ir_input_integers(struct site *site, int input, const char *role, struct integers *list) {
    *list = (struct integers){0};
    return !site->inputs[input] || qrt_value_integers(site->graph, site->inputs[input], role, list);
}

bool qrt_ir_input_real(struct site *site, int input, const char *role, float *real) {
    if (!site->inputs[input])
        return true;
    if (!qrt_check_constant(site->graph, site->inputs[input], role))
        return false;
    struct array array = qrt_value_array(site->graph, site->inputs[input]);
    if (array.type != QRT_F32 || qrt_array_elements(&array) != 1)
        return FAIL(site, "its %s must be one float", role);
    *real = *(const float *)array.data;
    return true;
}

bool qrt_ir_input_dim(struct site *site, int input, const char *role, dim_id *dim) {
    return qrt_value_size(site->graph, site->inputs[input], role, dim);
}

bool qrt_ir_input_axis(struct site *site, int input, int rank, int *axis) {
    return site->inputs[input] ? qrt_value_axis(site->graph, site->inputs[input], rank, axis)
                               : qrt_find_axis(site->graph, 0, rank, axis);
}

bool qrt_ir_input_axes(struct site *site, int input, bool axes[QRT_MAX_RANK]) {
    struct integers list;
    return qrt_ir_input_integers(site, input, "axes", &list) &&
           qrt_mark_axes(site->graph, list, site->inputs[0]->shape.rank, axes);
}

/* Shorthands. */

struct value *qrt_ir_compute(struct site *site, enum compute_function function, struct value *left,
                             struct value *right) {
    return qrt_build_compute(site->graph, site->name, function, (struct value *[]){left, right},
                             qrt_compute_signatures[function].operands);
}

struct value *qrt_ir_with_number(struct site *site, enum compute_function function, struct value *x,
                                 double number) {
    return qrt_build_with_number(site->graph, site->name, function, x, number);
}

struct value *qrt_ir_unary(struct site *site, enum unary_function function, struct value *x) {
    return qrt_build_unary(site->graph, site->name, function, x);
}

struct value *qrt_ir_span(struct site *site, struct value *x, int axis, int64_t start,
                          int64_t size) {
    return qrt_build_span(site->graph, site->name, x, axis, start, size);
}

struct value *qrt_ir_per_channel(struct site *site, struct value *vector) {
    return vector && vector->shape.rank == 1
               ? qrt_build_trailing_rank(site->graph, vector, site->inputs[0]->shape.rank - 1)
               : vector;
}

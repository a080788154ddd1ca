#include "importers/onnx/translate.h"

#include "importers/onnx/sizes.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <string.h>

bool qrt_onnx_is_standard_domain(const char *domain) {
    return !*domain || strcmp(domain, "ai.onnx") == 0;
}

const char *qrt_onnx_node_name(const onnx_node *node) {
    return *node->name || node->n_outputs == 0 ? node->name : node->outputs[0];
}

const struct translator *qrt_onnx_translator(const onnx_node *node) {
#define X(group) qrt_onnx_##group##_ops,
    static const struct translator *const groups[] = {ONNX_OP_GROUPS(X)};
#undef X
    if (!qrt_onnx_is_standard_domain(node->domain))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct translator *row = groups[i]; row->op; row++)
            if (strcmp(row->op, node->op) == 0)
                return row;
    return NULL;
}

static bool check_inputs(struct site *site, const struct translator *translator) {
    bool variadic = translator->max_inputs == VARIADIC;
    if (!variadic && site->input_count > translator->max_inputs)
        return FAIL(site, "it has %d inputs, but takes at most %d", site->input_count,
                    translator->max_inputs);
    int slots = (int)max_i64(site->input_count, variadic ? 1 : translator->max_inputs);
    struct operand *inputs = NEW(site->graph->region, struct operand, slots);
    site->inputs = memcpy(inputs, site->inputs, (size_t)site->input_count * sizeof *inputs);
    for (int i = 0; i < slots; i++) {
        if (!inputs[i].value && (variadic || i < translator->min_inputs))
            return FAIL(site, "its input number %d is missing", i + 1);
        if (inputs[i].formula_type &&
            !(translator->formulas & (i ? FORMULAS_OTHERS : FORMULAS_FIRST)))
            return qrt_onnx_fail_dynamic(site, i);
    }
    return true;
}

static bool reject(struct site *site, const onnx_attribute *attribute) {
    const char *value = "";
    if (attribute->type == ONNX_TEXT)
        value = qrt_format(site->graph->region, " = '%s'", attribute->text);
    else if (attribute->type == ONNX_INTEGER)
        value = qrt_format(site->graph->region, " = %" PRId64, attribute->integer);
    return FAIL(site, "its attribute '%s'%s is not supported", attribute->name, value);
}

bool qrt_onnx_translate(struct site *site, const struct translator *translator) {
    const onnx_node *node = site->node;
    site->name = qrt_onnx_node_name(node);
    site->variant = translator->variant;
    site->outputs = NEW(site->graph->region, struct operand, node->n_outputs);
    site->understood = NEW(site->graph->region, bool, node->n_attributes);
    if (!check_inputs(site, translator))
        return false;
    site->outputs[0].value = translator->translate(site);
    if (site->rejected)
        return reject(site, site->rejected);
    if (!site->outputs[0].value)
        return false;
    for (size_t i = 0; i < node->n_attributes; i++)
        if (!site->understood[i])
            return reject(site, node->attributes[i]);
    for (size_t i = 0; i < node->n_outputs && site->outputs[i].value; i++) {
        if ((translator->formulas & FORMULAS_MOVED) == FORMULAS_MOVED)
            site->outputs[i].formula_type = site->inputs[0].formula_type;
        if (!qrt_onnx_settle(site, &site->outputs[i]))
            return false;
    }
    return true;
}

/* Attributes. */

static const onnx_attribute *take(struct site *site, const char *name) {
    for (size_t i = 0; i < site->node->n_attributes; i++)
        if (strcmp(site->node->attributes[i]->name, name) == 0) {
            site->understood[i] = true;
            return site->node->attributes[i];
        }
    return NULL;
}

void qrt_onnx_ignore(struct site *site, const char *name) {
    take(site, name);
}

const onnx_attribute *qrt_onnx_attribute(struct site *site, const char *name,
                                         enum onnx_attribute_type type) {
    const onnx_attribute *attribute = take(site, name);
    if (!attribute ||
        (attribute->type == (int32_t)type && (type != ONNX_TENSOR || attribute->tensor)))
        return attribute;
    site->rejected = attribute;
    return NULL;
}

int64_t qrt_onnx_integer(struct site *site, const char *name, int64_t fallback) {
    const onnx_attribute *attribute = qrt_onnx_attribute(site, name, ONNX_INTEGER);
    return attribute ? attribute->integer : fallback;
}

float qrt_onnx_real(struct site *site, const char *name, float fallback) {
    const onnx_attribute *attribute = qrt_onnx_attribute(site, name, ONNX_REAL);
    return attribute ? attribute->real : fallback;
}

struct integers qrt_onnx_integers(struct site *site, const char *name) {
    const onnx_attribute *attribute = qrt_onnx_attribute(site, name, ONNX_INTEGERS);
    if (!attribute)
        return (struct integers){0};
    return (struct integers){(int64_t)attribute->n_integers, attribute->integers};
}

int qrt_onnx_choice(struct site *site, const char *name, const char *const *choices) {
    const onnx_attribute *attribute = qrt_onnx_attribute(site, name, ONNX_TEXT);
    if (!attribute || !*attribute->text)
        return 0;
    for (int i = 0; choices[i]; i++)
        if (strcmp(choices[i], attribute->text) == 0)
            return i;
    site->rejected = attribute;
    return 0;
}

void qrt_onnx_require(struct site *site, const char *name, int64_t value) {
    if (qrt_onnx_integer(site, name, value) != value)
        site->rejected = take(site, name);
}

/* Inputs. */

int64_t qrt_onnx_elements(const struct site *site, const struct value *constant) {
    struct array array = qrt_value_array(site->graph, constant);
    return qrt_array_elements(&array);
}

bool qrt_onnx_check_constant(struct site *site, int input, const char *role) {
    const struct value *value = site->inputs[input].value;
    return !value || value->data ||
           FAIL(site, "its %s, '%s', must be stored in the model, not computed at run time", role,
                site->node->inputs[input]);
}

static bool check_plain_constant(struct site *site, int input, const char *role, bool real) {
    const struct value *value = site->inputs[input].value;
    if (site->inputs[input].formula_type)
        return qrt_onnx_fail_dynamic(site, input);
    if (value && (value->type == QRT_F32) != real)
        return FAIL(site, "its %s must be %s, not %s", role, real ? "floats" : "integers",
                    qrt_type_name(value->type));
    return qrt_onnx_check_constant(site, input, role);
}

bool qrt_onnx_input_reals(struct site *site, int input, const char *role, int64_t count,
                          const float **reals) {
    const struct value *value = site->inputs[input].value;
    if (!value)
        return true;
    if (!check_plain_constant(site, input, role, true))
        return false;
    if (qrt_onnx_elements(site, value) != count)
        return FAIL(site, "its %s must have %" PRId64 " elements, but has shape %s", role, count,
                    qrt_shape_name(site->graph, &value->shape));
    *reals = value->data;
    return true;
}

bool qrt_onnx_input_integers(struct site *site, int input, const char *role,
                             struct integers *list) {
    const struct value *value = site->inputs[input].value;
    *list = (struct integers){0};
    if (!value)
        return true;
    if (!check_plain_constant(site, input, role, false))
        return false;
    int64_t count = qrt_onnx_elements(site, value);
    int64_t *items = NEW(site->graph->region, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        items[i] = qrt_load_integer(value->type, value->data, i);
    *list = (struct integers){count, items};
    return true;
}

static bool check_unmoved(struct site *site, struct moved_list place) {
    return !site->inputs[place.input].value ||
           FAIL(site, "before opset %" PRId64 " its %s must be an attribute, not an input",
                place.since, place.name);
}

bool qrt_onnx_moved_integers(struct site *site, struct moved_list place, struct integers *list) {
    if (site->opset >= place.since)
        return qrt_onnx_input_integers(site, place.input, place.name, list);
    *list = qrt_onnx_integers(site, place.name);
    return check_unmoved(site, place);
}

/* Axes. */

bool qrt_onnx_axis(struct site *site, int64_t given, int rank, int *axis) {
    if (given < -rank || given >= rank)
        return FAIL(site, "axis %" PRId64 " is out of range for %d dimensions", given, rank);
    *axis = (int)(given < 0 ? given + rank : given);
    return true;
}

bool qrt_onnx_axes(struct site *site, struct integers given, int rank, int axes[QRT_MAX_RANK]) {
    if (rank > QRT_MAX_RANK)
        return FAIL(site, "it needs %d dimensions, and the limit is %d", rank, QRT_MAX_RANK);
    if (given.count > rank)
        return FAIL(site, "it names %" PRId64 " axes of %d dimensions", given.count, rank);
    bool seen[QRT_MAX_RANK] = {false};
    for (int i = 0; i < QRT_MAX_RANK; i++)
        axes[i] = i;
    for (int64_t i = 0; i < given.count; i++) {
        if (!qrt_onnx_axis(site, given.items[i], rank, &axes[i]))
            return false;
        if (seen[axes[i]])
            return FAIL(site, "it names axis %d twice", axes[i]);
        seen[axes[i]] = true;
    }
    return true;
}

/* Images. */

struct value *qrt_onnx_to_image(struct site *site, struct value *x) {
    struct graph *graph = site->graph;
    const dim_id *dims = x->shape.dims;
    if (x->shape.rank != 3 && x->shape.rank != 4)
        return REFUSE(site, "only 1-D and 2-D are supported, but '%s' has shape %s", x->name,
                      qrt_shape_name(graph, &x->shape));
    if (x->shape.rank == 3)
        x = qrt_build_reshape(graph, qrt_part_name(graph, x->name, "row"), x,
                              (struct shape){4, {dims[0], dims[1], DIM_ONE, dims[2]}});
    return x ? qrt_build_transpose(graph, qrt_part_name(graph, x->name, "channels_last"), x,
                                   qrt_to_channels_last)
             : NULL;
}

struct value *qrt_onnx_from_image(struct site *site, struct value *image, int rank) {
    struct graph *graph = site->graph;
    struct value *y = qrt_build_transpose(graph, qrt_part_name(graph, site->name, "channels_first"),
                                          image, qrt_to_channels_first);
    if (!y || rank == 4)
        return y;
    const dim_id *dims = y->shape.dims;
    return qrt_build_reshape(graph, qrt_part_name(graph, site->name, "flat"), y,
                             (struct shape){3, {dims[0], dims[1], dims[3]}});
}

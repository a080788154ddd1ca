#include "importers/onnx/translate.h"

#include <inttypes.h>
#include <string.h>

bool qrt_onnx_is_standard_domain(const char *domain) {
    return !*domain || strcmp(domain, "ai.onnx") == 0;
}

const char *qrt_onnx_node_name(const onnx_node *node) {
    return *node->name || node->n_outputs == 0 ? node->name : node->outputs[0];
}

/* Outside the standard domain, a row is called "domain.Op". */
static bool names_op(const char *name, const onnx_node *node) {
    if (qrt_onnx_is_standard_domain(node->domain))
        return !strchr(name, '.') && strcmp(name, node->op) == 0;
    size_t length = strlen(node->domain);
    return strncmp(name, node->domain, length) == 0 && name[length] == '.' &&
           !strchr(node->op, '.') && strcmp(name + length + 1, node->op) == 0;
}

const struct translator *qrt_onnx_translator(const onnx_node *node) {
#define X(group) qrt_onnx_##group##_ops,
    static const struct translator *const groups[] = {ONNX_OP_GROUPS(X)};
#undef X
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct translator *row = groups[i]; row->op; row++)
            if (names_op(row->op, node))
                return row;
    return NULL;
}

static bool check_inputs(struct site *site, const struct translator *translator) {
    bool variadic = translator->max_inputs == VARIADIC;
    if (!variadic && site->input_count > translator->max_inputs)
        return FAIL(site, "it has %d inputs, but takes at most %d", site->input_count,
                    translator->max_inputs);
    int slots = (int)max_i64(site->input_count, variadic ? 1 : translator->max_inputs);
    struct value **inputs = NEW(site->graph->region, struct value *, slots);
    site->inputs = memcpy(inputs, site->inputs, (size_t)site->input_count * sizeof *inputs);
    for (int i = 0; i < slots; i++)
        if (!inputs[i] && (variadic || i < translator->min_inputs))
            return FAIL(site, "its input number %d is missing", i + 1);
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
    site->outputs = NEW(site->graph->region, struct value *, node->n_outputs);
    site->understood = NEW(site->graph->region, bool, node->n_attributes);
    if (!check_inputs(site, translator))
        return false;
    if (qrt_onnx_moves_bytes(site))
        return qrt_onnx_move_bytes(site, translator);
    site->outputs[0] = translator->translate(site);
    if (site->rejected)
        return reject(site, site->rejected);
    if (!site->outputs[0])
        return false;
    for (size_t i = 0; i < node->n_attributes; i++)
        if (!site->understood[i])
            return reject(site, node->attributes[i]);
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
    return !site->inputs[input] || qrt_check_constant(site->graph, site->inputs[input], role);
}

bool qrt_onnx_input_reals(struct site *site, int input, const char *role, int64_t count,
                          const float **reals) {
    const struct value *value = site->inputs[input];
    if (!value)
        return true;
    if (value->type != QRT_F32)
        return FAIL(site, "its %s must be floats, not %s", role, qrt_type_name(value->type));
    if (!qrt_check_constant(site->graph, value, role))
        return false;
    if (qrt_onnx_elements(site, value) != count)
        return FAIL(site, "its %s must have %" PRId64 " elements, but has shape %s", role, count,
                    qrt_shape_name(site->graph, &value->shape));
    *reals = value->data;
    return true;
}

bool qrt_onnx_input_integers(struct site *site, int input, const char *role,
                             struct integers *list) {
    *list = (struct integers){0};
    return !site->inputs[input] || qrt_value_integers(site->graph, site->inputs[input], role, list);
}

static bool check_unmoved(struct site *site, struct moved_list place) {
    return !site->inputs[place.input] ||
           FAIL(site, "before opset %" PRId64 " its %s must be an attribute, not an input",
                place.since, place.name);
}

bool qrt_onnx_moved_integers(struct site *site, struct moved_list place, struct integers *list) {
    if (site->opset >= place.since)
        return qrt_onnx_input_integers(site, place.input, place.name, list);
    *list = qrt_onnx_integers(site, place.name);
    return check_unmoved(site, place);
}

bool qrt_onnx_dims(struct site *site, struct moved_list place, struct dim_list *list) {
    const struct value *value = site->inputs[place.input];
    *list = (struct dim_list){0};
    if (site->opset < place.since) {
        struct integers given = qrt_onnx_integers(site, place.name);
        if (!check_unmoved(site, place))
            return false;
        if (given.count > 0)
            value = qrt_graph_constant(
                site->graph, site->name,
                (struct array){QRT_I64, {1, {given.count}}, (void *)given.items});
    }
    return !value || qrt_value_dims(site->graph, value, place.name, list);
}

bool qrt_onnx_input_dim(struct site *site, int input, const char *role, dim_id *dim) {
    return !site->inputs[input] || qrt_value_size(site->graph, site->inputs[input], role, dim);
}

bool qrt_onnx_input_axis(struct site *site, int64_t fallback, int *axis) {
    return qrt_find_axis(site->graph, qrt_onnx_integer(site, "axis", fallback),
                         site->inputs[0]->shape.rank, axis);
}

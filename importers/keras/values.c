/* The values that translators work with, and the few builders that they share. */
#include "importers/keras/site.h"

#include <string.h>

struct value *qrt_keras_weight(const struct site *site, const char *name) {
    const struct variable *variables = site->layer->kind->variables;
    for (size_t i = 0; variables[i].name; i++)
        if (strcmp(variables[i].name, name) == 0 && site->layer->weights[i].data)
            return qrt_graph_constant(site->graph, qrt_keras_part(site, name),
                                      site->layer->weights[i]);
    return NULL;
}

/* qrt_keras_run has seen to it that they are there. */
struct masked_list qrt_keras_tensors(const struct site *site, json_t *json) {
    struct references references = qrt_keras_references(site->graph->region, json);
    struct masked_list list = {0};
    for (size_t i = 0; site->scope && i < references.count; i++) {
        const struct masked *tensor = qrt_name_map_get(site->scope, references.items[i].name);
        if (tensor)
            APPEND(site->graph->region, list.items, list.count, *tensor);
    }
    return list;
}

void qrt_keras_unmask(const struct site *site, json_t *json) {
    struct references references = qrt_keras_references(site->graph->region, json);
    for (size_t i = 0; site->scope && i < references.count; i++) {
        struct masked *tensor = qrt_name_map_get(site->scope, references.items[i].name);
        if (tensor)
            tensor->mask = NULL;
    }
}

struct numbers {
    qrt_shape shape;
    float *items;
    size_t count;
};

static bool add_numbers(struct region *region, const json_t *json, size_t axis,
                        struct numbers *numbers) {
    if (axis == numbers->shape.rank) {
        APPEND(region, numbers->items, numbers->count,
               json_is_true(json) ? 1 : (float)json_number_value(json));
        return json_is_number(json) || json_is_boolean(json);
    }
    bool even = (int64_t)json_array_size(json) == numbers->shape.dims[axis];
    for (size_t i = 0; even && i < json_array_size(json); i++)
        even = add_numbers(region, json_array_get(json, i), axis + 1, numbers);
    return even;
}

struct value *qrt_keras_operand(const struct site *site, json_t *json, qrt_type type) {
    struct graph *graph = site->graph;
    struct masked_list tensors = qrt_keras_tensors(site, json);
    if (tensors.count == 1)
        return tensors.items[0].value;
    const char *name = qrt_keras_part(site, "constant");
    if (json_is_integer(json))
        return qrt_build_number(graph, name, type, json_number_value(json));
    struct numbers numbers = {0};
    for (const json_t *row = json; json_array_size(row) && numbers.shape.rank < QRT_MAX_RANK;
         row = json_array_get(row, 0))
        numbers.shape.dims[numbers.shape.rank++] = (int64_t)json_array_size(row);
    if (!add_numbers(graph->region, json, 0, &numbers))
        return REFUSE(site,
                      "an operand is missing, or is neither a tensor nor an array of numbers");
    struct array array = {QRT_F32, numbers.shape, numbers.items};
    return qrt_build_cast(graph, name, qrt_graph_constant(graph, name, array), type);
}

qrt_type qrt_keras_type(const json_t *name) {
    static const struct {
        const char *name;
        qrt_type type;
    } types[] = {{"float32", QRT_F32}, {"float16", QRT_F32}, {"bfloat16", QRT_F32},
                 {"float64", QRT_F32}, {"uint8", QRT_U8},    {"int8", QRT_S8},
                 {"int32", QRT_I32},   {"int64", QRT_I64},   {"bool", QRT_BOOL}};
    for (size_t i = 0; json_is_string(name) && i < COUNT_OF(types); i++)
        if (strcmp(types[i].name, json_string_value(name)) == 0)
            return types[i].type;
    return 0;
}

bool qrt_keras_expect_rank(const struct site *site, const struct value *value, int rank) {
    return value && (value->shape.rank == rank ||
                     FAIL(site, "'%s' should have rank %d, but is %s", value->name, rank,
                          qrt_shape_name(site->graph, &value->shape)));
}

struct value *qrt_keras_unsqueeze(const struct site *site, struct value *x, int64_t axis) {
    return qrt_build_add_axis(site->graph, qrt_keras_part(site, "expanded"), x, axis);
}

struct value *qrt_keras_compute(const struct site *site, enum compute_function function,
                                struct value *left, struct value *right) {
    return qrt_build_compute(site->graph, site->name, function, INPUTS(left, right));
}

struct value *qrt_keras_where(const struct site *site, struct masked x, float otherwise) {
    const char *name = qrt_keras_part(site, "masked");
    if (!x.mask)
        return x.value;
    return qrt_build_compute(site->graph, name, COMPUTE_SELECT,
                             INPUTS(qrt_keras_unsqueeze(site, x.mask, -1), x.value,
                                    qrt_build_scalar(site->graph, name, otherwise)));
}

struct value *qrt_keras_dense(const struct site *site, const char *name, struct value *x,
                              struct value *kernel, struct value *bias) {
    struct graph *graph = site->graph;
    if (!qrt_keras_expect_rank(site, kernel, 2))
        return NULL;
    if (!bias)
        bias = qrt_build_zeros(graph, qrt_part_name(graph, name, "bias"),
                               qrt_value_dim(graph, kernel, 1));
    kernel = qrt_build_transpose(graph, kernel->name, kernel, (struct permutation){{1, 0}});
    return qrt_build(graph, &qrt_op_dense, name, NULL, INPUTS(x, kernel, bias));
}

bool qrt_keras_channels_first(struct site *site) {
    return qrt_keras_choice(site, "data_format", CHOICES("channels_last", "channels_first"));
}

struct value *qrt_keras_to_image(struct site *site, struct value *x) {
    bool first = qrt_keras_channels_first(site);
    if (!qrt_keras_expect_rank(site, x, 2 + site->variant))
        return NULL;
    x = site->variant == 1 ? qrt_keras_unsqueeze(site, x, 1 + first) : x;
    return first ? qrt_build_transpose(site->graph, qrt_keras_part(site, "image"), x,
                                       qrt_to_channels_last)
                 : x;
}

struct value *qrt_keras_from_image(struct site *site, struct value *image) {
    const char *name = qrt_keras_part(site, "result");
    bool first = qrt_keras_channels_first(site);
    if (first)
        image = qrt_build_transpose(site->graph, name, image, qrt_to_channels_first);
    if (site->variant == 2)
        return image;
    return qrt_build_drop_axis(site->graph, name, image, 1 + first);
}

/* Element types, and the constants in the .bin file. Every float becomes f32. */
#include "importers/common/elements.h"
#include "importers/openvino/translate.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <string.h>

static const struct {
    const char *name, *precision;
    struct element_type element;
} element_types[] = {
    {"f32", "FP32", {QRT_F32, 32, AS_IEEE}},         {"f16", "FP16", {QRT_F32, 16, AS_IEEE}},
    {"bf16", "BF16", {QRT_F32, 16, AS_BFLOAT}},      {"f64", "FP64", {QRT_F32, 64, AS_IEEE}},
    {"u4", "U4", {QRT_U8, 4, AS_UNSIGNED}},          {"i4", "I4", {QRT_S8, 4, AS_SIGNED}},
    {"u8", "U8", {QRT_U8, 8, AS_UNSIGNED}},          {"i8", "I8", {QRT_S8, 8, AS_SIGNED}},
    {"u16", "U16", {QRT_I32, 16, AS_UNSIGNED}},      {"i16", "I16", {QRT_I32, 16, AS_SIGNED}},
    {"u32", "U32", {QRT_I64, 32, AS_UNSIGNED}},      {"i32", "I32", {QRT_I32, 32, AS_SIGNED}},
    {"u64", "U64", {QRT_I64, 64, AS_UNSIGNED}},      {"i64", "I64", {QRT_I64, 64, AS_SIGNED}},
    {"boolean", "BOOL", {QRT_BOOL, 8, AS_UNSIGNED}},
};

static const struct element_type *find_type(const char *name) {
    for (size_t i = 0; i < COUNT_OF(element_types); i++)
        if (strcmp(name, element_types[i].name) == 0 ||
            strcmp(name, element_types[i].precision) == 0)
            return &element_types[i].element;
    return NULL;
}

qrt_type qrt_ir_type_named(const char *name) {
    const struct element_type *found = find_type(name);
    return found ? found->type : 0;
}

static const char *weights_path(const struct site *site) {
    const char *path = site->model->request->path, *dot = strrchr(path, '.');
    int length = dot && !strchr(dot, '/') ? (int)(dot - path) : (int)strlen(path);
    return qrt_format(site->graph->region, "%.*s.bin", length, path);
}

static bool map_weights(struct site *site) {
    struct graph *graph = site->graph;
    return site->model->weights.data ||
           qrt_file_map(graph->region, weights_path(site), &site->model->weights, graph->error) ||
           qrt_with_context(graph->error, "the weights belong in a .bin file of the same name, "
                                          "beside the .xml; copy it there");
}

static struct value *translate_constant(struct site *site) {
    const struct element_type *element = find_type(qrt_ir_text(site, "element_type"));
    struct integers dims = qrt_ir_integers(site, "shape");
    int64_t offset = qrt_ir_integer(site, "offset", -1), size = qrt_ir_integer(site, "size", -1);
    qrt_ir_require(site, "element_type", element);
    if (!element || !qrt_check_rank(site->graph, dims.count) || !map_weights(site))
        return NULL;
    qrt_shape shape = {.rank = (size_t)dims.count};
    for (size_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = dims.items[axis];
    struct shape checked = qrt_constant_shape(site->graph, &shape);
    if (!qrt_shape_check(site->graph, &checked, site->graph->error))
        return NULL;
    int64_t count = qrt_array_elements(&(struct array){.shape = shape});
    int64_t bytes = divide_up(count * element->bits, 8);
    struct bytes file = site->model->weights;
    if (offset < 0 || size < bytes)
        return REFUSE(site, "the model is damaged: %" PRId64 " bytes cannot hold shape %s", size,
                      qrt_shape_name(site->graph, &checked));
    if (offset + bytes > (int64_t)file.size)
        return REFUSE(site,
                      "it ends at byte %" PRId64 " of '%s', which has only %zu; that file is "
                      "truncated, or belongs to another model",
                      offset + bytes, weights_path(site), file.size);

    struct array array = qrt_array_create(site->graph->region, element->type, shape);
    for (int64_t i = 0; i < count; i++)
        qrt_decode_element(element, file.data + offset, i, array.data, i);
    return qrt_graph_constant(site->graph, site->name, array);
}

static struct value *translate_convert(struct site *site) {
    qrt_type type = qrt_ir_type(site, "destination_type", 0);
    struct value *steps =
        type == QRT_F32 ? qrt_ir_counted_steps(site->layer->inputs[0]->layer) : NULL;
    return steps ? steps : qrt_build_cast(site->graph, site->name, site->inputs[0], type);
}

static struct value *translate_convert_like(struct site *site) {
    return qrt_build_cast(site->graph, site->name, site->inputs[0], site->inputs[1]->type);
}

static struct value *translate_shape(struct site *site) {
    const struct shape *shape = &site->inputs[0]->shape;
    return qrt_build_sizes(site->graph, site->name, qrt_ir_type(site, "output_type", QRT_I64),
                           shape->dims, shape->rank);
}

static struct value *translate_range(struct site *site) {
    struct value **in = site->inputs;
    qrt_type type = qrt_ir_type(site, "output_type", in[0]->type);
    for (int i = 0; i < 3; i++)
        in[i] = qrt_build_cast(site->graph, site->name, in[i], type);
    return in[0] && in[1] && in[2] ? qrt_build_range(site->graph, site->name, in[0], in[1], in[2])
                                   : NULL;
}

const struct translator qrt_ir_constant_ops[] = {
    {"Const", translate_constant, 0, 0, 0},
    {"Convert", translate_convert, 1, 1, 0},
    {"ConvertLike", translate_convert_like, 2, 2, 0},
    {"ShapeOf", translate_shape, 1, 1, 0},
    {"Range", translate_range, 3, 3, 0},
    {0},
};

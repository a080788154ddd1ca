/* Element types, and the constants in the .bin file. Every float becomes f32. */
#include "importers/half.h"
#include "importers/openvino/translate.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <string.h>

enum encoding { UNSIGNED, SIGNED, HALF, BRAIN, SINGLE, DOUBLE };

static const struct element_type {
    const char *name, *precision;
    qrt_type type;
    int bits;
    enum encoding encoding;
} element_types[] = {
    {"f32", "FP32", QRT_F32, 32, SINGLE},       {"f16", "FP16", QRT_F32, 16, HALF},
    {"bf16", "BF16", QRT_F32, 16, BRAIN},       {"f64", "FP64", QRT_F32, 64, DOUBLE},
    {"u4", "U4", QRT_U8, 4, UNSIGNED},          {"i4", "I4", QRT_S8, 4, SIGNED},
    {"u8", "U8", QRT_U8, 8, UNSIGNED},          {"i8", "I8", QRT_S8, 8, SIGNED},
    {"u16", "U16", QRT_I32, 16, UNSIGNED},      {"i16", "I16", QRT_I32, 16, SIGNED},
    {"u32", "U32", QRT_I64, 32, UNSIGNED},      {"i32", "I32", QRT_I32, 32, SIGNED},
    {"u64", "U64", QRT_I64, 64, UNSIGNED},      {"i64", "I64", QRT_I64, 64, SIGNED},
    {"boolean", "BOOL", QRT_BOOL, 8, UNSIGNED},
};

static const struct element_type *find_type(const char *name) {
    for (size_t i = 0; i < COUNT_OF(element_types); i++)
        if (strcmp(name, element_types[i].name) == 0 ||
            strcmp(name, element_types[i].precision) == 0)
            return &element_types[i];
    return NULL;
}

qrt_type qrt_ir_type_named(const char *name) {
    const struct element_type *found = find_type(name);
    return found ? found->type : 0;
}

/* The first of two nibbles is the low one. */
static uint64_t load_bits(const struct element_type *element, const uint8_t *from, int64_t index) {
    if (element->bits == 4)
        return (uint64_t)(from[index / 2] >> index % 2 * 4 & 15);
    uint64_t bits = 0;
    memcpy(&bits, from + index * (element->bits / 8), (size_t)element->bits / 8);
    return bits;
}

static void decode(const struct element_type *element, uint64_t bits, void *to) {
    const uint64_t sign = UINT64_C(1) << (element->bits - 1);
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    if (element->encoding == HALF || element->encoding == DOUBLE) {
        *(float *)to = element->encoding == HALF ? half_to_float(bits) : (float)wide;
        return;
    }
    if (element->encoding == SIGNED)
        bits = (bits ^ sign) - sign;
    else if (element->encoding == BRAIN)
        bits <<= 16;
    else if (element->type == QRT_BOOL)
        bits = bits != 0;
    else if (bits > INT64_MAX)
        bits = INT64_MAX;
    memcpy(to, &bits, (size_t)qrt_type_bytes(element->type));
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
    size_t step = (size_t)qrt_type_bytes(element->type);
    for (int64_t i = 0; i < count; i++)
        decode(element, load_bits(element, file.data + offset, i),
               (uint8_t *)array.data + (size_t)i * step);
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

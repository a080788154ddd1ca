#include "importers/tflite/write/draft.h"

#include "calib/graph/name_map.h"
#include "importers/tflite/write/flatbuilder.h"

#include <string.h>

enum { SCHEMA_VERSION = 3 };

static const struct {
    const char *name;
    int version, options_type;
    const char *fields;
} builtins[] = {
#define X(kind, version, options_type, fields) {#kind, version, options_type, fields},
    TFLITE_BUILTINS(X)
#undef X
};

const char *qrt_builtin_name(enum builtin kind) {
    return builtins[kind].name;
}

struct serializer {
    struct flat_builder builder;
    const struct draft *draft;
    flat_part *buffers; /* The first is empty, and stands for none. */
    size_t buffer_count;
    /* A kind of op has one entry in the file, with the latest version that any of them needs. */
    int code_of[TFL_BUILTIN_COUNT];
    flat_part codes[TFL_BUILTIN_COUNT];
    size_t code_count;
};

static int64_t add_buffer(struct serializer *serializer, struct bytes data) {
    struct flat_builder *builder = &serializer->builder;
    flat_part contents = data.size > 0 ? qrt_flat_add_data(builder, data) : 0;
    flat_part buffer = FLAT_TABLE(builder, [BUFFER_DATA] = FLAT_PART(contents));
    APPEND(builder->region, serializer->buffers, serializer->buffer_count, buffer);
    return (int64_t)serializer->buffer_count - 1;
}

static flat_part add_quantization(struct flat_builder *builder, const struct draft_tensor *tensor) {
    size_t count = (size_t)tensor->scale_count;
    int64_t *zeros = NEW(builder->region, int64_t, count);
    for (size_t i = 0; i < count; i++)
        zeros[i] = tensor->zero_point;
    flat_part scales = qrt_flat_add_numbers(builder, tensor->scales, count, sizeof(float));
    flat_part zero_points = qrt_flat_add_numbers(builder, zeros, count, sizeof *zeros);
    return FLAT_TABLE(
        builder, [GRID_SCALES] = FLAT_PART(scales), [GRID_ZERO_POINTS] = FLAT_PART(zero_points),
        [GRID_AXIS] = FLAT_WORD(tensor->axis));
}

static flat_part add_tensor(struct serializer *serializer, const struct draft_tensor *tensor,
                            int64_t buffer) {
    struct flat_builder *builder = &serializer->builder;
    int32_t sizes[QRT_MAX_RANK];
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        sizes[axis] = (int32_t)tensor->shape.dims[axis];
    flat_part shape = qrt_flat_add_numbers(builder, sizes, tensor->shape.rank, sizeof *sizes);
    flat_part name = qrt_flat_add_text(builder, tensor->name);
    flat_part quantization = tensor->scale_count ? add_quantization(builder, tensor) : 0;
    return FLAT_TABLE(
        builder, [TENSOR_SHAPE] = FLAT_PART(shape), [TENSOR_TYPE] = FLAT_BYTE(tensor->type),
        [TENSOR_BUFFER] = FLAT_WORD(buffer), [TENSOR_NAME] = FLAT_PART(name),
        [TENSOR_QUANTIZATION] = FLAT_PART(quantization));
}

/* Constants with the same memory, as the weights of an unrolled layer have, share a buffer. */
static flat_part add_tensors(struct serializer *serializer) {
    const struct draft *draft = serializer->draft;
    struct region *region = serializer->builder.region;
    flat_part *parts = NEW(region, flat_part, draft->tensor_count);
    struct name_map *known = qrt_name_map_create(region);
    int64_t *buffers = NEW(region, int64_t, draft->tensor_count);
    for (int i = 0; i < draft->tensor_count; i++) {
        struct bytes data = draft->tensors[i].data;
        if (data.size > 0) {
            const char *key = qrt_format(region, "%p+%zu", (const void *)data.data, data.size);
            const int64_t *same = qrt_name_map_get(known, key);
            buffers[i] = same ? *same : add_buffer(serializer, data);
            qrt_name_map_set(known, key, &buffers[i]);
        }
        parts[i] = add_tensor(serializer, &draft->tensors[i], buffers[i]);
    }
    return qrt_flat_add_parts(&serializer->builder, parts, (size_t)draft->tensor_count);
}

static flat_part add_codes(struct serializer *serializer) {
    const struct draft *draft = serializer->draft;
    int64_t versions[TFL_BUILTIN_COUNT] = {0};
    for (const struct draft_op *op = draft->ops; op < END_OF(draft->ops, draft->op_count); op++)
        versions[op->kind] =
            max_i64(versions[op->kind], max_i64(op->version, builtins[op->kind].version));
    for (int kind = 0; kind < TFL_BUILTIN_COUNT; kind++) {
        if (versions[kind] == 0)
            continue;
        int code = qrt_tflite_builtin_code(builtins[kind].name);
        serializer->code_of[kind] = (int)serializer->code_count;
        serializer->codes[serializer->code_count++] = FLAT_TABLE(
            &serializer->builder, [CODE_SHORT] = FLAT_BYTE(min_i64(code, INT8_MAX)),
            [CODE_VERSION] = FLAT_WORD(versions[kind]), [CODE_BUILTIN] = FLAT_WORD(code));
    }
    return qrt_flat_add_parts(&serializer->builder, serializer->codes, serializer->code_count);
}

static flat_part add_options(struct flat_builder *builder, const struct draft_op *op) {
    struct flat_field fields[MAX_OPTIONS] = {{0}};
    const char *types = builtins[op->kind].fields;
    for (size_t i = 0; types[i]; i++) {
        int32_t word = 0;
        if (types[i] == 'f')
            memcpy(&word, &(float){(float)op->options[i]}, sizeof word);
        else
            word = (int32_t)op->options[i];
        if (types[i] != '-')
            fields[i] = types[i] == 'b' ? FLAT_BYTE(word) : FLAT_WORD(word);
    }
    return qrt_flat_add_table(builder, fields, MAX_OPTIONS);
}

static flat_part add_ops(struct serializer *serializer) {
    struct flat_builder *builder = &serializer->builder;
    const struct draft *draft = serializer->draft;
    flat_part *parts = NEW(builder->region, flat_part, draft->op_count);
    for (int i = 0; i < draft->op_count; i++) {
        const struct draft_op *op = &draft->ops[i];
        int options_type = builtins[op->kind].options_type;
        flat_part options = options_type ? add_options(builder, op) : 0;
        flat_part inputs =
            qrt_flat_add_numbers(builder, op->inputs, (size_t)op->input_count, sizeof(int32_t));
        flat_part outputs = qrt_flat_add_numbers(builder, &op->output, 1, sizeof(int32_t));
        parts[i] = FLAT_TABLE(
            builder, [OPERATOR_CODE] = FLAT_WORD(serializer->code_of[op->kind]),
            [OPERATOR_INPUTS] = FLAT_PART(inputs), [OPERATOR_OUTPUTS] = FLAT_PART(outputs),
            [OPERATOR_OPTIONS_TYPE] = FLAT_BYTE(options_type),
            [OPERATOR_OPTIONS] = FLAT_PART(options));
    }
    return qrt_flat_add_parts(builder, parts, (size_t)draft->op_count);
}

static flat_part add_entry(struct flat_builder *builder, const char *name, int64_t index) {
    flat_part text = qrt_flat_add_text(builder, name);
    return FLAT_TABLE(builder, [ENTRY_NAME] = FLAT_PART(text), [ENTRY_INDEX] = FLAT_WORD(index));
}

/* The same ports, for the subgraph and for the signature. */
struct port_lists {
    flat_part indices, entries;
};

static struct port_lists add_ports(struct flat_builder *builder, const struct draft_port *ports,
                                   int count) {
    int32_t *indices = NEW(builder->region, int32_t, count);
    flat_part *entries = NEW(builder->region, flat_part, count);
    for (int i = 0; i < count; i++) {
        indices[i] = ports[i].tensor;
        entries[i] = add_entry(builder, ports[i].name, ports[i].tensor);
    }
    struct port_lists lists;
    lists.indices = qrt_flat_add_numbers(builder, indices, (size_t)count, sizeof *indices);
    lists.entries = qrt_flat_add_parts(builder, entries, (size_t)count);
    return lists;
}

static flat_part add_only(struct flat_builder *builder, flat_part table) {
    return qrt_flat_add_parts(builder, &table, 1);
}

static flat_part add_metadata(struct serializer *serializer) {
    const char *notes = serializer->draft->notes;
    int64_t buffer = add_buffer(serializer, (struct bytes){(const uint8_t *)notes, strlen(notes)});
    return add_only(&serializer->builder,
                    add_entry(&serializer->builder, serializer->draft->notes_name, buffer));
}

bool qrt_draft_serialize(struct region *region, const struct draft *draft, struct bytes *file,
                         qrt_error *error) {
    struct serializer serializer = {.builder.region = region, .draft = draft};
    struct flat_builder *builder = &serializer.builder;
    add_buffer(&serializer, (struct bytes){0});
    flat_part tensors = add_tensors(&serializer);
    flat_part codes = add_codes(&serializer);
    flat_part ops = add_ops(&serializer);
    struct port_lists inputs = add_ports(builder, draft->inputs, draft->input_count);
    struct port_lists outputs = add_ports(builder, draft->outputs, draft->output_count);
    flat_part subgraphs =
        add_only(builder, FLAT_TABLE(builder, [SUBGRAPH_TENSORS] = FLAT_PART(tensors),
                                     [SUBGRAPH_INPUTS] = FLAT_PART(inputs.indices),
                                     [SUBGRAPH_OUTPUTS] = FLAT_PART(outputs.indices),
                                     [SUBGRAPH_OPERATORS] = FLAT_PART(ops)));
    flat_part key = qrt_flat_add_text(builder, "serving_default");
    flat_part signatures = add_only(
        builder,
        FLAT_TABLE(
            builder, [SIGNATURE_INPUTS] = FLAT_PART(inputs.entries),
            [SIGNATURE_OUTPUTS] = FLAT_PART(outputs.entries), [SIGNATURE_KEY] = FLAT_PART(key)));
    flat_part metadata = draft->notes ? add_metadata(&serializer) : 0;
    flat_part buffers = qrt_flat_add_parts(builder, serializer.buffers, serializer.buffer_count);
    flat_part description = qrt_flat_add_text(builder, "Quantized by qrt");
    flat_part model = FLAT_TABLE(
        builder, [MODEL_VERSION] = FLAT_WORD(SCHEMA_VERSION), [MODEL_CODES] = FLAT_PART(codes),
        [MODEL_SUBGRAPHS] = FLAT_PART(subgraphs), [MODEL_DESCRIPTION] = FLAT_PART(description),
        [MODEL_BUFFERS] = FLAT_PART(buffers), [MODEL_METADATA] = FLAT_PART(metadata),
        [MODEL_SIGNATURES] = FLAT_PART(signatures));
    return qrt_flat_finish(builder, model, "TFL3", file) ||
           qrt_fail(error, "the model takes %zu MB, and a TFLite file holds 2 GB",
                    file->size >> 20);
}

#include "calib/pack/writer.h"

#include "runtime/format.h"

#include <assert.h>
#include <string.h>

/* Bytes that grow at their end. */
struct byte_list {
    uint8_t *data;
    size_t size, capacity;
};

struct constant {
    const void *data;
    size_t offset, size;
};

struct writer {
    struct region *region;
    struct dim_table *dims;
    struct byte_list sections[SECTION_KIND_COUNT]; /* The constants' has only its size. */
    struct constant *constants;
    size_t constant_count;
    const char *options;
    uint32_t open_steps[PLAN_MAX_NESTING]; /* The branches and loops that have not ended. */
    size_t depth;                          /* May pass the limit, which is then a fault. */
    const char *fault;                     /* Reported by qrt_writer_finish. */
};

/* Returns the offset of the new bytes, which are zeros if `bytes` is NULL. */
static size_t add_bytes(struct writer *writer, enum section_kind kind, const void *bytes,
                        size_t size) {
    struct byte_list *list = &writer->sections[kind];
    size_t offset = list->size;
    list->size += size;
    if (list->size > list->capacity) {
        list->capacity = 2 * list->size;
        uint8_t *larger = qrt_allocate(writer->region, (list->capacity + 7) / 8, sizeof(uint64_t));
        list->data = offset ? memcpy(larger, list->data, offset) : larger;
    }
    if (bytes && size)
        memcpy(list->data + offset, bytes, size);
    return offset;
}

/* Returns the new record's index. */
static uint32_t add_record(struct writer *writer, enum section_kind kind, const void *record,
                           size_t size) {
    return (uint32_t)(add_bytes(writer, kind, record, size) / size);
}

static string_id add_string(struct writer *writer, const char *text) {
    return text ? (string_id)add_bytes(writer, SECTION_STRINGS, text, strlen(text) + 1) : 0;
}

struct writer *qrt_writer_create(struct region *region, struct dim_table *dims) {
    struct writer *writer = NEW(region, struct writer, 1);
    *writer = (struct writer){.region = region, .dims = dims, .options = "{}"};
    add_string(writer, ""); /* So that string 0 is the empty name. */
    return writer;
}

static struct plan_shape stored_shape(qrt_type type, const struct shape *shape) {
    struct plan_shape stored = {.type = type, .rank = (uint32_t)shape->rank};
    memcpy(stored.dims, shape->dims, stored.rank * sizeof(dim_id));
    return stored;
}

static struct plan_buffer new_buffer(enum buffer_kind kind, qrt_type type, struct shape shape) {
    return (struct plan_buffer){
        .kind = kind, .shape = stored_shape(type, &shape), .preprocess = PLAN_NONE};
}

static struct view add_buffer(struct writer *writer, struct plan_buffer buffer) {
    struct view view = {
        .type = buffer.shape.type,
        .buffer = add_record(writer, SECTION_BUFFERS, &buffer, sizeof buffer),
        .offset = DIM_ZERO,
        .shape.rank = (int)buffer.shape.rank,
    };
    dim_id stride = DIM_ONE;
    for (int axis = view.shape.rank - 1; axis >= 0; axis--) {
        view.shape.dims[axis] = buffer.shape.dims[axis];
        view.strides[axis] = stride;
        if (axis > 0)
            stride = qrt_dim_multiply(writer->dims, stride, view.shape.dims[axis]);
    }
    return view;
}

struct view qrt_writer_temporary(struct writer *writer, qrt_type type, struct shape shape) {
    return add_buffer(writer, new_buffer(BUFFER_TEMPORARY, type, shape));
}

struct view qrt_writer_output(struct writer *writer, const char *name, qrt_type type,
                              struct shape shape) {
    struct plan_buffer buffer = new_buffer(BUFFER_OUTPUT, type, shape);
    buffer.name = add_string(writer, name);
    return add_buffer(writer, buffer);
}

struct view qrt_writer_input(struct writer *writer, const char *name, qrt_type type,
                             struct shape shape, const struct preprocess *preprocess) {
    struct plan_buffer buffer = new_buffer(BUFFER_INPUT, type, shape);
    buffer.name = add_string(writer, name);
    if (preprocess)
        buffer.preprocess = add_record(writer, SECTION_PREPROCESS, preprocess, sizeof *preprocess);
    return add_buffer(writer, buffer);
}

static size_t aligned(size_t size, size_t alignment) {
    return (size_t)round_up((int64_t)size, (int64_t)alignment);
}

struct view qrt_writer_constant(struct writer *writer, struct array array) {
    struct shape shape = {.rank = (int)array.shape.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = qrt_dim(writer->dims, array.shape.dims[axis]);
    struct plan_buffer buffer = new_buffer(BUFFER_CONSTANT, array.type, shape);
    size_t *end = &writer->sections[SECTION_CONSTANTS].size;
    struct constant constant = {array.data, aligned(*end, PLAN_ALIGNMENT),
                                qrt_tensor_bytes(array.type, &array.shape)};
    APPEND(writer->region, writer->constants, writer->constant_count, constant);
    buffer.offset = constant.offset;
    *end = constant.offset + constant.size;
    return add_buffer(writer, buffer);
}

static uint32_t add_view(struct writer *writer, const struct view *view) {
    if (!view->type)
        return PLAN_NONE;
    struct plan_view stored = {
        view->buffer, view->offset, stored_shape(view->type, &view->shape), {0}};
    memcpy(stored.strides, view->strides, stored.shape.rank * sizeof(dim_id));
    return add_record(writer, SECTION_VIEWS, &stored, sizeof stored);
}

uint32_t qrt_writer_step_count(const struct writer *writer) {
    return (uint32_t)(writer->sections[SECTION_STEPS].size / sizeof(struct plan_step));
}

static void begin_block(struct writer *writer, const char *name) {
    if (writer->depth < PLAN_MAX_NESTING)
        writer->open_steps[writer->depth] = qrt_writer_step_count(writer);
    else
        writer->fault = qrt_format(writer->region, "'%s' is inside more than %d branches and loops",
                                   name, PLAN_MAX_NESTING - 1);
    writer->depth++;
}

void qrt_writer_step(struct writer *writer, const struct step_draft *step) {
    const struct step_kind *kind = qrt_step_kind(step->code);
    if (!kind) {
        writer->fault = qrt_format(writer->region, "'%s' needs a step of kind %d, which is unknown",
                                   step->name, (int)step->code);
        return;
    }
    struct plan_step stored = {
        .code = (uint16_t)step->code,
        .params_bytes = (uint16_t)kind->params_bytes,
        .params = (uint32_t)add_bytes(writer, SECTION_PARAMS, step->params, kind->params_bytes),
        .name = add_string(writer, step->name),
    };
    add_bytes(writer, SECTION_PARAMS, NULL, -kind->params_bytes % PARAMS_ALIGNMENT);
    for (int i = 0; i < STEP_MAX_INPUTS; i++)
        stored.operands[i] = add_view(writer, &step->inputs[i]);
    for (int i = 0; i < STEP_MAX_OUTPUTS; i++)
        stored.operands[STEP_MAX_INPUTS + i] = add_view(writer, &step->outputs[i]);
    if (step->code == STEP_BRANCH || step->code == STEP_LOOP)
        begin_block(writer, step->name);
    add_record(writer, SECTION_STEPS, &stored, sizeof stored);
}

/* The innermost open branch or loop, with its `nested` brought up to date. */
static struct plan_step *open_step(struct writer *writer) {
    assert(writer->depth > 0);
    uint32_t index = writer->open_steps[writer->depth - 1];
    struct plan_step *step = (struct plan_step *)writer->sections[SECTION_STEPS].data + index;
    step->nested = qrt_writer_step_count(writer) - index - 1;
    return step;
}

void qrt_writer_else(struct writer *writer) {
    if (writer->fault)
        return;
    const struct plan_step *step = open_step(writer);
    assert(step->code == STEP_BRANCH);
    struct branch_params params = {step->nested};
    memcpy(writer->sections[SECTION_PARAMS].data + step->params, &params, sizeof params);
}

void qrt_writer_end(struct writer *writer) {
    if (!writer->fault)
        open_step(writer);
    writer->depth--;
}

void qrt_writer_class_names(struct writer *writer, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        string_id name = add_string(writer, names[i]);
        add_record(writer, SECTION_CLASS_NAMES, &name, sizeof name);
    }
}

void qrt_writer_options(struct writer *writer, const char *json) {
    writer->options = json ? qrt_format(writer->region, "%s", json) : "{}";
}

static void add_dims(struct writer *writer) {
    const struct dim_table *dims = writer->dims;
    add_bytes(writer, SECTION_DIMS, dims->entries, dims->count * sizeof *dims->entries);
    for (uint32_t i = 0; i < dims->symbol_count; i++) {
        const struct symbol *symbol = &dims->symbols[i];
        struct plan_symbol stored = {add_string(writer, symbol->name), 0, symbol->min, symbol->max};
        add_record(writer, SECTION_SYMBOLS, &stored, sizeof stored);
    }
}

static void copy_section(const struct writer *writer, enum section_kind kind, uint8_t *target) {
    const struct byte_list *list = &writer->sections[kind];
    if (list->data)
        memcpy(target, list->data, list->size);
    for (size_t i = 0; kind == SECTION_CONSTANTS && i < writer->constant_count; i++) {
        const struct constant *constant = &writer->constants[i];
        if (constant->size)
            memcpy(target + constant->offset, constant->data, constant->size);
    }
}

bool qrt_writer_finish(struct writer *writer, struct plan_bytes *plan, qrt_error *error) {
    if (writer->fault)
        return qrt_fail(error, "%s", writer->fault);
    assert(writer->depth == 0);
    struct plan_header header = {.magic = PLAN_MAGIC,
                                 .version = PLAN_VERSION,
                                 .section_count = SECTION_KIND_COUNT,
                                 .options = add_string(writer, writer->options)};
    add_dims(writer);
    writer->sections[SECTION_CONSTANTS].size += READ_SLACK;

    struct plan_section directory[SECTION_KIND_COUNT];
    header.size = aligned(sizeof header + sizeof directory, PLAN_ALIGNMENT);
    for (uint32_t kind = 0; kind < SECTION_KIND_COUNT; kind++) {
        size_t size = writer->sections[kind].size;
        directory[kind] = (struct plan_section){.kind = kind, .offset = header.size, .bytes = size};
        header.size += aligned(size, PLAN_ALIGNMENT);
    }

    uint8_t *file = qrt_allocate(writer->region, header.size, 1);
    memcpy(file, &header, sizeof header);
    memcpy(file + sizeof header, directory, sizeof directory);
    for (uint32_t kind = 0; kind < SECTION_KIND_COUNT; kind++)
        copy_section(writer, kind, file + directory[kind].offset);
    ((struct plan_header *)file)->checksum = qrt_plan_checksum(file, header.size);
    *plan = (struct plan_bytes){file, header.size};
    return true;
}

#include "bench/baseline/program.h"

onednn_layout qrt_program_layout(struct program *program, const struct value *value,
                                 dnnl_format_tag_t tag) {
    struct array array = {.shape = qrt_shape_evaluate(&value->shape, program->dims)};
    const int64_t *dims = array.shape.dims;
    if (array.shape.rank != 4) {
        int64_t channels = array.shape.rank ? dims[array.shape.rank - 1] : 1;
        array.shape =
            (qrt_shape){4, {1, 1, qrt_array_elements(&array) / max_i64(channels, 1), channels}};
    }
    return qrt_onednn_layout(program->onednn, 4, (dnnl_dim_t[]){dims[0], dims[3], dims[1], dims[2]},
                             tag ? tag : dnnl_nhwc);
}

struct placed qrt_program_lend(struct program *program, onednn_layout layout) {
    size_t bytes = layout ? dnnl_memory_desc_get_size(layout) : 0;
    struct buffer *best = NULL;
    for (int i = 0; i < program->buffer_count; i++) {
        struct buffer *buffer = program->buffers[i];
        if (buffer->holders == 0 && buffer->bytes >= bytes &&
            (!best || buffer->bytes < best->bytes))
            best = buffer;
    }
    if (!best) {
        best = NEW(program->region, struct buffer, 1);
        *best = (struct buffer){qrt_allocate(program->region, 1, bytes), bytes, 0};
        APPEND(program->region, program->buffers, program->buffer_count, best);
    }
    best->holders++;
    APPEND(program->region, program->lent, program->lent_count, best);
    return (struct placed){best, layout};
}

struct placed qrt_program_borrow(struct program *program, const void *data, onednn_layout layout) {
    struct buffer buffer = {.data = (void *)data, .holders = 1};
    return (struct placed){qrt_duplicate(program->region, &buffer, sizeof buffer), layout};
}

struct placed qrt_program_find(struct program *program, const struct value *value) {
    if (value->data)
        return qrt_program_borrow(program, value->data,
                                  qrt_program_layout(program, value, dnnl_format_tag_undef));
    return program->values[value->id];
}

struct placed qrt_program_read(struct program *program, const struct value *value,
                               onednn_layout layout) {
    struct placed found = qrt_program_find(program, value);
    if (dnnl_memory_desc_equal(found.layout, layout))
        return found;
    struct placed copy = qrt_program_lend(program, layout);
    qrt_program_reorder(program, found, copy);
    return copy;
}

void qrt_program_put(struct program *program, const struct value *value, struct placed placed) {
    placed.buffer->holders++;
    program->values[value->id] = placed;
    program->reads_left[value->id] = value->use_count;
}

dnnl_exec_arg_t qrt_program_argument(struct program *program, int role, struct placed placed) {
    return (dnnl_exec_arg_t){
        role, qrt_onednn_memory(program->onednn, placed.layout, placed.buffer->data)};
}

void qrt_program_call(struct program *program, dnnl_primitive_t primitive,
                      const dnnl_exec_arg_t *arguments, int count) {
    dnnl_exec_arg_t *kept = qrt_duplicate(program->region, arguments, (size_t)count * sizeof *kept);
    APPEND(program->region, program->calls, program->call_count,
           (struct call){primitive, kept, .argument_count = count});
}

void qrt_program_reorder(struct program *program, struct placed from, struct placed to) {
    const dnnl_exec_arg_t arguments[] = {qrt_program_argument(program, DNNL_ARG_FROM, from),
                                         qrt_program_argument(program, DNNL_ARG_TO, to)};
    qrt_program_call(program, qrt_onednn_reorder(program->onednn, from.layout, to.layout),
                     arguments, 2);
}

/* Adding tensors and ops to the draft. */
#include "calib/ops/common.h"
#include "importers/tflite/write/writer.h"

struct lite qrt_lite_add_tensor(struct lite_writer *writer, struct draft_tensor tensor,
                                struct grid grid) {
    if (grid.scale > 0) {
        tensor.type = TFLITE_S8;
        tensor.scales = qrt_duplicate(writer->region, &grid.scale, sizeof grid.scale);
        tensor.scale_count = 1;
        tensor.zero_point = grid.zero_point - S8_OFFSET;
    }
    tensor.name = qrt_format(writer->region, "%s/%s", writer->name, tensor.name);
    APPEND(writer->region, writer->draft.tensors, writer->draft.tensor_count, tensor);
    return (struct lite){writer->draft.tensor_count - 1, tensor.shape, grid};
}

struct lite qrt_lite_add_value(struct lite_writer *writer, struct draft_tensor tensor,
                               const struct value *value) {
    tensor.type = value->type == QRT_I64 ? TFLITE_I64 : TFLITE_I32;
    return qrt_lite_add_tensor(writer, tensor,
                               holds_indices(value) ? NO_GRID : qrt_lite_grid(writer, value));
}

struct lite qrt_lite_integers(struct lite_writer *writer, const int64_t *items, int64_t count) {
    int32_t *words = NEW(writer->region, int32_t, count);
    for (int64_t i = 0; i < count; i++)
        words[i] = (int32_t)items[i];
    struct bytes data = {(const uint8_t *)words, (size_t)count * sizeof *words};
    return qrt_lite_add_tensor(
        writer, (struct draft_tensor){"integers", TFLITE_I32, {1, {count}}, .data = data}, NO_GRID);
}

/* Huge numbers stay out of the range, and saturate. */
struct lite qrt_lite_reals(struct lite_writer *writer, struct array reals, struct grid grid) {
    const float *numbers = reals.data;
    int64_t count = qrt_array_elements(&reals);
    struct clamp range = {0, 0};
    for (int64_t i = 0; i < count; i++)
        range = (struct clamp){fminf(range.low, ordinary_part(numbers[i])),
                               fmaxf(range.high, ordinary_part(numbers[i]))};
    grid = grid.scale > 0 ? grid : qrt_lite_fit_grid(writer->region, range);
    int8_t *integers = NEW(writer->region, int8_t, count);
    for (int64_t i = 0; i < count; i++)
        integers[i] = (int8_t)(qrt_quantize_value(grid, numbers[i]) - S8_OFFSET);
    struct bytes data = {(const uint8_t *)integers, (size_t)count};
    return qrt_lite_add_tensor(
        writer, (struct draft_tensor){"constant", .shape = reals.shape, .data = data}, grid);
}

bool qrt_lite_same_shape(qrt_shape a, qrt_shape b) {
    bool same = a.rank == b.rank;
    for (size_t axis = 0; same && axis < a.rank; axis++)
        same = a.dims[axis] == b.dims[axis];
    return same;
}

static struct lite as_stored(const struct lite_writer *writer, struct lite x) {
    return lite_view(x, writer->draft.tensors[x.index].shape);
}

struct lite qrt_lite_copy(struct lite_writer *writer, struct lite x) {
    struct lite sizes = qrt_lite_integers(writer, x.shape.dims, (int64_t)x.shape.rank);
    struct lite_op reshape = {TFL_RESHAPE, x.shape, x.grid,
                              .type = writer->draft.tensors[x.index].type};
    return qrt_lite_op(writer, reshape, LITES(as_stored(writer, x), sizes));
}

/* The index of a tensor that has the view's shape. */
static int32_t make_real(struct lite_writer *writer, struct lite x) {
    struct draft_tensor stored = writer->draft.tensors[x.index];
    if (qrt_lite_same_shape(stored.shape, x.shape))
        return x.index;
    if (stored.data.size == 0)
        return qrt_lite_copy(writer, x).index;
    stored.shape = x.shape;
    APPEND(writer->region, writer->draft.tensors, writer->draft.tensor_count, stored);
    return writer->draft.tensor_count - 1;
}

struct lite qrt_lite_op(struct lite_writer *writer, struct lite_op op, const struct lite *inputs,
                        int input_count) {
    int32_t *indices = NEW(writer->region, int32_t, input_count);
    for (int i = 0; i < input_count; i++)
        indices[i] = make_real(writer, inputs[i]);
    struct lite output = qrt_lite_add_tensor(
        writer, (struct draft_tensor){qrt_builtin_name(op.kind), op.type, .shape = op.shape},
        op.grid);
    struct draft_op added = {op.kind, op.version, {0}, indices, input_count, output.index};
    memcpy(added.options, op.options, sizeof added.options);
    APPEND(writer->region, writer->draft.ops, writer->draft.op_count, added);
    return output;
}

void qrt_lite_bind(struct lite_writer *writer, const struct value *value, struct lite tensor) {
    writer->values[value->id].tensor = lite_view(tensor, lite_shape(writer, value));
    writer->values[value->id].written = true;
}

static struct lite add_constant(struct lite_writer *writer, const struct value *value) {
    struct array array = writer->values[value->id].known;
    if (array.type == QRT_F32)
        return qrt_lite_reals(writer, array, NO_GRID);
    size_t size = qrt_tensor_bytes(array.type, &array.shape);
    uint8_t *bytes = qrt_duplicate(writer->region, array.data, size);
    for (size_t i = 0; array.type == QRT_U8 && i < size; i++)
        bytes[i] ^= S8_OFFSET;
    struct draft_tensor tensor = {"constant", .shape = array.shape, .data = {bytes, size}};
    return qrt_lite_add_value(writer, tensor, value);
}

struct lite qrt_lite_read(struct lite_writer *writer, const struct value *value) {
    struct lite_value *state = &writer->values[value->id];
    if (!state->written)
        qrt_lite_bind(writer, value, add_constant(writer, value));
    return state->tensor;
}

struct lite qrt_lite_read_on(struct lite_writer *writer, const struct value *value,
                             struct grid grid) {
    struct array known = writer->values[value->id].known;
    if (known.data && known.type == QRT_F32)
        return qrt_lite_reals(writer, known, grid);
    struct lite x = qrt_lite_read(writer, value);
    return grids_equal(x.grid, grid)
               ? x
               : qrt_lite_op(writer, (struct lite_op){TFL_QUANTIZE, x.shape, .grid = grid},
                             LITES(x));
}

qrt_shape qrt_lite_around(const qrt_shape *shape, int axis) {
    struct axis_split split = qrt_split_at(shape, axis);
    return (qrt_shape){3, {split.outer, split.size, split.inner}};
}

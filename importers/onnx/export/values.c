/* Reading the graph's values in any order of axes, and rounding them. */
#include "importers/onnx/export/writer.h"

#include "calib/graph/quantization.h"
#include "calib/ops/common.h"
#include "calib/ops/sizes.h"
#include "runtime/tensor.h"

#include <string.h>

int qrt_onnx_place(struct permutation order, int axis) {
    int place = 0;
    while (order.axes[place] != axis)
        place++;
    return place;
}

struct shape qrt_onnx_held_shape(const struct shape *shape, struct permutation order) {
    struct shape held = {.rank = shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        held.dims[axis] = shape->dims[order.axes[axis]];
    return held;
}

static bool same_order(struct permutation a, struct permutation b, int rank) {
    return memcmp(a.axes, b.axes, (size_t)rank * sizeof *a.axes) == 0;
}

struct array qrt_onnx_permute(struct region *region, struct array array, struct permutation order) {
    if (same_order(order, IN_ORDER, (int)array.shape.rank))
        return array;
    const struct tensor dense = qrt_array_tensor(&array);
    struct tensor view = dense;
    for (int axis = 0; axis < dense.rank; axis++) {
        view.shape[axis] = array.shape.dims[axis] = dense.shape[order.axes[axis]];
        view.strides[axis] = dense.strides[order.axes[axis]];
    }
    array = qrt_array_create(region, array.type, array.shape);
    struct tensor target = qrt_array_tensor(&array);
    qrt_tensor_copy(&target, &view);
    return array;
}

struct held qrt_onnx_round(struct onnx_writer *writer, struct held x,
                           const struct quantization *grid) {
    if (!grid || qrt_quantizations_equal(x.grid, grid))
        return x;
    const char *scale = REAL(writer, grid->scales[0]);
    const char *zero_point = qrt_onnx_emit_scalar(writer, QRT_U8, grid->zero_points[0]);
    const char *bytes = OP(writer, "QuantizeLinear", x.name, scale, zero_point);
    return (struct held){OP(writer, "DequantizeLinear", bytes, scale, zero_point), x.order, grid};
}

/* Constants and sizes are written where they are first read. */
struct held qrt_onnx_find(struct onnx_writer *writer, const struct value *value) {
    if (!qrt_is_known(value))
        return writer->values[value->id];
    return (struct held){qrt_onnx_read(writer, value, IN_ORDER), IN_ORDER, NULL};
}

static const char *transpose(struct onnx_writer *writer, struct held x, int rank,
                             struct permutation order) {
    if (same_order(x.order, order, rank))
        return x.name;
    int64_t axes[QRT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        axes[axis] = qrt_onnx_place(x.order, order.axes[axis]);
    struct held moved = {OP(writer, "Transpose", x.name), order, NULL};
    qrt_onnx_set_integers(writer, "perm", axes, (size_t)rank);
    return qrt_onnx_round(writer, moved, x.grid).name;
}

const char *qrt_onnx_read(struct onnx_writer *writer, const struct value *value,
                          struct permutation order) {
    int rank = value->shape.rank;
    char digits[QRT_MAX_RANK + 1] = {0};
    for (int axis = 0; axis < rank; axis++)
        digits[axis] = (char)('0' + order.axes[axis]);
    const char *key = qrt_format(writer->region, "value %u as %s", value->id, digits);
    const char *name = qrt_onnx_recall(writer, key);
    if (name)
        return name;
    if (value->data) {
        struct array array = qrt_value_array(writer->graph, value);
        name =
            qrt_onnx_emit_array(writer, "constant", qrt_onnx_permute(writer->region, array, order));
        return qrt_onnx_remember(writer->top, key, name);
    }
    struct held held = writer->values[value->id];
    if (qrt_is_known(value))
        held = (struct held){qrt_onnx_emit_formulas(writer, value->producer), IN_ORDER, NULL};
    return qrt_onnx_remember(writer->scope, key, transpose(writer, held, rank, order));
}

static int count_long_axes(const struct value *value) {
    int count = 0;
    for (int axis = 0; axis < value->shape.rank; axis++)
        count += value->shape.dims[axis] != DIM_ONE;
    return count;
}

struct permutation qrt_onnx_shared_order(const struct onnx_writer *writer,
                                         const struct node *node) {
    const struct value *largest = NULL;
    for (int i = 0; i < node->input_count; i++)
        if (!qrt_is_known(node->inputs[i]) &&
            (!largest || count_long_axes(node->inputs[i]) > count_long_axes(largest)))
            largest = node->inputs[i];
    return largest ? writer->values[largest->id].order : IN_ORDER;
}

const char *qrt_onnx_emit_along(struct onnx_writer *writer, const float *numbers, int64_t count,
                                int axis, int rank) {
    qrt_shape shape = {.rank = count == 1 ? 0 : (size_t)(rank - axis)};
    for (size_t i = 0; i < shape.rank; i++)
        shape.dims[i] = i == 0 ? count : 1;
    return qrt_onnx_emit_array(writer, "numbers", (struct array){QRT_F32, shape, (void *)numbers});
}

/* Questions about values, shapes and arrays. */
#include "calib/graph/graph.h"

#include "runtime/tensor.h"

#include <string.h>

/* Far above any real tensor, and far enough below 2^63 that sizes and strides cannot overflow. */
static const double max_elements = 0x1p44;

struct node *qrt_made_by(const struct value *value, const struct op *op) {
    return value && value->producer && value->producer->op == op ? value->producer : NULL;
}

struct node *qrt_sole_consumer(const struct value *value) {
    return value->use_count == 1 ? value->uses[0].node : NULL;
}

int64_t qrt_value_dim(const struct graph *graph, const struct value *value, int axis) {
    int index = axis < 0 ? value->shape.rank + axis : axis;
    bool exists = index >= 0 && index < value->shape.rank;
    return exists ? qrt_dim_value(graph->dims, value->shape.dims[index]) : -1;
}

struct array qrt_value_array(const struct graph *graph, const struct value *value) {
    struct array array = {value->type, {.rank = (size_t)value->shape.rank}, (void *)value->data};
    for (int axis = 0; axis < value->shape.rank; axis++)
        array.shape.dims[axis] = qrt_value_dim(graph, value, axis);
    return array;
}

struct shape qrt_constant_shape(struct graph *graph, const qrt_shape *shape) {
    struct shape result = {.rank = (int)shape->rank};
    for (int axis = 0; axis < result.rank; axis++)
        result.dims[axis] = qrt_dim(graph->dims, shape->dims[axis]);
    return result;
}

bool qrt_shapes_equal(const struct shape *a, const struct shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

bool qrt_shape_is_measured(const struct graph *graph, const struct shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (qrt_dim_is_measured(graph->dims, shape->dims[axis]))
            return true;
    return false;
}

bool qrt_shape_check(const struct graph *graph, const struct shape *shape, qrt_error *error) {
    double elements = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t largest = qrt_dim_bounds(graph->dims, shape->dims[axis]).max;
        if (largest < 0)
            return qrt_fail(error, "the shape %s has a negative size",
                            qrt_shape_name(graph, shape));
        elements *= (double)max_i64(largest, 1);
    }
    if (elements > max_elements)
        return qrt_fail(error, "the shape %s can hold %g elements, and the limit is %g",
                        qrt_shape_name(graph, shape), elements, max_elements);
    return true;
}

const char *qrt_shape_name(const struct graph *graph, const struct shape *shape) {
    const char *text = shape->rank ? qrt_dim_text(graph->dims, shape->dims[0]) : "scalar";
    for (int axis = 1; axis < shape->rank; axis++)
        text =
            qrt_format(graph->region, "%sx%s", text, qrt_dim_text(graph->dims, shape->dims[axis]));
    return text;
}

qrt_shape qrt_shape_evaluate(const struct shape *shape, const int64_t *dims) {
    qrt_shape result = {.rank = (size_t)shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        result.dims[axis] = dims[shape->dims[axis]];
    return result;
}

int64_t qrt_array_elements(const struct array *array) {
    return (int64_t)qrt_tensor_bytes(QRT_U8, &array->shape);
}

struct array qrt_array_create(struct region *region, qrt_type type, qrt_shape shape) {
    return (struct array){type, shape, qrt_allocate(region, 1, qrt_tensor_bytes(type, &shape))};
}

qrt_port qrt_value_port(const struct graph *graph, const char *name, const struct value *value) {
    qrt_port port = {.name = name, .type = value->type};
    port.min.rank = port.max.rank = (size_t)value->shape.rank;
    for (int axis = 0; axis < value->shape.rank; axis++) {
        struct dim_range bounds = qrt_dim_bounds(graph->dims, value->shape.dims[axis]);
        port.min.dims[axis] = bounds.min;
        port.max.dims[axis] = bounds.max;
    }
    return port;
}

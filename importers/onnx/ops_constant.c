/* Constants, shapes and changes of type. */
#include "importers/onnx/translate.h"

#include <inttypes.h>

static struct value *translate_constant(struct site *site) {
    const onnx_attribute *given = NULL;
    struct array array;
    if ((given = qrt_onnx_attribute(site, "value", ONNX_TENSOR))) {
        if (!qrt_onnx_read_tensor(site->store, given->tensor, &array, site->graph->error))
            return NULL;
    } else if ((given = qrt_onnx_attribute(site, "value_float", ONNX_REAL))) {
        array = (struct array){.type = QRT_F32, .data = (void *)&given->real};
    } else if ((given = qrt_onnx_attribute(site, "value_int", ONNX_INTEGER))) {
        array = (struct array){.type = QRT_I64, .data = (void *)&given->integer};
    } else if ((given = qrt_onnx_attribute(site, "value_floats", ONNX_REALS))) {
        array = (struct array){QRT_F32, {1, {(int64_t)given->n_reals}}, given->reals};
    } else if ((given = qrt_onnx_attribute(site, "value_ints", ONNX_INTEGERS))) {
        array = (struct array){QRT_I64, {1, {(int64_t)given->n_integers}}, given->integers};
    } else {
        return REFUSE(site, "only dense tensors of numbers are supported");
    }
    if (!array.data)
        array = qrt_array_create(site->graph->region, array.type, array.shape);
    return qrt_graph_constant(site->graph, site->name, array);
}

static struct value *translate_constant_of_shape(struct site *site) {
    struct array fill = qrt_array_create(site->graph->region, QRT_F32, (qrt_shape){0});
    const onnx_attribute *given = qrt_onnx_attribute(site, "value", ONNX_TENSOR);
    struct graph *graph = site->graph;
    struct shape shape;
    if ((given && !qrt_onnx_read_tensor(site->store, given->tensor, &fill, graph->error)) ||
        !qrt_value_shape(graph, site->inputs[0], "shape", &shape))
        return NULL;
    struct value *value =
        qrt_graph_constant(graph, qrt_part_name(graph, site->name, "value"), fill);
    return qrt_build_expand(graph, site->name,
                            qrt_build_reshape(graph, value->name, value, (struct shape){0}), shape);
}

static int64_t clamp_position(int64_t position, int rank) {
    return max_i64(min_i64(position < 0 ? position + rank : position, rank), 0);
}

static struct value *translate_shape(struct site *site) {
    const struct shape *shape = &site->inputs[0]->shape;
    int64_t start = clamp_position(qrt_onnx_integer(site, "start", 0), shape->rank);
    int64_t end = clamp_position(qrt_onnx_integer(site, "end", shape->rank), shape->rank);
    return qrt_build_sizes(site->graph, site->name, QRT_I64, shape->dims + start,
                           max_i64(end - start, 0));
}

static struct value *translate_size(struct site *site) {
    const struct shape *shape = &site->inputs[0]->shape;
    return qrt_build_size(site->graph, site->name, QRT_I64,
                          qrt_dim_product(site->graph->dims, shape->dims, shape->rank));
}

static struct value *translate_range(struct site *site) {
    qrt_onnx_ignore(site, "stash_type"); /* It concerns only 16-bit floats. */
    return qrt_build_range(site->graph, site->name, site->inputs[0], site->inputs[1],
                           site->inputs[2]);
}

/* 0, with the graph's error set, if it names none. */
static qrt_type named_type(struct site *site, int64_t element) {
    qrt_type type = qrt_onnx_type(element);
    return type ? type : FAIL(site, "element type number %" PRId64 " is not supported", element);
}

static struct value *cast(struct site *site, qrt_type type) {
    qrt_onnx_ignore(site, "saturate"); /* These two concern only 8-bit floats. */
    qrt_onnx_ignore(site, "round_mode");
    return type ? qrt_build_cast(site->graph, site->name, site->inputs[0], type) : NULL;
}

static struct value *translate_cast(struct site *site) {
    return cast(site, named_type(site, qrt_onnx_integer(site, "to", 0)));
}

static struct value *translate_cast_like(struct site *site) {
    return cast(site, site->inputs[1]->type);
}

/* For the last two axes of the first input: each element's column less its row. */
static struct value *diagonals(struct site *site) {
    const struct shape *shape = &site->inputs[0]->shape;
    if (shape->rank < 2)
        return REFUSE(site, "it needs a matrix, but has shape %s",
                      qrt_shape_name(site->graph, shape));
    struct value *row = qrt_build_positions(site->graph, site->name, shape, shape->rank - 2);
    struct value *column = qrt_build_positions(site->graph, site->name, shape, shape->rank - 1);
    return qrt_build_compute(site->graph, site->name, COMPUTE_SUBTRACT, INPUTS(column, row));
}

static struct value *translate_eye_like(struct site *site) {
    int64_t element = qrt_onnx_integer(site, "dtype", 0);
    double offset = (double)qrt_onnx_integer(site, "k", 0);
    qrt_type type = element ? named_type(site, element) : site->inputs[0]->type;
    struct value *eye =
        qrt_build_with_number(site->graph, site->name, COMPUTE_EQUAL, diagonals(site), offset);
    return type ? qrt_build_cast(site->graph, site->name, eye, type) : NULL;
}

static struct value *translate_trilu(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0], *offset = site->inputs[1];
    enum compute_function keeps =
        qrt_onnx_integer(site, "upper", 1) ? COMPUTE_GREATER_EQUAL : COMPUTE_LESS_EQUAL;
    offset = offset ? qrt_build_reshape(graph, site->name, offset, (struct shape){0})
                    : qrt_build_number(graph, site->name, QRT_I64, 0);
    struct value *kept =
        qrt_build_compute(graph, site->name, keeps, INPUTS(diagonals(site), offset));
    return qrt_build_compute(graph, site->name, COMPUTE_SELECT,
                             INPUTS(kept, x, qrt_build_number(graph, site->name, x->type, 0)));
}

const struct translator qrt_onnx_constant_ops[] = {
    {"Constant", translate_constant, 0, 0, 0, "Dense numbers."},
    {"ConstantOfShape", translate_constant_of_shape, 1, 1, 0, "A known shape."},
    {"Shape", translate_shape, 1, 1, 0, 0},
    {"Size", translate_size, 1, 1, 0, 0},
    {"Range", translate_range, 3, 3, 0, "Known operands."},
    {"Cast", translate_cast, 1, 1, 0, 0},
    {"CastLike", translate_cast_like, 2, 2, 0, 0},
    {"EyeLike", translate_eye_like, 1, 1, 0, 0},
    {"Trilu", translate_trilu, 1, 2, 0, 0},
    {0},
};

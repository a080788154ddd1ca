/* Arithmetic on two tensors, reductions and matrix products. */
#include "importers/tflite/write/writer.h"

enum { MAX_BROADCAST_RANK = 4 };

struct lite qrt_lite_combine(struct lite_writer *writer, struct lite_op op, struct lite left,
                             struct lite right) {
    enum { LARGE_PRODUCT_VERSION = 3 };
    if (op.kind == TFL_MUL && left.grid.scale * right.grid.scale >= op.grid.scale)
        op.version = LARGE_PRODUCT_VERSION;
    qrt_shape shape = op.shape;
    if (shape.rank > MAX_BROADCAST_RANK) {
        op.shape = qrt_lite_around(&shape, (int)shape.rank - 1);
        left = lite_view(qrt_lite_expand(writer, left, shape), op.shape);
        right = lite_view(qrt_lite_expand(writer, right, shape), op.shape);
    }
    return lite_view(qrt_lite_op(writer, op, LITES(left, right)), shape);
}

/* These kernels compare the stored numbers. Saturation keeps their order. */
static void write_extreme(struct lite_writer *writer, const struct node *node) {
    const struct value *output = node->outputs[0];
    struct lite_op op = {qrt_binary_function(node) == BINARY_MIN ? TFL_MINIMUM : TFL_MAXIMUM,
                         lite_shape(writer, output), .grid = qrt_lite_grid(writer, output)};
    struct lite left = qrt_lite_read_on(writer, node->inputs[0], op.grid);
    struct lite right = qrt_lite_read_on(writer, node->inputs[1], op.grid);
    qrt_lite_bind(writer, output, qrt_lite_combine(writer, op, left, right));
}

/* A mask that is added needs a range that takes any score to the bottom of the sum's grid. */
static struct lite read_addend(struct lite_writer *writer, const struct value *value,
                               struct grid sum) {
    struct array known = writer->values[value->id].known;
    struct clamp range = {0, 0};
    bool masks = false;
    for (int64_t i = 0, count = known.data ? qrt_array_elements(&known) : 0; i < count; i++) {
        float x = ((const float *)known.data)[i];
        masks |= x <= -HUGE_MAGNITUDE;
        range.high = fmaxf(range.high, ordinary_part(x));
    }
    range.low = -UINT8_MAX * sum.scale;
    return masks ? qrt_lite_reals(writer, known, qrt_lite_fit_grid(writer->region, range))
                 : qrt_lite_read(writer, value);
}

static void write_binary(struct lite_writer *writer, const struct node *node) {
    static const enum builtin kinds[BINARY_FUNCTION_COUNT] = {[BINARY_ADD] = TFL_ADD,
                                                              [BINARY_SUBTRACT] = TFL_SUB,
                                                              [BINARY_MULTIPLY] = TFL_MUL,
                                                              [BINARY_PRELU] = TFL_PRELU};
    enum binary_function function = qrt_binary_function(node);
    if (qrt_lite_write_squares(writer, node))
        return;
    if (function == BINARY_MIN || function == BINARY_MAX) {
        write_extreme(writer, node);
        return;
    }
    struct lite_target target = function == BINARY_PRELU
                                    ? (struct lite_target){node->outputs[0], NO_CLAMP}
                                    : qrt_lite_target(writer, node);
    struct grid grid = qrt_lite_grid(writer, target.value);
    struct lite sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] = function == BINARY_ADD ? read_addend(writer, node->inputs[i], grid)
                                          : qrt_lite_read(writer, node->inputs[i]);
    float left = sides[0].grid.scale, right = sides[1].grid.scale;
    float coarsest = function <= BINARY_SUBTRACT ? fmaxf(left, right) : left * right;
    grid.scale = fmaxf(grid.scale, FINEST_SHARE * coarsest);
    enum tflite_activation activation = qrt_lite_activation(target.clamp);
    struct lite_op op = {kinds[function], lite_shape(writer, target.value), grid,
                         .options = {activation}};
    struct lite y = qrt_lite_combine(writer, op, sides[0], sides[1]);
    qrt_lite_bind(writer, target.value, qrt_lite_finish_clamp(writer, y, target.clamp, activation));
}

struct lite qrt_lite_reduce(struct lite_writer *writer, const struct node *node, struct lite x) {
    static const enum builtin kinds[] = {[REDUCE_SUM] = TFL_SUM,
                                         [REDUCE_MEAN] = TFL_MEAN,
                                         [REDUCE_MAX] = TFL_REDUCE_MAX,
                                         [REDUCE_MIN] = TFL_REDUCE_MIN};
    const struct reduce_attributes *reduce = node->attributes;
    const struct value *input = node->inputs[0], *output = node->outputs[0];
    int64_t axes[QRT_MAX_RANK], count = 0;
    for (int axis = 0; axis < input->shape.rank; axis++)
        if (reduce->axes[axis] && x.shape.dims[axis] > 1)
            axes[count++] = axis;
    if (count == 0)
        return x;
    struct grid grid = reduce->function <= REDUCE_MEAN ? qrt_lite_grid(writer, output) : x.grid;
    struct lite_op op = {kinds[reduce->function], lite_shape(writer, output), grid,
                         .options = {true}};
    return qrt_lite_op(writer, op, LITES(x, qrt_lite_integers(writer, axes, count)));
}

static void write_reduce(struct lite_writer *writer, const struct node *node) {
    qrt_lite_bind(writer, node->outputs[0],
                  qrt_lite_reduce(writer, node, qrt_lite_read(writer, node->inputs[0])));
}

static void write_matmul(struct lite_writer *writer, const struct node *node) {
    const struct value *output = node->outputs[0];
    struct lite_op op = {TFL_BATCH_MATMUL, lite_shape(writer, output),
                         .grid = qrt_lite_grid(writer, output)};
    struct lite left = qrt_lite_read(writer, node->inputs[0]);
    struct lite right = qrt_lite_read(writer, node->inputs[1]);
    qrt_lite_bind(writer, output, qrt_lite_op(writer, op, LITES(left, right)));
}

static const char *matmul_obstacle(const struct graph *graph, const struct node *node,
                                   const int64_t *dims) {
    (void)graph, (void)dims;
    return node->outputs[0]->shape.rank > 5 ? "a matmul of more than 5 axes" : NULL;
}

const struct lite_form qrt_lite_arithmetic_forms[] = {
    {&qrt_op_binary, write_binary, NULL},
    {&qrt_op_reduce, write_reduce, NULL},
    {&qrt_op_matmul, write_matmul, matmul_obstacle},
    {0},
};

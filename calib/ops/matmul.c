/* A product of two matrices that are computed at run time. */
#include "calib/ops/common.h"
#include "calib/ops/transformer.h"
#include "calib/pack/transfer.h"
#include "runtime/steps/transformer.h"

static bool infer(struct graph *graph, struct node *node, qrt_error *error) {
    if (!qrt_infer_inputs(graph, node, 2, -1, error) || !qrt_infer_real(node->inputs[1], error))
        return false;
    const struct shape *a = &node->inputs[0]->shape, *b = &node->inputs[1]->shape;
    struct shape shape = *a;
    int last = a->rank - 1;
    bool fits = a->rank >= 2 && a->rank == b->rank &&
                qrt_dims_may_match(graph->dims, a->dims[last], b->dims[last - 1]);
    for (int axis = 0; fits && axis < last - 1; axis++) {
        if (a->dims[axis] == DIM_ONE)
            shape.dims[axis] = b->dims[axis];
        fits = b->dims[axis] == DIM_ONE ||
               qrt_dims_may_match(graph->dims, shape.dims[axis], b->dims[axis]);
    }
    if (!fits)
        return qrt_fail(error, "%s and %s cannot be multiplied as matrices",
                        qrt_shape_name(graph, a), qrt_shape_name(graph, b));
    shape.dims[last] = b->dims[last];
    return qrt_infer_output(node, &shape);
}

static bool accepts(const struct node *node, const int64_t *dims) {
    const struct shape *a = &node->inputs[0]->shape, *b = &node->inputs[1]->shape;
    int last = a->rank - 1;
    for (int axis = 0; axis < last - 1; axis++)
        if (a->dims[axis] != DIM_ONE && b->dims[axis] != DIM_ONE &&
            dims[a->dims[axis]] != dims[b->dims[axis]])
            return false;
    return dims[a->dims[last]] == dims[b->dims[last - 1]];
}

const float *qrt_matrix_for(const struct array *input, const qrt_shape *output, int64_t index) {
    const struct tensor tensor = qrt_array_tensor(input);
    const float *start = tensor.data;
    for (int axis = tensor.rank - 3; axis >= 0; index /= output->dims[axis--])
        start += index % output->dims[axis] % tensor.shape[axis] * tensor.strides[axis];
    return start;
}

static void evaluate(const struct evaluation *evaluation) {
    const qrt_shape *shape = &evaluation->outputs->shape;
    struct axis_split split = qrt_split_at(shape, (int)shape->rank - 2);
    int64_t depth = evaluation->inputs[0].shape.dims[shape->rank - 1], columns = split.inner;
    float *output = evaluation->outputs->data;
    for (int64_t product = 0; product < split.outer; product++) {
        const float *a = qrt_matrix_for(&evaluation->inputs[0], shape, product);
        const float *b = qrt_matrix_for(&evaluation->inputs[1], shape, product);
        for (int64_t row = 0; row < split.size; row++, output += columns) {
            for (int64_t n = 0; n < columns; n++)
                output[n] = 0;
            for (int64_t k = 0; k < depth; k++)
                for (int64_t n = 0; n < columns; n++)
                    output[n] += a[row * depth + k] * b[k * columns + n];
        }
    }
}

static unsigned epilogue_parts(const struct graph *graph, const struct node *node) {
    (void)graph, (void)node;
    return WRITES_EITHER;
}

static struct view broadcast_products(struct view view, const struct shape *output) {
    struct shape shape = *output;
    for (int axis = shape.rank - 2; axis < shape.rank; axis++)
        shape.dims[axis] = view.shape.dims[axis];
    return qrt_view_broadcast(view, &shape);
}

/* The step packs it from rows or from columns alike. */
static struct view rows_or_columns(struct lowering *lowering, struct view view) {
    int rank = view.shape.rank;
    struct permutation flip = qrt_order_with_last(rank - 2, rank);
    if (view.strides[rank - 2] != DIM_ONE)
        return qrt_as_rows(lowering, view);
    return qrt_view_transpose(qrt_as_rows(lowering, qrt_view_transpose(view, &flip)), &flip);
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct shape *shape = &node->outputs[0]->shape;
    struct operand a = read_operand(lowering, node->inputs[0]);
    struct operand b = read_operand(lowering, node->inputs[1]);
    struct operand output = write_operand(lowering, node->outputs[0]), target = output;
    struct dim_range depth = qrt_dim_bounds(lowering->dims, a.view.shape.dims[shape->rank - 1]);
    if (!a.quantization || !b.quantization || depth.min < 1 || depth.max > MAX_BYTE_DEPTH) {
        a = a.quantization ? qrt_as_float(lowering, a) : a;
        b = b.quantization ? qrt_as_float(lowering, b) : b;
        target = output.quantization ? qrt_float_operand(lowering, &output.view) : output;
    }
    struct grid left = qrt_channel_grid(a.quantization, 0);
    struct grid right = qrt_channel_grid(b.quantization, 0);
    struct grid out = qrt_channel_grid(target.quantization, 0);
    struct matmul_params params = {left.zero_point, right.zero_point,
                                   (float)((double)left.scale * right.scale / out.scale),
                                   (float)out.zero_point};
    struct view first = broadcast_products(qrt_as_rows(lowering, a.view), shape);
    struct view second = broadcast_products(rows_or_columns(lowering, b.view), shape);
    EMIT(lowering, STEP_MATMUL, &params, target.view, first, second);
    if (target.quantization != output.quantization)
        qrt_emit_transfer(lowering, target, NULL, NO_CLAMP, output);
    return true;
}

const struct op qrt_op_matmul = {
    .name = "matmul",
    .rule = RULE_RESCALES,
    .infer = infer,
    .evaluate = evaluate,
    .lower = lower,
    .accepts = accepts,
    .epilogue_parts = epilogue_parts,
};

int64_t qrt_product_macs(const struct node *node, const int64_t *dims) {
    if (node->op == &qrt_op_attention) {
        struct attention_sizes sizes = qrt_attention_sizes(node, dims);
        return sizes.batch * sizes.heads * sizes.rows * sizes.keys * (sizes.depth + sizes.columns);
    }
    if (node->op != &qrt_op_matmul)
        return 0;
    const struct shape *left = &node->inputs[0]->shape;
    struct array output = {.shape = qrt_shape_evaluate(&node->outputs[0]->shape, dims)};
    return qrt_array_elements(&output) * dims[left->dims[left->rank - 1]];
}

/* Building. */

struct value *qrt_build_flip(struct graph *graph, const char *name, struct value *x) {
    if (!x)
        return NULL;
    return qrt_build_transpose(graph, qrt_part_name(graph, name, "transposed"), x,
                               qrt_order_with_last(x->shape.rank - 2, x->shape.rank));
}

static bool is_constant_matrix(struct graph *graph, const struct value *x) {
    return x->data && qrt_dim_product(graph->dims, x->shape.dims, x->shape.rank - 2) == DIM_ONE &&
           qrt_value_dim(graph, x, -1) > 0 && qrt_value_dim(graph, x, -2) > 0;
}

/* `weights` is [1]...[outputs][depth]. */
static struct value *build_dense(struct graph *graph, const char *name, struct value *x,
                                 struct value *weights) {
    if (!weights)
        return NULL;
    int rank = weights->shape.rank;
    struct shape matrix = {2, {weights->shape.dims[rank - 2], weights->shape.dims[rank - 1]}};
    struct value *bias = qrt_build_zeros(graph, qrt_part_name(graph, name, "bias"),
                                         qrt_value_dim(graph, weights, -2));
    return qrt_build(graph, &qrt_op_dense, name, NULL,
                     INPUTS(x, qrt_build_reshape(graph, weights->name, weights, matrix), bias));
}

struct value *qrt_build_matmul(struct graph *graph, const char *name, struct value *a,
                               struct value *b) {
    if (!a || !b)
        return NULL;
    if (a->shape.rank == 0 || b->shape.rank == 0)
        return REFUSE_BUILD(graph, "a scalar cannot be multiplied as a matrix");
    bool has_rows = a->shape.rank > 1, has_columns = b->shape.rank > 1;
    if (!has_columns)
        b = qrt_build_reshape(graph, qrt_part_name(graph, name, "column"), b,
                              (struct shape){2, {b->shape.dims[0], DIM_ONE}});
    int rank = (int)max_i64(a->shape.rank, b->shape.rank);
    a = qrt_build_rank(graph, a, rank);
    b = qrt_build_rank(graph, b, rank);

    struct value *y = NULL;
    if (is_constant_matrix(graph, b))
        y = build_dense(graph, name, a, qrt_build_flip(graph, name, b));
    else if (is_constant_matrix(graph, a) && !b->data)
        y = qrt_build_flip(graph, name,
                           build_dense(graph, name, qrt_build_flip(graph, name, b), a));
    else
        y = qrt_build(graph, &qrt_op_matmul, name, NULL, INPUTS(a, b));
    if (!y)
        return NULL;
    struct shape shape = {0};
    for (int axis = 0; axis < rank; axis++)
        if (axis < rank - 2 || (axis == rank - 2 ? has_rows : has_columns))
            shape.dims[shape.rank++] = y->shape.dims[axis];
    return qrt_build_reshape(graph, qrt_part_name(graph, name, "vector"), y, shape);
}

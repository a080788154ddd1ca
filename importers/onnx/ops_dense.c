/* Products with a constant matrix. */
#include "importers/onnx/translate.h"

static struct value *flip(struct site *site, struct value *matrix) {
    return qrt_build_transpose(site->graph, qrt_part_name(site->graph, site->name, "transposed"),
                               matrix, (struct permutation){{1, 0}});
}

static struct value *scaled(struct site *site, struct value *x, const char *factor_name) {
    float factor = qrt_onnx_real(site, factor_name, 1);
    if (factor == 1)
        return x;
    const char *name = qrt_part_name(site->graph, site->name, factor_name);
    return qrt_build_binary(site->graph, name, BINARY_MULTIPLY, x,
                            qrt_build_scalar(site->graph, name, factor));
}

/* `weights` is [outputs][depth]. `addend` may be NULL, and becomes the bias if it can. */
static struct value *build_dense(struct site *site, struct value *x, struct value *weights,
                                 struct value *addend) {
    struct graph *graph = site->graph;
    if (!weights)
        return NULL;
    const char *name = qrt_part_name(graph, site->name, "bias");
    int64_t outputs = qrt_value_dim(graph, weights, 0);
    bool is_bias = addend && addend->data && addend->shape.rank > 0 &&
                   qrt_value_dim(graph, addend, -1) == outputs &&
                   qrt_onnx_elements(site, addend) == outputs;
    struct value *bias = is_bias ? qrt_build_reshape(graph, name, addend,
                                                     (struct shape){1, {weights->shape.dims[0]}})
                                 : qrt_build_zeros(graph, name, outputs);
    struct value *y = qrt_build(graph, &qrt_op_dense, site->name, NULL, INPUTS(x, weights, bias));
    return addend && !is_bias ? qrt_build_binary(graph, name, BINARY_ADD, y, addend) : y;
}

static struct value *translate_gemm(struct site *site) {
    struct value *a = site->inputs[0], *b = site->inputs[1], *c = site->inputs[2];
    if (!qrt_onnx_check_constant(site, 1, "second matrix"))
        return NULL;
    if (a->shape.rank != 2 || b->shape.rank != 2)
        return REFUSE(site, "it needs two matrices, but has shapes %s and %s",
                      qrt_shape_name(site->graph, &a->shape),
                      qrt_shape_name(site->graph, &b->shape));
    a = qrt_onnx_integer(site, "transA", 0) ? flip(site, a) : a;
    b = qrt_onnx_integer(site, "transB", 0) ? b : flip(site, b);
    struct value *addend = scaled(site, c, "beta");
    return c && !addend ? NULL : build_dense(site, a, scaled(site, b, "alpha"), addend);
}

static struct value *translate_matmul(struct site *site) {
    struct graph *graph = site->graph;
    struct value *a = site->inputs[0], *b = site->inputs[1];
    if (!qrt_onnx_check_constant(site, 1, "second matrix"))
        return NULL;
    int rank = b->shape.rank;
    if (rank == 0 || (rank > 2 && (a->shape.rank < 2 || qrt_dim_product(graph->dims, b->shape.dims,
                                                                        rank - 2) != DIM_ONE)))
        return REFUSE(site, "its second operand must be one matrix or vector, but has shape %s",
                      qrt_shape_name(graph, &b->shape));
    struct shape matrix = {2, {b->shape.dims[0], DIM_ONE}};
    if (rank > 1)
        matrix = (struct shape){2, {b->shape.dims[rank - 2], b->shape.dims[rank - 1]}};
    struct value *weights = flip(site, qrt_build_reshape(graph, b->name, b, matrix));
    struct value *y =
        build_dense(site, rank > 2 ? qrt_build_rank(graph, a, rank) : a, weights, NULL);
    if (!y || rank > 1)
        return y;
    struct shape shape = y->shape;
    shape.dims[--shape.rank] = DIM_ZERO;
    return qrt_build_reshape(graph, qrt_part_name(graph, site->name, "vector"), y, shape);
}

const struct translator qrt_onnx_dense_ops[] = {
    {"Gemm", translate_gemm, 2, 3, 0, 0},
    {"MatMul", translate_matmul, 2, 2, 0, 0},
    {0},
};

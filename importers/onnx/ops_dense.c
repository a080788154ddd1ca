/* Products of matrices. */
#include "calib/ops/transformer.h"
#include "importers/onnx/translate.h"

static struct value *scaled(struct site *site, struct value *x, const char *factor_name) {
    float factor = qrt_onnx_real(site, factor_name, 1);
    if (factor == 1)
        return x;
    const char *name = qrt_part_name(site->graph, site->name, factor_name);
    return qrt_build_binary(site->graph, name, BINARY_MULTIPLY, x,
                            qrt_build_scalar(site->graph, name, factor));
}

/* Whether `addend` is a constant with one element for each row of the constant `weights`. */
static bool is_bias(struct site *site, const struct value *addend, const struct value *weights) {
    int64_t outputs = qrt_value_dim(site->graph, weights, 0);
    return weights->data && addend && addend->data && addend->shape.rank > 0 &&
           qrt_value_dim(site->graph, addend, -1) == outputs &&
           qrt_onnx_elements(site, addend) == outputs;
}

static struct value *translate_gemm(struct site *site) {
    struct graph *graph = site->graph;
    struct value *a = site->inputs[0], *b = site->inputs[1], *c = site->inputs[2];
    if (a->shape.rank != 2 || b->shape.rank != 2)
        return REFUSE(site, "it needs two matrices, but has shapes %s and %s",
                      qrt_shape_name(graph, &a->shape), qrt_shape_name(graph, &b->shape));
    a = qrt_onnx_integer(site, "transA", 0) ? qrt_build_flip(graph, site->name, a) : a;
    b = qrt_onnx_integer(site, "transB", 0) ? b : qrt_build_flip(graph, site->name, b);
    struct value *weights = scaled(site, b, "alpha"), *addend = scaled(site, c, "beta");
    if (!weights || (c && !addend))
        return NULL;
    const char *name = qrt_part_name(graph, site->name, "bias");
    if (is_bias(site, addend, weights)) {
        addend =
            qrt_build_reshape(graph, name, addend, (struct shape){1, {weights->shape.dims[0]}});
        return qrt_build(graph, &qrt_op_dense, site->name, NULL, INPUTS(a, weights, addend));
    }
    struct value *y =
        qrt_build_matmul(graph, site->name, a, qrt_build_flip(graph, site->name, weights));
    return addend ? qrt_build_binary(graph, name, BINARY_ADD, y, addend) : y;
}

static struct value *translate_matmul(struct site *site) {
    return qrt_build_matmul(site->graph, site->name, site->inputs[0], site->inputs[1]);
}

static struct value *translate_einsum(struct site *site) {
    const onnx_attribute *equation = qrt_onnx_attribute(site, "equation", ONNX_TEXT);
    if (!equation)
        return REFUSE(site, "it has no equation");
    return qrt_build_einsum(site->graph, site->name, equation->text, site->inputs,
                            site->input_count);
}

const struct translator qrt_onnx_dense_ops[] = {
    {"Gemm", translate_gemm, 2, 3, 0, 0},
    {"MatMul", translate_matmul, 2, 2, 0, 0},
    {"Einsum", translate_einsum, 1, VARIADIC, 0, "f32. A diagonal needs fixed sizes."},
    {0},
};

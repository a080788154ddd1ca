/* Short ways to build graphs with random weights. Each fails the test if its op is refused. */
#ifndef QRT_TESTS_SUPPORT_GRAPH_H
#define QRT_TESTS_SUPPORT_GRAPH_H

#include "calib/ops/evaluate.h"
#include "calib/ops/ops.h"
#include "tests/support/test.h"

#define DIMS(...) ((qrt_shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* f32, uniform in low..high. */
struct array random_array(const struct test *test, qrt_shape shape, float low, float high);

struct builder {
    const struct test *test;
    struct graph *graph;
};

struct builder start_graph(const struct test *test);

struct value *add_input(struct builder *builder, qrt_shape shape);
struct value *add_constant(struct builder *builder, struct array array);
void add_output(struct builder *builder, struct value *value);

/* Any op: add_node(builder, &qrt_op_concat, &(struct axis_attributes){3}, INPUTS(a, b)). */
struct value *add_node(struct builder *builder, const struct op *op, const void *attributes,
                       struct value *const *inputs, int input_count);

/* A square window with half its extent as padding. A member left at 0 is 1. */
struct square {
    int size, stride, dilation, groups;
    bool unpadded;
};

struct value *add_conv(struct builder *builder, struct value *image, int64_t outputs,
                       struct square square);
struct value *add_pool(struct builder *builder, const struct op *op, struct value *image,
                       struct square square);
struct value *add_dense(struct builder *builder, struct value *x, int64_t outputs);
struct value *add_relu(struct builder *builder, struct value *x);
struct value *add_unary(struct builder *builder, enum unary_function function, struct value *x);
struct value *add_binary(struct builder *builder, enum binary_function function, struct value *a,
                         struct value *b);

/* A scale, which may be negative, and a shift for each index of the last axis. */
struct value *add_affine(struct builder *builder, struct value *x);

/* The mean over height and width, which stay at size 1. */
struct value *add_global_pool(struct builder *builder, struct value *image);

#endif

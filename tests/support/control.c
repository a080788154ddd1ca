#include "tests/support/control.h"

#include "calib/ops/arithmetic.h"

struct value *add_first_above(struct builder *builder, struct value *x, float threshold) {
    struct slice_attributes first = qrt_whole_slice(&x->shape);
    for (int axis = 0; axis < x->shape.rank; axis++)
        first.size[axis] = DIM_ONE;
    x = add_node(builder, &qrt_op_slice, &first, INPUTS(x));
    x = qrt_build_with_number(builder->graph, "above", COMPUTE_GREATER, x, threshold);
    assert_ok(builder->test, x);
    return x;
}

struct value *add_integer(struct builder *builder, int64_t value) {
    return qrt_build_number(builder->graph, "integer", QRT_I64, (double)value);
}

/* Conditions and trip counts, for graphs with branches and loops. */
#ifndef QRT_TESTS_SUPPORT_CONTROL_H
#define QRT_TESTS_SUPPORT_CONTROL_H

#include "calib/ops/control.h"
#include "tests/support/graph.h"

/* Whether the first element of `x` is above `threshold`. */
struct value *add_first_above(struct builder *builder, struct value *x, float threshold);

/* An i64 scalar. */
struct value *add_integer(struct builder *builder, int64_t value);

#endif

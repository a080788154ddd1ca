#include "kernels/lanes/scalar.h"

#include "kernels/unary/body.h"

const struct unary_kernels qrt_unary_scalar = {
    .run = run_unary, .round = round_unary, .softmax = run_softmax};

#include "kernels/lanes/avx2.h"

#include "kernels/unary/body.h"

const struct unary_kernels qrt_unary_avx2 = {
    .run = run_unary, .round = round_unary, .softmax = run_softmax};

#include "kernels/lanes/avx512.h"

#include "kernels/unary/body.h"

const struct unary_kernels qrt_unary_avx512 = {
    .run = run_unary, .round = round_unary, .softmax = run_softmax};

#include "kernels/lanes/avx512.h"

#include "kernels/affine/body.h"

const struct affine_kernels qrt_affine_avx512 = {.run = run_affine};

#include "kernels/lanes/avx2.h"

#include "kernels/affine/body.h"

const struct affine_kernels qrt_affine_avx2 = {.run = run_affine};

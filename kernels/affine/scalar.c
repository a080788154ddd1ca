#include "kernels/lanes/scalar.h"

#include "kernels/affine/body.h"

const struct affine_kernels qrt_affine_scalar = {.run = run_affine};

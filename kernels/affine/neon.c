#include "kernels/lanes/neon.h"

#include "kernels/affine/body.h"

const struct affine_kernels qrt_affine_neon = {.run = run_affine};

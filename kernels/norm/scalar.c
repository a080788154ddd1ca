#include "kernels/lanes/scalar.h"

#include "kernels/norm/body.h"

const struct norm_kernels qrt_norm_scalar = {.run = run_norm};

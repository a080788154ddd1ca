#include "kernels/lanes/neon.h"

#include "kernels/norm/body.h"

const struct norm_kernels qrt_norm_neon = {.run = run_norm};

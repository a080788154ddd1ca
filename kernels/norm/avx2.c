#include "kernels/lanes/avx2.h"

#include "kernels/norm/body.h"

const struct norm_kernels qrt_norm_avx2 = {.run = run_norm};

#include "kernels/lanes/avx512.h"

#include "kernels/norm/body.h"

const struct norm_kernels qrt_norm_avx512 = {.run = run_norm};

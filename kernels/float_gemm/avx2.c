#include "kernels/lanes/avx2.h"

/* Registers: 12 sums + 2 weights + 1 input. */
enum { MAX_PANELS = 1 };

#include "kernels/float_gemm/body.h"

const struct float_gemm_kernels qrt_float_gemm_avx2 = {.run = multiply};

#include "kernels/lanes/avx512.h"

/* Registers: 24 sums + 4 weights + 1 input. */
enum { MAX_PANELS = 4 };

#include "kernels/float_gemm/body.h"

const struct float_gemm_kernels qrt_float_gemm_avx512 = {.run = multiply};

#include "kernels/vector/avx512.h"

#include "kernels/reduce/body.h"

const struct reduce_kernels qrt_reduce_avx512 = REDUCE_KERNELS;

#include "kernels/vector/avx2.h"

#include "kernels/reduce/body.h"

const struct reduce_kernels qrt_reduce_avx2 = REDUCE_KERNELS;

#include "kernels/vector/neon.h"

#include "kernels/reduce/body.h"

const struct reduce_kernels qrt_reduce_neon = REDUCE_KERNELS;

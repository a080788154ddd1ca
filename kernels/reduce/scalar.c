#include "kernels/vector/scalar.h"

#include "kernels/reduce/body.h"

const struct reduce_kernels qrt_reduce_scalar = REDUCE_KERNELS;

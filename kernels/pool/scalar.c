#include "kernels/vector/scalar.h"

#include "kernels/pool/body.h"

const struct pool_kernels qrt_pool_scalar = POOL_KERNELS;

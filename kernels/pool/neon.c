#include "kernels/vector/neon.h"

#include "kernels/pool/body.h"

const struct pool_kernels qrt_pool_neon = POOL_KERNELS;

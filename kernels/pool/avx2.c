#include "kernels/vector/avx2.h"

#include "kernels/pool/body.h"

const struct pool_kernels qrt_pool_avx2 = POOL_KERNELS;

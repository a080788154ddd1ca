#include "kernels/vector/avx512.h"

#include "kernels/pool/body.h"

const struct pool_kernels qrt_pool_avx512 = POOL_KERNELS;

#include "kernels/vector/avx2.h"

#include "kernels/resize/body.h"

const struct resize_kernels qrt_resize_avx2 = RESIZE_KERNELS;

#include "kernels/vector/avx512.h"

#include "kernels/resize/body.h"

const struct resize_kernels qrt_resize_avx512 = RESIZE_KERNELS;

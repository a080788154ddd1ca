#include "kernels/vector/neon.h"

#include "kernels/resize/body.h"

const struct resize_kernels qrt_resize_neon = RESIZE_KERNELS;

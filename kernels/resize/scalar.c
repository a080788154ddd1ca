#include "kernels/vector/scalar.h"

#include "kernels/resize/body.h"

const struct resize_kernels qrt_resize_scalar = RESIZE_KERNELS;

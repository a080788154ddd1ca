#include "kernels/lanes/scalar.h"

#include "kernels/binary/body.h"

const struct binary_kernels qrt_binary_scalar = {.run = run_binary};

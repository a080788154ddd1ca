#include "kernels/lanes/neon.h"

#include "kernels/binary/body.h"

const struct binary_kernels qrt_binary_neon = {.run = run_binary};

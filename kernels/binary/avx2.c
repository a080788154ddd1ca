#include "kernels/lanes/avx2.h"

#include "kernels/binary/body.h"

const struct binary_kernels qrt_binary_avx2 = {.run = run_binary};

#include "kernels/lanes/avx512.h"

#include "kernels/binary/body.h"

const struct binary_kernels qrt_binary_avx512 = {.run = run_binary};

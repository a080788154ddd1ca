#include "kernels/affine/avx512_channels.h"
#include "kernels/binary/by_channel.h"

const struct binary_kernels qrt_binary_avx512 = {.run = run_by_channel};

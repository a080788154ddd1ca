#include "kernels/affine/avx2_channels.h"
#include "kernels/binary/by_channel.h"

const struct binary_kernels qrt_binary_avx2 = {.run = run_by_channel};

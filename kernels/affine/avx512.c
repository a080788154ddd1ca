#include "kernels/affine/avx512_channels.h"
#include "kernels/affine/by_channel.h"

const struct affine_kernels qrt_affine_avx512 = {.run = run_by_channel};

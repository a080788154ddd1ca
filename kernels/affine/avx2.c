#include "kernels/affine/avx2_channels.h"
#include "kernels/affine/by_channel.h"

const struct affine_kernels qrt_affine_avx2 = {.run = run_by_channel};

#include "kernels/lanes/avx2.h"

#include "kernels/recurrent/body.h"

const struct recurrent_kernels qrt_recurrent_avx2 = {reset, advance, quantize};

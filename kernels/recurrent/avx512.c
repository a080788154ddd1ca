#include "kernels/lanes/avx512.h"

#include "kernels/recurrent/body.h"

const struct recurrent_kernels qrt_recurrent_avx512 = {reset, advance, quantize};

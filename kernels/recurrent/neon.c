#include "kernels/lanes/neon.h"

#include "kernels/recurrent/body.h"

const struct recurrent_kernels qrt_recurrent_neon = {reset, advance, quantize};

#include "kernels/lanes/scalar.h"

#include "kernels/recurrent/body.h"

const struct recurrent_kernels qrt_recurrent_scalar = {reset, advance, quantize};

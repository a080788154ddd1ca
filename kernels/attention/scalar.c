#include "kernels/vector/scalar.h"

#include "kernels/attention/body.h"

const struct attention_kernels qrt_attention_scalar = ATTENTION_KERNELS;

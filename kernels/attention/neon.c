#include "kernels/vector/neon.h"

#include "kernels/attention/body.h"

const struct attention_kernels qrt_attention_neon = ATTENTION_KERNELS;

#include "kernels/vector/avx2.h"

#include "kernels/attention/body.h"

const struct attention_kernels qrt_attention_avx2 = ATTENTION_KERNELS;

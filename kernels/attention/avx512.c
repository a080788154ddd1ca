#include "kernels/vector/avx512.h"

#include "kernels/attention/body.h"

const struct attention_kernels qrt_attention_avx512 = ATTENTION_KERNELS;

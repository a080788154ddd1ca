#include "kernels/lanes/avx2.h"

#include "kernels/row_range/body.h"

const struct row_range_kernels qrt_row_range_avx2 = {.quantize = quantize_rows};

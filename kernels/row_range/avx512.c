#include "kernels/lanes/avx512.h"

#include "kernels/row_range/body.h"

const struct row_range_kernels qrt_row_range_avx512 = {.quantize = quantize_rows};

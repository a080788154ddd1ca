#include "kernels/lanes/neon.h"

#include "kernels/row_range/body.h"

const struct row_range_kernels qrt_row_range_neon = {.quantize = quantize_rows};

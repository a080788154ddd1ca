#include "kernels/lanes/scalar.h"

#include "kernels/row_range/body.h"

const struct row_range_kernels qrt_row_range_scalar = {.quantize = quantize_rows};

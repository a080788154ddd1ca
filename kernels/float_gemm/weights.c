#include "kernels/float_gemm/weights.h"

int64_t qrt_float_gemm_packed_count(struct gemm_shape shape) {
    return round_up(shape.columns, CHANNEL_BLOCK) * shape.taps * shape.depth;
}

void qrt_float_gemm_pack(struct gemm_shape shape, const float *weights, float *packed) {
    int64_t length = shape.taps * shape.depth;
    for (int64_t first = 0; first < shape.columns; first += CHANNEL_BLOCK)
        for (int64_t k = 0; k < length; k++)
            for (int64_t column = first; column < first + CHANNEL_BLOCK; column++)
                *packed++ = column < shape.columns ? weights[column * length + k] : 0;
}

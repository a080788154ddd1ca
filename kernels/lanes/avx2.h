/* Eight float lanes, in AVX2. */
#ifndef QRT_KERNELS_LANES_AVX2_H
#define QRT_KERNELS_LANES_AVX2_H

#include "kernels/avx2.h"

enum { LANES = 8 };
typedef float floats __attribute__((vector_size(32)));
typedef uint32_t words __attribute__((vector_size(32)));

#include "kernels/lanes/lanes.h"

ALWAYS_INLINE floats splat(float value) {
    return _mm256_set1_ps(value);
}

ALWAYS_INLINE floats fused(floats a, floats b, floats c) {
    return _mm256_fmadd_ps(a, b, c);
}

ALWAYS_INLINE floats square_root(floats x) {
    return _mm256_sqrt_ps(x);
}

ALWAYS_INLINE floats larger(floats a, floats b) {
    return _mm256_max_ps(a, b);
}

ALWAYS_INLINE floats smaller(floats a, floats b) {
    return _mm256_min_ps(a, b);
}

ALWAYS_INLINE floats if_less(floats a, floats b, floats then, floats otherwise) {
    return _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

ALWAYS_INLINE floats if_number(floats a, floats then, floats otherwise) {
    return _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps(a, a, _CMP_ORD_Q));
}

ALWAYS_INLINE floats exchange_lanes(floats x, int distance) {
    if (distance == 4)
        return _mm256_permute2f128_ps(x, x, 1);
    return distance == 2 ? _mm256_permute_ps(x, 0x4E) : _mm256_permute_ps(x, 0xB1);
}

ALWAYS_INLINE floats load_floats(const float *from, int64_t count) {
    if (count == LANES)
        return _mm256_loadu_ps(from);
    __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), lanes));
}

ALWAYS_INLINE floats load_bytes(const uint8_t *from, int64_t count) {
    if (count == LANES)
        return load_8_bytes_as_floats(from);
    uint64_t bytes = load_few_bytes(from, count);
    return load_8_bytes_as_floats((const uint8_t *)&bytes);
}

ALWAYS_INLINE void store_floats(float *to, floats value, int64_t count) {
    store_first_floats(to, value, count);
}

ALWAYS_INLINE void store_bytes(uint8_t *to, floats value, int64_t count, struct clamp clamp) {
    store_first_128(to, round_to_16_bytes(value, value, byte_clamp_of(clamp)), count);
}

ALWAYS_INLINE void store_byte_batch(uint8_t *to, const floats *batch, struct clamp clamp) {
    const __m256 t[] = {batch[0], batch[1], batch[2], batch[3]};
    store_256(to, round_to_32_bytes(t, byte_clamp_of(clamp)));
}

#endif

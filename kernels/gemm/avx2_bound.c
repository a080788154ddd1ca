/* Checks a weight bound as fast as memory delivers the weights.
 *
 * If a lane's weights add up to S and their sizes to A, its positive ones add up to (A + S) / 2 and
 * its negative ones to (S - A) / 2. So both are within the limit if A + |S| is within twice it. */
#include "kernels/avx2.h"
#include "kernels/gemm/gemm.h"

enum { PREFETCH_BYTES = 2048 };

ALWAYS_INLINE __m256i widest_lanes(const int8_t *run, int64_t quads, __m256i widest) {
    __m256i ones = _mm256_set1_epi8(1);
    __m256i sums[2] = {0}, sizes[2] = {0};
    for (int64_t quad = 0; quad < quads; quad++, run += GEMM_QUAD_BYTES) {
        prefetch(run, PREFETCH_BYTES);
        UNROLL
        for (int half = 0; half < 2; half++) {
            __m256i weights = load_256(run + 32 * half);
            sums[half] = _mm256_add_epi16(sums[half], _mm256_maddubs_epi16(ones, weights));
            sizes[half] =
                _mm256_add_epi16(sizes[half], _mm256_maddubs_epi16(_mm256_abs_epi8(weights), ones));
        }
    }
    UNROLL
    for (int half = 0; half < 2; half++)
        widest =
            _mm256_max_epi16(widest, _mm256_add_epi16(sizes[half], _mm256_abs_epi16(sums[half])));
    return widest;
}

ALWAYS_INLINE bool honours(struct gemm_shape shape, const int8_t *packed, int run_quads) {
    int64_t quads = divide_up(shape.depth, 4);
    const int8_t *end = packed + gemm_packed_bytes(shape);
    __m256i widest = _mm256_setzero_si256();
    for (const int8_t *tap = packed; tap < end; tap += quads * GEMM_QUAD_BYTES) {
        int64_t quad = 0;
        for (; quad + run_quads <= quads; quad += run_quads)
            widest = widest_lanes(tap + quad * GEMM_QUAD_BYTES, run_quads, widest);
        widest = widest_lanes(tap + quad * GEMM_QUAD_BYTES, quads - quad, widest);
    }
    return !_mm256_movemask_epi8(
        _mm256_cmpgt_epi16(widest, _mm256_set1_epi16(2 * GEMM_LANE_LIMIT)));
}

bool qrt_gemm_honours_bound_avx2(struct gemm_shape shape, const int8_t *packed, int bound) {
    if (bound == 2)
        return honours(shape, packed, 1);
    return bound == 4 ? honours(shape, packed, 2) : honours(shape, packed, 4);
}

/* The AVX-VNNI Winograd: that of AVX2, with each multiply and add in one instruction. */
#include "kernels/winograd/avx2.h"

/* In assembly, or gcc moves the sums from one register to another. */
ALWAYS_INLINE void multiply_pair(const int32_t *inputs, const __m256i weights[2], u32x8 sums[2]) {
    __m256i pair = broadcast_32(inputs);
    UNROLL
    for (int i = 0; i < 2; i++)
        __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums[i]) : "x"(pair), "x"(weights[i]));
}

GROUPS(GROUP_FUNCTION)

static void run(const struct gemm *gemm, const struct winograd_block *block, void *scratch) {
    static const group_function multipliers[] = {GROUPS(GROUP_ENTRY)};
    qrt_winograd_run_avx2(multipliers, gemm, block, scratch);
}

const struct winograd_kernels qrt_winograd_avxvnni = {
    .name = "winograd_avxvnni",
    .strip_columns = CHANNEL_BLOCK,
    .cached_tiles = 3 * MAX_GROUP,
    .streamed_tiles = 3 * MAX_GROUP,
    .macs_per_cycle = 28,
    .input_cycles = 120,
    .output_cycles = 180,
    .scratch_bytes = qrt_winograd_scratch_avx2,
    .run = run,
};

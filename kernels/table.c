#include "kernels/kernels.h"

#include "kernels/affine/affine.h"
#include "kernels/attention/attention.h"
#include "kernels/binary/binary.h"
#include "kernels/checksum/checksum.h"
#include "kernels/copy/copy.h"
#include "kernels/depthwise/depthwise.h"
#include "kernels/float_gemm/float_gemm.h"
#include "kernels/gemm/gemm.h"
#include "kernels/lookup/lookup.h"
#include "kernels/norm/norm.h"
#include "kernels/pool/pool.h"
#include "kernels/recurrent/recurrent.h"
#include "kernels/reduce/reduce.h"
#include "kernels/resize/resize.h"
#include "kernels/row_range/row_range.h"
#include "kernels/unary/unary.h"
#include "kernels/winograd/winograd.h"

const struct kernel_path qrt_kernel_paths[] = {
    {
        .name = "scalar",
        .isa = "scalar",
        .kernels.lookup = &qrt_lookup_scalar,
        .kernels.checksum = &qrt_checksum_scalar,
        .kernels.gemm = &qrt_gemm_scalar,
        .kernels.float_gemm = &qrt_float_gemm_scalar,
        .kernels.affine = &qrt_affine_scalar,
        .kernels.row_range = &qrt_row_range_scalar,
        .kernels.binary = &qrt_binary_scalar,
        .kernels.unary = &qrt_unary_scalar,
        .kernels.recurrent = &qrt_recurrent_scalar,
        .kernels.norm = &qrt_norm_scalar,
        .kernels.attention = &qrt_attention_scalar,
        .kernels.copy = &qrt_copy_scalar,
        .kernels.winograd = &qrt_winograd_scalar,
        .kernels.depthwise = &qrt_depthwise_scalar,
        .kernels.pool = &qrt_pool_scalar,
        .kernels.reduce = &qrt_reduce_scalar,
        .kernels.resize = &qrt_resize_scalar,
    },
#if defined(__x86_64__)
    {
        .name = "avx2",
        .isa = "avx2",
        .features = CPU_AVX2,
        .kernels.checksum = &qrt_checksum_avx2,
        .kernels.gemm = &qrt_gemm_avx2,
        .kernels.float_gemm = &qrt_float_gemm_avx2,
        .kernels.affine = &qrt_affine_avx2,
        .kernels.row_range = &qrt_row_range_avx2,
        .kernels.binary = &qrt_binary_avx2,
        .kernels.unary = &qrt_unary_avx2,
        .kernels.recurrent = &qrt_recurrent_avx2,
        .kernels.norm = &qrt_norm_avx2,
        .kernels.attention = &qrt_attention_avx2,
        .kernels.winograd = &qrt_winograd_avx2,
        .kernels.lookup = &qrt_lookup_avx2,
        .kernels.copy = &qrt_copy_avx2,
        .kernels.depthwise = &qrt_depthwise_avx2,
        .kernels.pool = &qrt_pool_avx2,
        .kernels.reduce = &qrt_reduce_avx2,
        .kernels.resize = &qrt_resize_avx2,
    },
    {
        .name = "avxvnni",
        .isa = "avxvnni",
        .features = CPU_AVX2 | CPU_AVXVNNI,
        .kernels.gemm = &qrt_gemm_avxvnni,
        .kernels.winograd = &qrt_winograd_avxvnni,
        .kernels.depthwise = &qrt_depthwise_avxvnni,
    },
    {
        .name = "avx512",
        .isa = "avx512vnni",
        .features = CPU_AVX2 | CPU_AVX512VNNI,
        .kernels.gemm = &qrt_gemm_avx512,
        .kernels.winograd = &qrt_winograd_avx512,
        .kernels.float_gemm = &qrt_float_gemm_avx512,
        .kernels.affine = &qrt_affine_avx512,
        .kernels.row_range = &qrt_row_range_avx512,
        .kernels.binary = &qrt_binary_avx512,
        .kernels.unary = &qrt_unary_avx512,
        .kernels.recurrent = &qrt_recurrent_avx512,
        .kernels.norm = &qrt_norm_avx512,
        .kernels.attention = &qrt_attention_avx512,
        .kernels.lookup = &qrt_lookup_avx512,
        .kernels.depthwise = &qrt_depthwise_avx512,
        .kernels.pool = &qrt_pool_avx512,
        .kernels.reduce = &qrt_reduce_avx512,
        .kernels.resize = &qrt_resize_avx512,
    },
    {
        .name = "vbmi",
        .isa = "avx512vnni",
        .features = CPU_AVX2 | CPU_AVX512VNNI | CPU_VBMI,
        .kernels.lookup = &qrt_lookup_vbmi,
    },
    {
        .name = "amx",
        .isa = "amx",
        .features = CPU_AVX2 | CPU_AVX512VNNI | CPU_VBMI | CPU_AMX,
        .kernels.gemm = &qrt_gemm_amx,
        .kernels.head = &qrt_head_amx,
    },
#elif defined(__aarch64__)
    {
        .name = "neon",
        .isa = "neon",
        .features = CPU_NEON,
        .kernels.gemm = &qrt_gemm_neon,
        .kernels.float_gemm = &qrt_float_gemm_neon,
        .kernels.affine = &qrt_affine_neon,
        .kernels.row_range = &qrt_row_range_neon,
        .kernels.binary = &qrt_binary_neon,
        .kernels.unary = &qrt_unary_neon,
        .kernels.recurrent = &qrt_recurrent_neon,
        .kernels.norm = &qrt_norm_neon,
        .kernels.attention = &qrt_attention_neon,
        .kernels.lookup = &qrt_lookup_neon,
        .kernels.copy = &qrt_copy_neon,
        .kernels.depthwise = &qrt_depthwise_neon,
        .kernels.pool = &qrt_pool_neon,
        .kernels.reduce = &qrt_reduce_neon,
        .kernels.resize = &qrt_resize_neon,
    },
    {
        .name = "dotprod",
        .isa = "neon",
        .features = CPU_NEON | CPU_DOTPROD,
        .kernels.checksum = &qrt_checksum_dotprod,
        .kernels.gemm = &qrt_gemm_dotprod,
        .kernels.depthwise = &qrt_depthwise_dotprod,
    },
#endif
};

const size_t qrt_kernel_path_count = COUNT_OF(qrt_kernel_paths);

struct kernels qrt_kernels_select(unsigned features) {
    struct kernels best = {0};
    for (size_t i = 0; i < qrt_kernel_path_count; i++) {
        const struct kernel_path *path = &qrt_kernel_paths[i];
        if (path->features & ~features)
            continue;
#define X(family)                                                                                  \
    if (path->kernels.family)                                                                      \
        best.family = path->kernels.family;
        KERNEL_FAMILIES(X)
#undef X
    }
    return best;
}

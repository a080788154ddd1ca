/* The kernel harness: checks every row of the kernel table against plain loops, byte for byte.
 *
 * A check draws one random case, runs it through its step, as the executor would, and compares the
 * output with a loop of its own. Every buffer ends at a guard page. The harness links statically
 * and uses nothing but libqrt, so that it runs under an emulator. */
#ifndef QRT_TESTS_KERNELS_HARNESS_H
#define QRT_TESTS_KERNELS_HARNESS_H

#include "runtime/steps/step.h"
#include "tests/support/random.h"

/* One line for each check: its name, the family that it covers, and how many cases it draws. A
 * check runs on each path that has kernels of that family. */
#define CHECKS(X)                                                                                  \
    X(depthwise, depthwise, 200)                                                                   \
    X(float_depthwise, depthwise, 60)                                                              \
    X(depthwise_refusals, depthwise, 5)                                                            \
    X(pool, pool, 200)                                                                             \
    X(pool_last_window, pool, 2)                                                                   \
    X(pool_refusals, pool, 4)                                                                      \
    X(reduce, reduce, 200)                                                                         \
    X(reduce_large_sum, reduce, 2)                                                                 \
    X(resize, resize, 150)                                                                         \
    X(resize_modes, resize, 2)                                                                     \
    X(checksum, checksum, 40)                                                                      \
    X(conv, gemm, 300)                                                                             \
    X(gemm_tiles, gemm, 96)                                                                        \
    X(gemm_trim, gemm, 10)                                                                         \
    X(conv_limits, gemm, 1)                                                                        \
    X(conv_false_bound, gemm, 30)                                                                  \
    X(gemm_rows, gemm, 30)                                                                         \
    X(winograd, winograd, 40)                                                                      \
    X(winograd_limit, winograd, 2)                                                                 \
    X(float_conv, float_gemm, 120)                                                                 \
    X(affine, affine, 200)                                                                         \
    X(affine_planes, affine, 40)                                                                   \
    X(affine_channels, affine, 48)                                                                 \
    X(quantize_rows, row_range, 120)                                                               \
    X(conv_row_grids, gemm, 30)                                                                    \
    X(binary, binary, 350)                                                                         \
    X(binary_channels, binary, 40)                                                                 \
    X(lookup, lookup, 100)                                                                         \
    X(lookup_in_place, lookup, 160)                                                                \
    X(unary, unary, 96)                                                                            \
    X(unary_accuracy, unary, 24)                                                                   \
    X(unary_rounding, unary, 96)                                                                   \
    X(softmax, unary, 48)                                                                          \
    X(recurrent, gemm, 80)                                                                         \
    X(recurrent_refusals, recurrent, 8)                                                            \
    X(norm, norm, 60)                                                                              \
    X(matmul, gemm, 40)                                                                            \
    X(float_matmul, float_gemm, 30)                                                                \
    X(attention, gemm, 40)                                                                         \
    X(head, head, 40)                                                                              \
    X(float_attention, attention, 24)                                                              \
    X(attention_refusals, attention, 4)                                                            \
    X(copy, copy, 300)                                                                             \
    X(transpose, copy, 120)                                                                        \
    X(border, copy, 150)                                                                           \
    X(elementary, copy, 17)                                                                        \
    X(integer_limits, copy, 1)                                                                     \
    X(select, copy, 40)                                                                            \
    X(scan, copy, 40)                                                                              \
    X(top, copy, 60)                                                                               \
    X(top_of_dense_floats, copy, 200)                                                              \
    X(indexing, copy, 60)                                                                          \
    X(find, copy, 20)                                                                              \
    X(suppress, copy, 30)                                                                          \
    X(elementwise_refusals, copy, 24)

/* One case on one path. Its memory is released when the check returns. */
struct trial {
    struct random random;
    struct machine machine; /* The path's kernels, with a random thread count and cache sizes. */
    int index;              /* Counts the check's cases, so that the first few can be fixed ones. */
    qrt_error error;
    struct guarded *memory;
};

#define X(name, family, cases) bool check_##name(struct trial *trial);
CHECKS(X)
#undef X

/* `bytes` of noise that start on a multiple of `alignment` and end as near a guard page as that
 * allows. */
void *trial_allocate(struct trial *trial, int64_t bytes, int64_t alignment);
void trial_release(struct trial *trial);

enum tensor_layout {
    DENSE = 0,
    STRIDED = 1 << 0,  /* Sometimes has gaps between its rows and pixels, as a slice would. */
    PERMUTED = 1 << 1, /* Sometimes has its axes in another order in memory. */
    SLACK = 1 << 2,    /* Has READ_SLACK before its guard page. */
    CONSTANT = 1 << 3, /* As in a plan: 64-byte aligned, with slack. */
};

/* A tensor of random values; in some cases they are all extreme. `layout` is a set of enum
 * tensor_layout. f32 values are finite. */
struct tensor *trial_tensor(struct trial *trial, qrt_type type, unsigned layout, int rank,
                            const int64_t *shape);
#define SHAPE(...) (int)COUNT_OF(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})

/* A tensor with the same layout and bytes as `tensor`, gaps included: for the expected output. */
struct tensor *trial_copy(struct trial *trial, const struct tensor *tensor);

/* The address of an element, by its row-major position or by its place in a u8 or f32 image. */
void *element_at(const struct tensor *tensor, int64_t position);

static inline void *pixel_at(const struct tensor *image, int64_t batch, int64_t y, int64_t x,
                             int64_t channel) {
    const int64_t *strides = image->strides;
    int64_t offset = batch * strides[0] + y * strides[1] + x * strides[2] + channel * strides[3];
    return (char *)image->data + offset * (image->type == QRT_F32 ? 4 : 1);
}

/* A clamp that suits `type`: the whole range, or a part of it. */
struct clamp trial_clamp(struct trial *trial, qrt_type type);

/* Binds `step`, whose params, operands and dims the caller has set; checks its constants; prepares
 * it, if `prepare`, and binds again; and runs its tasks in a random order. */
bool trial_run(struct trial *trial, enum step_code code, struct step *step, bool prepare);

/* Whether `step` is refused, with a message that holds `words`. */
bool trial_refuses(struct trial *trial, enum step_code code, struct step *step, const char *words);

/* Compares two tensors of one layout, gaps included, and names the first difference. */
bool trial_compare(struct trial *trial, const struct tensor *expected, const struct tensor *found);

#endif

/* What every kernel family shares. */
#ifndef QRT_KERNELS_COMMON_H
#define QRT_KERNELS_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Goes before every loop over registers: left rolled, gcc keeps them in memory. */
#if defined(__clang__)
#if __has_feature(undefined_behavior_sanitizer)
#define UNROLL /* With overflow checks in the loops, clang takes many minutes over one file. */
#else
#define UNROLL _Pragma("clang loop unroll(full)")
#endif
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

enum {
    CACHE_LINE = 64,
    /* A kernel may read, and must ignore, this many bytes after the last element of an input,
     * unless its contract says that it reads exactly. No kernel writes outside its output. */
    READ_SLACK = 64,
};

static inline int64_t min_i64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static inline int64_t round_up(int64_t a, int64_t b) {
    return divide_up(a, b) * b;
}

#endif

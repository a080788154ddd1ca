/* The kernel table: portable functions, overridden path by path.
 * The runtime, the test harness and `qbench kernels` all walk the same rows. */
#ifndef QRT_KERNELS_KERNELS_H
#define QRT_KERNELS_KERNELS_H

#include "kernels/common.h"

enum cpu_feature {
    CPU_AVX2 = 1 << 0,       /* With FMA and BMI2. */
    CPU_AVXVNNI = 1 << 1,    /* The VEX form. */
    CPU_AVX512VNNI = 1 << 2, /* With F, BW, DQ and VL. */
    CPU_AMX = 1 << 3,        /* Tiles and int8, with the operating system's permission. */
    CPU_NEON = 1 << 4,
    CPU_DOTPROD = 1 << 5,
    CPU_VBMI = 1 << 6, /* AVX-512's byte permutes, which Cascade Lake lacks. */
};

/* A family is a folder of kernels/. Its header defines `struct NAME_kernels`, and each of its ISA
 * files one constant of that type. `head` shares the folder of `attention`, and may be NULL. */
#define KERNEL_FAMILIES(X)                                                                         \
    X(gemm)                                                                                        \
    X(winograd)                                                                                    \
    X(float_gemm)                                                                                  \
    X(depthwise)                                                                                   \
    X(pool)                                                                                        \
    X(reduce)                                                                                      \
    X(resize)                                                                                      \
    X(row_range)                                                                                   \
    X(affine)                                                                                      \
    X(binary)                                                                                      \
    X(lookup)                                                                                      \
    X(unary)                                                                                       \
    X(recurrent)                                                                                   \
    X(norm)                                                                                        \
    X(attention)                                                                                   \
    X(head)                                                                                        \
    X(copy)                                                                                        \
    X(checksum)

struct kernels {
#define X(family) const struct family##_kernels *family;
    KERNEL_FAMILIES(X)
#undef X
};

struct kernel_path {
    const char *name;       /* As its files are named. */
    const char *isa;        /* As QRT_ISA spells it; rows may share one. */
    unsigned features;      /* All that this row, and the rows that it builds on, need. */
    struct kernels kernels; /* NULL where the row has nothing better than the rows before it. */
};

/* The rows built for this architecture, slowest first. Row 0 is portable C. */
extern const struct kernel_path qrt_kernel_paths[];
extern const size_t qrt_kernel_path_count;

/* The best kernel of each family among the rows that need no more than `features`. */
struct kernels qrt_kernels_select(unsigned features);

#endif

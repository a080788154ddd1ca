/* What this CPU can do at best, measured with all of a machine's threads at work. Each limit is
 * measured when it is first asked for. */
#ifndef QRT_BENCH_QBENCH_LIMITS_H
#define QRT_BENCH_QBENCH_LIMITS_H

#include "calib/graph/region.h"
#include "kernels/gemm/weights.h"
#include "runtime/steps/step.h"

enum { FOOTPRINT_CLASSES = 29 }; /* Powers of two. The last is beyond every cache. */

/* Each is 0 until it has been measured. */
struct limits {
    struct region *region;
    const struct machine *machine;
    double int8[GEMM_BOUND_COUNT], fp32; /* GMAC/s */
    double copy[FOOTPRINT_CLASSES];      /* GB/s, by the logarithm of the footprint. */
};

/* The gemm kernels on operands in L1, in GMAC/s. */
double qrt_int8_limit(struct limits *limits, int bound);
double qrt_fp32_limit(struct limits *limits);

/* Bytes read and written by a copy that touches about `footprint` bytes in all, in GB/s. */
double qrt_bandwidth_limit(struct limits *limits, int64_t footprint);

#endif

/* A histogram on one fixed grid, so that any two merge exactly: each power of two is cut into 32
 * equal bins, and a float's bin is its top 14 bits. It needs no range in advance, and an outlier
 * costs the other values no resolution. */
#ifndef QRT_CALIB_OBSERVE_HISTOGRAM_H
#define QRT_CALIB_OBSERVE_HISTOGRAM_H

#include <math.h>
#include <stdint.h>
#include <string.h>

/* From here up a number is a pad or a mask, such as -1e9 or -FLT_MAX, and no part of a range. */
#define HUGE_MAGNITUDE 0x1p29F

enum {
    HISTOGRAM_SHIFT = 18,
    OCTAVE_BINS = 32,
    SIDE_BINS = 256 * OCTAVE_BINS,   /* The positive side comes first. On each, by magnitude: */
    FIRST_NONZERO_BIN = OCTAVE_BINS, /* after zero and the denormals, */
    FIRST_HUGE_BIN = (127 + 29) * OCTAVE_BINS,
    FIRST_NON_FINITE_BIN = 255 * OCTAVE_BINS,
};

struct histogram {
    int64_t counts[2 * SIDE_BINS];
};

/* The smallest magnitude in a bin of either side. */
static inline float bin_edge(int bin) {
    uint32_t bits = (uint32_t)bin << HISTOGRAM_SHIFT;
    float edge;
    memcpy(&edge, &bits, sizeof edge);
    return edge;
}

/* The count in bins first..end - 1 of both sides. */
static inline int64_t histogram_count(const struct histogram *histogram, int first, int end) {
    int64_t count = 0;
    for (int bin = first; bin < end; bin++)
        count += histogram->counts[bin] + histogram->counts[SIDE_BINS + bin];
    return count;
}

/* Huge and non-finite numbers count as 0 in all other statistics. */
static inline float ordinary_part(float x) {
    return fabsf(x) < HUGE_MAGNITUDE ? x : 0;
}

#endif

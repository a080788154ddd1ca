/* Seeded random numbers (SplitMix64), the same on every machine. */
#ifndef QRT_TESTS_SUPPORT_RANDOM_H
#define QRT_TESTS_SUPPORT_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

static inline uint64_t random_bits(struct random *random) {
    uint64_t bits = random->state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31);
}

/* In low..high, both included. */
static inline int64_t random_between(struct random *random, int64_t low, int64_t high) {
    return low + (int64_t)(random_bits(random) % (uint64_t)(high - low + 1));
}

static inline bool random_one_in(struct random *random, int64_t odds) {
    return random_between(random, 1, odds) == 1;
}

static inline float random_float(struct random *random, float low, float high) {
    return low + (high - low) * ((float)(random_bits(random) >> 40) * 0x1p-24F);
}

#endif

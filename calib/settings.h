/* What the user can ask of the compiler. All zeros is the default. */
#ifndef QRT_CALIB_SETTINGS_H
#define QRT_CALIB_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The optimisations, each of which can be switched off by its name. */
#define PASSES(X)                                                                                  \
    X(PASS_FOLD_AFFINE, "fold-affine")                                                             \
    X(PASS_FOLD_PADS, "fold-pads")                                                                 \
    X(PASS_FIND_ACTIVATIONS, "find-activations")                                                   \
    X(PASS_FIND_NORMS, "find-norms")                                                               \
    X(PASS_FIND_ATTENTION, "find-attention")                                                       \
    X(PASS_SHRINK_MASKS, "shrink-masks")                                                           \
    X(PASS_PICK_TOKENS, "pick-tokens")                                                             \
    X(PASS_SINK_TRANSPOSES, "sink-transposes")                                                     \
    X(PASS_NEST_CONCATS, "nest-concats")                                                           \
    X(PASS_CHANNEL_SCALES, "channel-scales")                                                       \
    X(PASS_CHANNEL_RESCALING, "channel-rescaling")                                                 \
    X(PASS_COMPENSATE_ROUNDING, "compensate-rounding")                                             \
    X(PASS_CORRECT_BIAS, "correct-bias")                                                           \
    X(PASS_FLOAT_BIAS, "float-bias")                                                               \
    X(PASS_ROW_RANGES, "row-ranges")                                                               \
    X(PASS_BYTE_EMBEDDINGS, "byte-embeddings")                                                     \
    X(PASS_WIDEN, "widen")                                                                         \
    X(PASS_FUSE_CONVERTS, "fuse-converts")                                                         \
    X(PASS_FUSE_RESIDUALS, "fuse-residuals")                                                       \
    X(PASS_FUSE_CLAMPS, "fuse-clamps")                                                             \
    X(PASS_FUSE_TABLES, "fuse-tables")                                                             \
    X(PASS_FUSE_DISTANCES, "fuse-distances")                                                       \
    X(PASS_IN_PLACE, "in-place")

enum pass {
#define X(pass, name) pass,
    PASSES(X)
#undef X
        PASS_COUNT
};

enum range_method { RANGES_AUTO, RANGES_MINMAX, RANGES_PERCENTILE, RANGES_MSE, RANGES_ENTROPY };

/* Shell patterns, each matched against node names and op names. */
struct patterns {
    const char **items;
    size_t count;
};

struct settings {
    bool fp32;        /* Leave every layer in float. */
    bool unbounded;   /* Lift the AVX2 weight bound. */
    bool every_range; /* Use any data to calibrate, even if the model's layers are all quantized. */
    bool disabled[PASS_COUNT];
    enum range_method ranges;
    struct patterns exclude; /* These stay in float. */
    struct patterns force;   /* These run in int8, whatever that costs. */
    int64_t threads;         /* 0 is one for each core. */
    uint64_t seed;
};

#endif

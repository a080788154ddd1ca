/* Quantization: says which values are stored in 8 bits and on which grids, rounds the weights, and
 * puts a convert node wherever f32 meets u8. The graph stays unfused and keeps its signature.
 *
 * Creating a quantizer does the costly measuring once. It can then quantize many clones of the
 * graph, each with other overrides, and rounds a layer again only if its input's scales change. */
#ifndef QRT_CALIB_QUANTIZE_QUANTIZE_H
#define QRT_CALIB_QUANTIZE_QUANTIZE_H

#include "calib/observe/statistics.h"

/* A departure from what the quantizer would choose for one node. All zeros is none. */
struct override {
    bool keep_float;          /* Yields to the settings' `force`. */
    bool unbounded;           /* Lifts the bound on its weights. */
    enum range_method ranges; /* For the grid that its output is on. */
};

#define PRECISIONS(X)                                                                              \
    X(PRECISION_INT8, "int8")                                                                      \
    X(FLOAT_NO_INT8_FORM, "it has no int8 form")                                                   \
    X(FLOAT_EXCLUDED, "it was excluded")                                                           \
    X(FLOAT_OVERRIDDEN, "tuning returned it to float")                                             \
    X(FLOAT_WIDENED, "8 bits cannot hold its values")                                              \
    X(FLOAT_NO_RANGE, "no fixed range suits it")                                                   \
    X(FLOAT_NOT_GIVEN, "the model does not quantize it")                                           \
    X(FLOAT_NEVER_RAN, "the calibration data never reached it")                                    \
    X(FLOAT_NO_GAIN, "it does not lie between int8 layers")

/* That a node runs in int8, or why it does not. */
enum precision {
#define X(precision, text) precision,
    PRECISIONS(X)
#undef X
};

const char *qrt_precision_text(enum precision precision);
const char *qrt_range_method_name(enum range_method method);

struct node_finding {
    const struct node *node; /* In the statistics' graph. */
    enum precision precision;
    int64_t macs;
    bool byte_table;    /* It gathers from a table in 8 bits. */
    double table_noise; /* At the outputs, from that. */
    /* For a weighted node in int8. */
    int bound;             /* The G that its weights were made to honour, or 0. */
    double weight_sqnr_db; /* Of its own output, with its weights alone rounded. */
    double output_sqnr_db; /* Of the model's outputs, likewise. */
};

/* For each value whose rounding remains after fusion. */
struct tensor_finding {
    const struct value *value; /* In the statistics' graph. */
    enum range_method method;
    bool channel_scales, row_ranges;
    struct clamp range;   /* Of the widest channel. */
    double clipped_share; /* Of the observed numbers, those outside `range`. */
    double sqnr_db;
};

/* Both lists are in running order. */
struct findings {
    struct node_finding *nodes;
    struct tensor_finding *tensors;
    size_t node_count, tensor_count;
    double int8_mac_share;
};

/* Fails if a pattern to exclude or force matches no node of a simplified graph. */
bool qrt_check_patterns(const struct graph *graph, const struct settings *settings,
                        qrt_error *error);

struct quantizer;

/* Keeps `statistics` and `settings`. The quantizer and its rounded weights live in `region`. */
struct quantizer *qrt_quantizer_create(struct region *region, const struct statistics *statistics,
                                       const struct settings *settings, struct reporter *reporter,
                                       qrt_error *error);

/* Quantizes `graph`, a fresh clone of the statistics' graph. `overrides` is NULL, or has an entry
 * for each value id; a node's is that of its first output. The findings live in the clone's region.
 */
struct findings qrt_quantize(struct quantizer *quantizer, struct graph *graph,
                             const struct override *overrides);

#endif

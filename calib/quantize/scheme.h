/* A scheme: how each value of a float graph is to be stored, as a table beside the graph. */
#ifndef QRT_CALIB_QUANTIZE_SCHEME_H
#define QRT_CALIB_QUANTIZE_SCHEME_H

#include "calib/ops/op.h"
#include "calib/quantize/quantize.h"

struct powers {
    double signal, noise;
};

/* What measuring has found that 8 bits cannot hold. */
struct need {
    bool row_ranges;         /* Each of the value's rows should have a range of its own. */
    double table_noise;      /* At the outputs, from the next. */
    bool byte_table;         /* Its producer gathers it from a table that is stored in 8 bits. */
    bool wide_value;         /* The value is never rounded. */
    bool wide_weights;       /* Its producer stays in float. */
    struct powers with_rows; /* Of the value and its error with row ranges, on the witnesses. */
};

struct storage {
    enum precision precision; /* Of its producer. */
    bool written_u8;
    bool read_u8; /* By at least one node. */
    bool per_row; /* Written as f32, and read through quantize_rows. */
    /* For a value that is written or read as u8. */
    const struct quantization *grid;
    enum range_method method;
    bool rounded; /* It loses something to its grid, even after fusion. */
};

struct scheme {
    struct region *region;
    const struct statistics *statistics;
    const struct settings *settings;
    const struct value **activations; /* In running order. */
    size_t activation_count;
    /* By value id. */
    const struct need *needs;
    const struct override *overrides; /* May be NULL. */
    struct storage *values;
};

/* Fills in `activations`, and each value's `precision`, `written_u8`, `read_u8` and `per_row`. */
void qrt_choose_precisions(struct scheme *scheme);

/* Then fills in the rest. */
void qrt_choose_grids(struct scheme *scheme);

/* Whether the settings force a node into int8, or else keep it in float. */
bool qrt_is_forced(const struct settings *settings, const struct node *node);
bool qrt_is_excluded(const struct settings *settings, const struct node *node);

/* What the nodes' findings add up to. */
double qrt_int8_mac_share(const struct findings *findings);

/* Whether an int8 node can write f32 straight from its sums. */
bool qrt_can_write_f32(const struct scheme *scheme, const struct node *node);

/* Whether a value is read as u8, and only by dense layers. */
bool qrt_takes_row_ranges(const struct scheme *scheme, const struct value *value);

/* The scales of such a value's channels, for when its rows have their own ranges. */
const struct quantization *qrt_row_grid(const struct scheme *scheme, const struct value *value);

/* Whether a node reads u8. False for NULL, which stands for a graph output. */
static inline bool runs_in_int8(const struct scheme *scheme, const struct node *node) {
    return node && node->op->rule != RULE_RECURRENT &&
           scheme->values[node->outputs[0]->id].precision == PRECISION_INT8;
}

static inline bool reads_u8(const struct scheme *scheme, struct use use) {
    return runs_in_int8(scheme, use.node) && !is_float_input(use.node, use.index);
}

static inline struct override override_of(const struct scheme *scheme, const struct value *value) {
    return scheme->overrides ? scheme->overrides[value->id] : (struct override){0};
}

#endif

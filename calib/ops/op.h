/* An op's descriptor. Passes read it instead of switching on names. */
#ifndef QRT_CALIB_OPS_OP_H
#define QRT_CALIB_OPS_OP_H

#include "calib/graph/graph.h"

/* How an op runs in int8. In a quantized, unfused graph each node has its activations all f32, or
 * all u8; the exceptions are RULE_WEIGHTED and RULE_CONVERTS. Constants other than weights stay
 * f32. */
enum quantization_rule {
    RULE_FLOAT,     /* It has no int8 form. */
    RULE_WEIGHTED,  /* u8 times s8 weights; writes u8 or, unless it is depthwise, f32. */
    RULE_RECURRENT, /* f32 in and out. Its s8 weights meet its own output, rounded as it runs. */
    RULE_RESCALES,  /* Its output has a grid of its own. */
    RULE_KEEPS,     /* It moves, picks or blends values: its output has its input's grid. */
    RULE_JOINS,     /* Its inputs are parts of its output, and are free if they share its grid. */
    RULE_CONVERTS,  /* As RULE_RESCALES, and either side may be f32. */
};

/* What fusion may move into a node. */
enum epilogue_part {
    TAKES_CLAMP = 1 << 0,
    TAKES_RESIDUAL = 1 << 1,
    TAKES_TABLE = 1 << 2,
    READS_EITHER = 1 << 3,         /* u8 or f32, whatever it writes. */
    WRITES_EITHER = 1 << 4,        /* u8 or f32, whatever it reads. */
    TAKES_FLOAT_RESIDUAL = 1 << 5, /* Though it reads u8, where it writes f32. */
    TAKES_ROUNDING = 1 << 6,       /* It computes in f32, and can write u8 on any grid. */
};

/* An op's part in a branch or loop. See control.h. */
enum control_role {
    OPENS_BLOCK = 1 << 0,
    CLOSES_BLOCK = 1 << 1, /* Its first input is the output of the node that opened the block. */
    REPEATS = 1 << 2,      /* The block is a loop's. */
    CHANGES = 1 << 3,      /* Its output changes from trip to trip, and only a read shows it. */
};

/* A weighted op's inputs are its activation, its weights and its f32 bias [outputs]. The weights
 * are [outputs][taps][depth] in memory, and weight i of an output reads channel i % channels of its
 * group. `taps` and `depth` are those of the packed form, so they define the weight bound's lanes.
 */
enum weighted_operand { WEIGHTED_INPUT, WEIGHTED_WEIGHTS, WEIGHTED_BIAS, WEIGHTED_OPERAND_COUNT };

struct weight_layout {
    int64_t outputs, groups;
    int64_t channels; /* Of the input, in one group. */
    int64_t taps, depth;
    bool depthwise; /* Its kernels need no weight bound. */
};

/* The order of a transpose: output axis i is input axis axes[i]. */
struct permutation {
    int axes[QRT_MAX_RANK];
};

struct evaluation {
    const struct node *node;
    const struct array *inputs;
    const struct array *outputs; /* Allocated, in their final shapes. */
    const int64_t *dims;         /* The dimension table's values. */
};

struct lowering;

struct op {
    const char *name;
    size_t attributes_bytes;
    enum quantization_rule rule;

    /* Checks the inputs and attributes, and sets each output's type and shape. */
    bool (*infer)(struct graph *graph, struct node *node, qrt_error *error);

    /* The plain loop that defines the op, on a graph that is neither quantized nor fused. */
    void (*evaluate)(const struct evaluation *evaluation);

    /* Emits the op's steps, or says which view of its input it is. */
    bool (*lower)(struct lowering *lowering, const struct node *node, qrt_error *error);

    /* All below is optional. */

    /* In place of `evaluate`, for an op that needs memory or can refuse its data. */
    bool (*attempt)(const struct evaluation *evaluation, struct region *scratch, qrt_error *error);

    /* Its attributes are a struct set_symbol_params. It is kept even if its output has no use. */
    bool sets_symbol;

    unsigned float_inputs; /* A bit for each input that the int8 form still reads as f32. */

    /* Where `infer` cannot tell for all sizes that the shapes fit: whether they do for these. */
    bool (*accepts)(const struct node *node, const int64_t *dims);

    /* For an op that maps each element of its one input alone. */
    float (*scalar)(const struct node *node, float x);

    /* For an op that keeps the rank and works along any axes: rewrites `attributes`, a copy of the
     * node's, so that op(transpose(x, order), ...) = transpose(rewritten op(x, ...), order). */
    void (*permute)(void *attributes, const struct permutation *order, int rank);

    /* For RULE_KEEPS: whether it writes numbers that its input does not hold, other than 0. */
    bool (*blends)(const struct node *node);

    /* Whether no range that is fixed in advance suits the node's operands. */
    bool (*defies_ranges)(const struct graph *graph, const struct node *node);

    /* Whether the int8 form takes a scale per channel on its inputs and output at no cost. */
    bool (*takes_channel_scales)(const struct graph *graph, const struct node *node);

    /* A set of enum epilogue_part. */
    unsigned (*epilogue_parts)(const struct graph *graph, const struct node *node);

    /* For RULE_WEIGHTED and RULE_RECURRENT, and no others. */
    struct weight_layout (*weight_layout)(const struct graph *graph, const struct node *node);

    unsigned control; /* A set of enum control_role. */

    /* After `evaluate`: may change `*next`, the node to run next, or end the run. */
    bool (*jump)(const struct evaluation *evaluation, const struct node **next, qrt_error *error);

    /* Before lowering: asks for a border, or for inputs to be written in place. */
    void (*place)(struct lowering *lowering, const struct node *node);
};

/* Calls the op's `evaluate` or `attempt`. An error names the node. */
bool qrt_evaluate_node(const struct evaluation *evaluation, struct region *scratch,
                       qrt_error *error);

static inline bool is_float_input(const struct node *node, int index) {
    return index < 32 && node->op->float_inputs >> index & 1;
}

/* A weighted node's multiply-adds, given the dimension table's values; 0 for other nodes. */
int64_t qrt_node_macs(const struct graph *graph, const struct node *node, const int64_t *dims);

#endif

/* The steps of a plan: each kind's operands, and its parameters as the file stores them.
 *
 * Images are [batch][height][width][channels] with a channel stride of 1 and any other strides.
 * An optional operand that is absent keeps its slot. A step that computes has one output,
 * except STEP_QUANTIZE_ROWS. */
#ifndef QRT_RUNTIME_STEPS_PARAMS_H
#define QRT_RUNTIME_STEPS_PARAMS_H

#include "kernels/binary/binary.h"
#include "kernels/compute/compute.h"
#include "kernels/requantize.h"
#include "kernels/resize/coordinates.h"
#include "kernels/unary/unary.h"
#include "qrt/qrt.h"
#include "runtime/dims.h"

/* These numbers are on disk: add at the end. */
enum step_code {
    STEP_CONV,
    STEP_DEPTHWISE,
    STEP_FLOAT_CONV,
    STEP_FLOAT_DEPTHWISE,
    STEP_POOL,
    STEP_REDUCE,
    STEP_RESIZE,
    STEP_AFFINE,
    STEP_BINARY,
    STEP_LOOKUP,
    STEP_UNARY,
    STEP_SOFTMAX,
    STEP_COPY,
    STEP_BORDER,
    STEP_BRANCH,
    STEP_LOOP,
    STEP_SET_SYMBOL,
    STEP_QUANTIZE_ROWS,
    STEP_RECURRENT, /* See recurrent.h. */
    STEP_COMPUTE,
    STEP_COUNT,
    STEP_SCAN,
    STEP_GATHER,
    STEP_SCATTER,
    STEP_TOP,
    STEP_FIND,
    STEP_SUPPRESS,
    STEP_NORM,
    STEP_MATMUL,
    STEP_ATTENTION,
    STEP_FAIL,
    STEP_STORE_ROW,
    STEP_CODE_COUNT
};

/* Height, then width. */
struct window {
    uint32_t size[2], stride[2], dilation[2];
};

/* real = (stored - zero_point) * scale. An f32 tensor has scale 1 and zero point 0. */
struct grid {
    float scale;
    int32_t zero_point;
};

/* Convolutions. The input already holds its padding, as a border, so every window lies inside it.
 * A matmul is the case with one tap. A thin input arrives as a view of overlapping pixels, which
 * merges the window's width into its channels. Weights and constants are dense, of rank 1.
 *
 *   STEP_CONV             u8 to u8 or f32. Each group in turn has its s8 weights, as in
 *                         gemm/weights.h, and its constants, u8 holding struct channel_block.
 *   STEP_DEPTHWISE        u8 to u8. Weights as in depthwise/weights.h; constants as above.
 *   STEP_FLOAT_CONV       f32. Weights are [groups][columns / 16][taps][depth][16], and the
 *                         constants a bias [groups][columns], with columns padded to 16.
 *   STEP_FLOAT_DEPTHWISE  f32. Weights are [taps][channels], and the constants a bias [channels].
 *
 * In a depthwise step, output channel c reads input channel c / multiplier. */
enum conv_operand {
    CONV_INPUT,
    CONV_WEIGHTS,
    CONV_CONSTANTS,
    CONV_RESIDUAL,     /* Optional: the output's shape and the input's type. Not for depthwise.
                          With one tap and an f32 output, it may be f32. */
    CONV_TABLE,        /* Optional, for a u8 output: u8 [256], applied last. */
    CONV_WEIGHT_ZEROS, /* Optional, for STEP_CONV: i32 [groups][columns padded to 16]. Each sum
                          loses its column's zero point times the sum of the inputs that it read. */
    /* Optional, together and with CONV_WEIGHT_ZEROS: what STEP_QUANTIZE_ROWS found for each of the
     * output's pixels. The zero points then take the place of the sums of the inputs, and
     * CONV_WEIGHT_ZEROS holds the sum of each column's weights. */
    CONV_ROW_SCALES,
    CONV_ROW_ZEROS,
    CONV_OPERAND_COUNT
};

struct conv_params {
    struct window window;
    uint32_t groups;       /* For depthwise, the input's channels. */
    uint32_t weight_bound; /* STEP_CONV's G, which loading checks against the weights. */
    struct clamp clamp;
};

/* STEP_POOL: an image to an image, both u8 or both f32. The output's shape says how many windows
 * there are; the last may reach past the padding. Max pooling keeps the grid. */
enum pool_function { POOL_MAX, POOL_AVERAGE };

struct pool_params {
    uint32_t function;      /* enum pool_function */
    uint32_t count_padding; /* Whether an average's divisor counts the padding. */
    struct window window;
    dim_id before[2], after[2];
    struct grid input, output;
};

/* STEP_REDUCE: an image, u8 or f32, to [batch][channels], u8 or f32. Its operands are those of
 * STEP_AFFINE, whose map it applies to the sum, mean, max or min of the stored values.
 *
 * A sum or mean of one f32 channel may have a fourth input, of the first one's type and shape. It
 * then takes the squares of their differences. */
enum reduce_function { REDUCE_SUM, REDUCE_MEAN, REDUCE_MAX, REDUCE_MIN };

enum { REDUCE_SUBTRAHEND = 3, REDUCE_OPERAND_COUNT };

struct reduce_params {
    uint32_t function; /* enum reduce_function */
    struct clamp clamp;
};

/* STEP_RESIZE: an image to an image on the same grid, both u8 or both f32. The modes are ONNX's. */
enum resize_function { RESIZE_NEAREST, RESIZE_LINEAR };

struct resize_params {
    uint32_t function, coordinates, rounding;
    float scale[2]; /* Output over input, as the model gave it; 0 takes it from the shapes. */
};

/* STEP_AFFINE: out = clamp(fma(in, scale[c], offset[c])), from u8 or f32 to u8 or f32, between any
 * two layouts of one shape. It quantizes, dequantizes, requantizes, and applies a BatchNorm with
 * its ReLU. c counts along the last axis. It reads exactly. */
enum affine_operand {
    AFFINE_INPUT,
    AFFINE_SCALES,  /* f32, dense: one, or one for each channel. */
    AFFINE_OFFSETS, /* The same. */
    AFFINE_OPERAND_COUNT
};

struct affine_params {
    struct clamp clamp; /* In the output's stored units. */
};

/* STEP_QUANTIZE_ROWS: as in kernels/row_range/row_range.h. It reads exactly.
 * Inputs: f32 [rows][width]; f32 [width], the multipliers. */
struct rows_params {
    uint32_t function; /* enum row_function */
};

enum rows_output {
    ROWS_BYTES,       /* u8 [rows][width] */
    ROWS_SCALES,      /* f32 [rows] */
    ROWS_ZERO_POINTS, /* i32 [rows] */
    ROWS_OUTPUT_COUNT
};

/* STEP_BINARY: two inputs of the output's shape, which broadcast through strides of 0. Each of the
 * three is u8 or f32. */
struct binary_params {
    uint32_t function; /* enum binary_function */
    struct grid left, right, output;
    struct clamp clamp; /* In the output's stored units. */
};

/* STEP_LOOKUP: out = table[in], with no parameters. Inputs: u8 of the output's shape; u8 [256]. */

/* STEP_UNARY: f32 to f32, of one shape, with struct unary_params. With the scales and offsets of
 * STEP_AFFINE it writes u8, as `round` in kernels/unary/unary.h. */

/* STEP_SOFTMAX: f32 to f32 along the last axis, whose stride is 1, with no parameters. */

/* STEP_NORM, STEP_MATMUL and STEP_ATTENTION are in transformer.h. */

/* STEP_COPY: any type, between any two layouts of one shape, with no parameters. Reads exactly. */

/* STEP_BORDER: no inputs. Fills the edges of its output, u8 or f32, and leaves the inside alone.
 * The arena is reused, so this happens on every run. */
struct border_params {
    dim_id before[QRT_MAX_RANK], after[QRT_MAX_RANK];
    float value; /* In stored units. */
};

/* General steps take any types and layouts, and read exactly. */

/* STEP_COMPUTE: one to three inputs of the output's shape, with struct compute_params. It computes
 * on reals if any operand is f32, and else on integers. */

/* STEP_COUNT: no inputs. Its i64 vector counts up from a dimension. */
struct count_params {
    dim_id start;
};

/* STEP_SCAN: folds the middle axis of [outer][length][inner]. A total has a length of 1. */
enum scan_mode { SCAN_TOTAL, SCAN_INCLUSIVE, SCAN_EXCLUSIVE };

struct scan_params {
    uint32_t function; /* COMPUTE_ADD, COMPUTE_MULTIPLY, COMPUTE_MIN or COMPUTE_MAX. */
    uint32_t mode;     /* enum scan_mode */
    uint32_t reverse;
};

/* STEP_GATHER and STEP_SCATTER move elements between a table [outer][`depth` axes][inner] and a
 * list [outer][count][inner]. Their second input is the indices, [outer][count][inner][depth], i32
 * or i64, which count from the end if negative. One that is out of range fails the run.
 *
 * A gather reads the table, and has no parameters. A scatter reads the list, in order, and changes
 * its output in place. */
struct scatter_params {
    uint32_t function; /* As for a scan, or COMPUTE_CAST to replace. */
};

/* STEP_TOP: [outer][length][inner] to i64 [outer][count][inner]: where the largest lie, in order.
 */
struct top_params {
    uint32_t smallest;
    uint32_t last_first; /* Among equals. */
};

/* STEP_FIND: bool [length] to i64 [1 + length]: how many are true, where, and then zeros. */

/* STEP_SUPPRESS: non-maximum suppression, to i64 [batch][classes][limit]: the boxes that are kept,
 * best first, and then -1. Its inputs are f32, and it has no parameters. */
enum suppress_operand {
    SUPPRESS_BOXES,   /* [batch][boxes][4]: two opposite corners. */
    SUPPRESS_SCORES,  /* [batch][classes][boxes] */
    SUPPRESS_OVERLAP, /* A scalar. A box goes if its IoU with a kept one is above it. */
    SUPPRESS_FLOOR,   /* A scalar. A box needs a score above it. */
    SUPPRESS_OPERAND_COUNT
};

/* Control steps have no tasks: the executor carries them out. A branch or loop holds the steps
 * that follow it. Values leave a branch, and go from one trip to the next, through copy steps.
 * Each operand is a single element. */

/* STEP_BRANCH: a bool input, and no output. */
struct branch_params {
    uint32_t true_steps; /* The first of its steps run if the input is true, else the others. */
};

/* STEP_LOOP: runs its steps until either input ends it. Its i64 output counts the trips so far. */
enum loop_operand {
    LOOP_CONDITION, /* Optional: bool, read before each trip. */
    LOOP_TRIPS,     /* Optional: i64, read once. */
    LOOP_OPERAND_COUNT
};

struct loop_params {
    uint32_t max_trips; /* A run that needs more fails. */
};

/* STEP_FAIL: no operands. It stands for a branch that could not be compiled, and ends the run. */
#define QRT_MISSING_BRANCH                                                                         \
    "these inputs take a branch that was left out; compile for the input sizes that it needs"

/* STEP_STORE_ROW: stacks a loop's values. It writes one row of its output, [rows][length], and
 * leaves the others alone; an index that is out of range writes nothing. Reads exactly. */
enum store_row_operand {
    STORE_ROW_INPUT, /* Dense, [length]. */
    STORE_ROW_INDEX, /* An i64 scalar. */
    STORE_ROW_OPERAND_COUNT
};

/* STEP_SET_SYMBOL: an i64 input, and no output. Later steps see the symbol at that value; each run
 * starts with it at its upper bound, for which buffers are sized. No input's shape may use it. */
struct set_symbol_params {
    uint32_t symbol; /* Its index among the plan's symbols. */
};

#endif

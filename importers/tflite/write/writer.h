/* Turning a simplified float graph into int8 builtin ops.
 *
 * The file has no floats, so it cannot simply be the plan. The writer walks the float graph, takes
 * the plan's grids and weights where the plan has them, and finds the others from the statistics.
 */
#ifndef QRT_IMPORTERS_TFLITE_WRITE_WRITER_H
#define QRT_IMPORTERS_TFLITE_WRITE_WRITER_H

#include "calib/graph/quantization.h"
#include "calib/observe/statistics.h"
#include "calib/ops/ops.h"
#include "importers/common/names.h"
#include "importers/tflite/write/draft.h"

enum { S8_OFFSET = 128 }; /* Grids are of u8, whose numbers are this much above the file's. */

#define NO_GRID ((struct grid){0})

/* A tensor of the draft. A reshape only changes `shape`, and the op that reads it makes it real. */
struct lite {
    int32_t index;
    qrt_shape shape;
    struct grid grid; /* NO_GRID for indices. */
};

/* real weight = integers[output][...] * scales[output] */
struct layer_integers {
    const int8_t *integers;
    const float *scales, *bias;
};

/* What the writer knows of a value of its graph. */
struct lite_value {
    struct grid grid;              /* The plan's, or what qrt_lite_grid has chosen, or NO_GRID. */
    bool planned;                  /* The plan has a grid for it. */
    const struct node *in_plan;    /* The plan's form of its producer, or NULL. */
    struct layer_integers nearest; /* Of weights that were rounded without statistics. */
    struct array known;            /* Has data if the value is constant, at these sizes. */
    struct lite tensor;
    bool written;
    float headroom; /* The factor by which its range grows upwards, or 0. */
    bool has_floor; /* Only a softmax reads it, */
    float floor;    /* which can hardly tell this from anything lower. At most 0. */
};

struct lite_writer {
    struct region *region;
    const struct graph *graph;
    const int64_t *dims; /* The dimension table's values. */
    const struct settings *settings;
    /* Of the values whose ids are below `original_values`, and of those that spelling out has
     * added. Either may be NULL. */
    const struct statistics *statistics, *spelled_statistics;
    uint32_t original_values;
    struct lite_value *values; /* By value id. */
    struct draft draft;
    const char *name;              /* Of the node in hand, for its tensors. */
    const struct value *rangeless; /* The first value that needed statistics and had none. */
    struct name_list own_layers;   /* Those whose weights are not the plan's. */
};

/* Each op that has a form. */
struct lite_form {
    const struct op *op;
    /* Binds the node's output, or that of a later node which it has taken over. NULL for an op that
     * is spelled out beforehand. */
    void (*write)(struct lite_writer *writer, const struct node *node);
    /* Optional: what about this node has no form, or NULL. */
    const char *(*obstacle)(const struct graph *graph, const struct node *node,
                            const int64_t *dims);
};

/* Each table ends with an empty row. */
extern const struct lite_form qrt_lite_layer_forms[], qrt_lite_window_forms[],
    qrt_lite_arithmetic_forms[], qrt_lite_curve_forms[], qrt_lite_move_forms[],
    qrt_lite_spelled_forms[];

/* tensors.c */

struct lite_op {
    enum builtin kind;
    qrt_shape shape;       /* Of its output, */
    struct grid grid;      /* which is int8 on this grid, */
    enum tflite_type type; /* or else has this type. */
    int version;
    double options[MAX_OPTIONS];
};

struct lite qrt_lite_op(struct lite_writer *writer, struct lite_op op, const struct lite *inputs,
                        int input_count);
#define LITES(...) (struct lite[]){__VA_ARGS__}, (int)COUNT_OF(((struct lite[]){__VA_ARGS__}))

struct lite qrt_lite_add_tensor(struct lite_writer *writer, struct draft_tensor tensor,
                                struct grid grid);

/* With the type and grid that stand for the value's. */
struct lite qrt_lite_add_value(struct lite_writer *writer, struct draft_tensor tensor,
                               const struct value *value);

/* Constants: an i32 vector; and real numbers, on `grid` or with NO_GRID on one that fits them. */
struct lite qrt_lite_integers(struct lite_writer *writer, const int64_t *items, int64_t count);
struct lite qrt_lite_reals(struct lite_writer *writer, struct array reals, struct grid grid);

/* A RESHAPE op, even if the shape is the same. */
struct lite qrt_lite_copy(struct lite_writer *writer, struct lite x);

void qrt_lite_bind(struct lite_writer *writer, const struct value *value, struct lite tensor);

/* A value's tensor: as it is; and on just this grid. */
struct lite qrt_lite_read(struct lite_writer *writer, const struct value *value);
struct lite qrt_lite_read_on(struct lite_writer *writer, const struct value *value,
                             struct grid grid);

static inline qrt_shape lite_shape(const struct lite_writer *writer, const struct value *value) {
    return qrt_shape_evaluate(&value->shape, writer->dims);
}

static inline bool holds_indices(const struct value *value) {
    return value->type == QRT_I32 || value->type == QRT_I64;
}

static inline struct lite lite_view(struct lite x, qrt_shape shape) {
    x.shape = shape;
    return x;
}

bool qrt_lite_same_shape(qrt_shape a, qrt_shape b);

/* As [all before the axis][the axis][all after it]. */
qrt_shape qrt_lite_around(const qrt_shape *shape, int axis);

/* grids.c */

/* NULL if nothing was calibrated. */
const struct tensor_statistics *qrt_lite_statistics(const struct lite_writer *writer,
                                                    const struct value *value);

/* The grid for an op to write a value on. */
struct grid qrt_lite_grid(struct lite_writer *writer, const struct value *value);

/* The node that takes a value's numbers as they are, so that one rounding can serve both; or NULL.
 */
const struct node *qrt_lite_heir(const struct lite_writer *writer, const struct value *value);

/* The finest that holds a range, which includes 0. */
struct grid qrt_lite_fit_grid(struct region *region, struct clamp range);

/* Where an op that can clamp should write: its node's output, or that of a clamp after it. */
struct lite_target {
    const struct value *value;
    struct clamp clamp;
};
struct lite_target qrt_lite_target(const struct lite_writer *writer, const struct node *node);

/* A clamp node's limits, for the numbers that the file holds. */
struct clamp qrt_lite_limits(const struct lite_writer *writer, const struct node *clamp);

/* The activation to fuse for a clamp, and the ops for what that and saturation leave undone. */
enum tflite_activation qrt_lite_activation(struct clamp clamp);
struct lite qrt_lite_finish_clamp(struct lite_writer *writer, struct lite x, struct clamp clamp,
                                  enum tflite_activation fused);

/* layers.c */

/* clamp(x * scales + shifts), with one rounding. */
struct lite qrt_lite_affine(struct lite_writer *writer, struct lite x,
                            const struct affine_attributes *affine, struct clamp clamp,
                            struct grid grid);

/* windows.c */

/* TFLite's windows have SAME padding or none. Adds any other to `image`, filled with `fill`; or
 * SAME too, unless the op's own kind of padding `suits`. */
struct lite_windows {
    const struct window *window;
    const struct padding *padding;
    qrt_shape output;
    float fill;
    bool same_suits;
};
enum tflite_padding qrt_lite_pad_windows(struct lite_writer *writer, struct lite *image,
                                         const struct lite_windows *windows);

/* moves.c */

struct lite qrt_lite_transpose(struct lite_writer *writer, struct lite x, struct permutation order);
struct lite qrt_lite_expand(struct lite_writer *writer, struct lite x, qrt_shape shape);
struct lite qrt_lite_pad(struct lite_writer *writer, struct lite x, int64_t edges[QRT_MAX_RANK][2],
                         float fill);
struct lite qrt_lite_gather(struct lite_writer *writer, struct lite table, struct lite indices,
                            int axis);

/* arithmetic.c */

/* The kernels' multipliers need an output's step to be at least this share of the coarser input's,
 * for a sum, or of the product of the two. */
#define FINEST_SHARE 0x1p-7F

/* An op that broadcasts its two inputs. */
struct lite qrt_lite_combine(struct lite_writer *writer, struct lite_op op, struct lite left,
                             struct lite right);

/* What a reduce node makes of `x`. */
struct lite qrt_lite_reduce(struct lite_writer *writer, const struct node *node, struct lite x);

/* squares.c */

void qrt_lite_find_headroom(struct lite_writer *writer);

/* Writes a binary node if it is a square, or the difference before one. */
bool qrt_lite_write_squares(struct lite_writer *writer, const struct node *node);

/* curves.c */

/* Writes the run of scalar nodes from `node` on as one table, if any of them has no builtin op. */
bool qrt_lite_write_table(struct lite_writer *writer, const struct node *node);

/* survey.c */

/* Fills in `spelled_statistics`, and the values' floors. */
bool qrt_lite_survey(struct lite_writer *writer, struct reporter *reporter, qrt_error *error);

/* spell.c and unroll.c */

/* Rewrites the ops that TFLite lacks as others. Each becomes a reshape of its new form, so its
 * output keeps its id. */
bool qrt_lite_spell_out(struct graph *graph, const int64_t *dims);

struct value *qrt_lite_unroll(struct graph *graph, struct node *node, const int64_t *dims);
const char *qrt_lite_unrolling_obstacle(const struct graph *graph, const struct node *node,
                                        const int64_t *dims);

#endif

/* Ops that move elements. Their kernels take few axes, so one with more is viewed with fewer. */
#include "calib/ops/build.h"
#include "importers/tflite/write/writer.h"
#include "runtime/tensor.h"

enum { USUAL_RANK = 4, MAX_TRANSPOSE_RANK = 6 };

static struct lite_op moving(const struct lite_writer *writer, enum builtin kind, struct lite x,
                             qrt_shape shape) {
    return (struct lite_op){kind, shape, x.grid, .type = writer->draft.tensors[x.index].type};
}

static void write_reshape(struct lite_writer *writer, const struct node *node) {
    qrt_lite_bind(writer, node->outputs[0], qrt_lite_read(writer, node->inputs[0]));
}

/* Transposes. */

struct transposition {
    qrt_shape shape; /* Of the input. */
    struct permutation order;
};

/* The same move, without axes of size 1, and with axes that stay neighbours as one. */
static struct transposition merge_axes(const struct transposition *whole) {
    int rank = (int)whole->shape.rank, firsts[QRT_MAX_RANK], count = 0, next = -1;
    int64_t sizes[QRT_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) {
        int axis = whole->order.axes[i];
        if (whole->shape.dims[axis] == 1)
            continue;
        if (count == 0 || axis != next) {
            firsts[count] = axis;
            sizes[count++] = 1;
        }
        sizes[count - 1] *= whole->shape.dims[axis];
        for (next = axis + 1; next < rank && whole->shape.dims[next] == 1;)
            next++;
    }
    struct transposition merged = {.shape.rank = (size_t)count};
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < count; k++)
            merged.order.axes[i] += firsts[k] < firsts[i];
        merged.shape.dims[merged.order.axes[i]] = sizes[i];
    }
    return merged;
}

static qrt_shape transposed_shape(const struct transposition *move) {
    qrt_shape shape = move->shape;
    for (size_t i = 0; i < shape.rank; i++)
        shape.dims[i] = move->shape.dims[move->order.axes[i]];
    return shape;
}

struct lite qrt_lite_transpose(struct lite_writer *writer, struct lite x,
                               struct permutation order) {
    static const int versions[MAX_TRANSPOSE_RANK + 1] = {[5] = 4, [6] = 6};
    struct transposition whole = {x.shape, order}, merged = merge_axes(&whole);
    if (merged.shape.rank > 1) {
        const struct transposition *move = whole.shape.rank > USUAL_RANK ? &merged : &whole;
        int64_t axes[QRT_MAX_RANK];
        for (size_t i = 0; i < move->shape.rank; i++)
            axes[i] = move->order.axes[i];
        struct lite_op op = moving(writer, TFL_TRANSPOSE, x, transposed_shape(move));
        op.version = versions[move->shape.rank];
        struct lite list = qrt_lite_integers(writer, axes, (int64_t)move->shape.rank);
        x = qrt_lite_op(writer, op, LITES(lite_view(x, move->shape), list));
    }
    return lite_view(x, transposed_shape(&whole));
}

static void write_transpose(struct lite_writer *writer, const struct node *node) {
    qrt_lite_bind(writer, node->outputs[0],
                  qrt_lite_transpose(writer, qrt_lite_read(writer, node->inputs[0]),
                                     *(const struct permutation *)node->attributes));
}

static const char *transpose_obstacle(const struct graph *graph, const struct node *node,
                                      const int64_t *dims) {
    (void)graph;
    struct transposition whole = {qrt_shape_evaluate(&node->inputs[0]->shape, dims),
                                  *(const struct permutation *)node->attributes};
    return merge_axes(&whole).shape.rank > MAX_TRANSPOSE_RANK ? "a transpose of more than 6 axes"
                                                              : NULL;
}

/* Slices and pads. */

struct cut {
    int64_t start[QRT_MAX_RANK], step[QRT_MAX_RANK];
    qrt_shape shape; /* Of the output. */
};

static struct lite add_slice(struct lite_writer *writer, struct lite x, const struct cut *cut) {
    int64_t rank = (int64_t)x.shape.rank, end[QRT_MAX_RANK];
    bool strided = false;
    for (int axis = 0; axis < rank; axis++) {
        end[axis] = cut->start[axis] + (cut->shape.dims[axis] - 1) * cut->step[axis] + 1;
        strided |= cut->step[axis] > 1;
    }
    struct lite inputs[4] = {x, qrt_lite_integers(writer, cut->start, rank)};
    inputs[2] = qrt_lite_integers(writer, strided ? end : cut->shape.dims, rank);
    if (strided)
        inputs[3] = qrt_lite_integers(writer, cut->step, rank);
    return qrt_lite_op(writer,
                       moving(writer, strided ? TFL_STRIDED_SLICE : TFL_SLICE, x, cut->shape),
                       inputs, 3 + strided);
}

static void write_slice(struct lite_writer *writer, const struct node *node) {
    const struct slice_attributes *slice = node->attributes;
    struct lite x = qrt_lite_read(writer, node->inputs[0]);
    struct cut cut = {.shape = lite_shape(writer, node->outputs[0])};
    int rank = (int)x.shape.rank;
    for (int axis = 0; axis < rank; axis++) {
        cut.start[axis] = writer->dims[slice->start[axis]];
        cut.step[axis] = slice->step[axis];
    }
    if (rank <= USUAL_RANK)
        x = add_slice(writer, x, &cut);
    for (int axis = 0; rank > USUAL_RANK && axis < rank; axis++) {
        qrt_shape shape = x.shape;
        if (shape.dims[axis] == cut.shape.dims[axis])
            continue;
        shape.dims[axis] = cut.shape.dims[axis];
        struct cut one = {
            {0, cut.start[axis]}, {1, cut.step[axis], 1}, qrt_lite_around(&shape, axis)};
        x = lite_view(add_slice(writer, lite_view(x, qrt_lite_around(&x.shape, axis)), &one),
                      shape);
    }
    qrt_lite_bind(writer, node->outputs[0], x);
}

/* PAD fills with the zero point, and more runtimes have it than PADV2. */
static struct lite add_pad(struct lite_writer *writer, struct lite x,
                           int64_t edges[QRT_MAX_RANK][2], float fill) {
    qrt_shape shape = x.shape;
    int64_t rank = (int64_t)shape.rank, flat[2 * QRT_MAX_RANK];
    memcpy(flat, edges, sizeof flat);
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] += edges[axis][0] + edges[axis][1];
    struct lite inputs[3] = {x, qrt_lite_integers(writer, flat, 2 * rank)};
    writer->draft.tensors[inputs[1].index].shape = inputs[1].shape = (qrt_shape){2, {rank, 2}};
    bool own_fill = qrt_quantize_value(x.grid, fill) != x.grid.zero_point;
    if (own_fill)
        inputs[2] = qrt_lite_reals(writer, (struct array){QRT_F32, .data = &fill}, x.grid);
    return qrt_lite_op(writer, moving(writer, own_fill ? TFL_PADV2 : TFL_PAD, x, shape), inputs,
                       2 + own_fill);
}

struct lite qrt_lite_pad(struct lite_writer *writer, struct lite x, int64_t edges[QRT_MAX_RANK][2],
                         float fill) {
    if (x.shape.rank <= USUAL_RANK)
        return add_pad(writer, x, edges, fill);
    for (int axis = 0; axis < (int)x.shape.rank; axis++) {
        int64_t one[QRT_MAX_RANK][2] = {[1] = {edges[axis][0], edges[axis][1]}};
        qrt_shape shape = x.shape;
        shape.dims[axis] += one[1][0] + one[1][1];
        if (shape.dims[axis] > x.shape.dims[axis])
            x = lite_view(add_pad(writer, lite_view(x, qrt_lite_around(&x.shape, axis)), one, fill),
                          shape);
    }
    return x;
}

static void write_pad(struct lite_writer *writer, const struct node *node) {
    const struct pad_attributes *pad = node->attributes;
    const struct value *input = node->inputs[0], *output = node->outputs[0];
    int64_t edges[QRT_MAX_RANK][2] = {{0}};
    for (int axis = 0; axis < input->shape.rank; axis++) {
        edges[axis][0] = writer->dims[pad->before[axis]];
        edges[axis][1] = writer->dims[pad->after[axis]];
    }
    struct lite x = pad->value == 0
                        ? qrt_lite_read(writer, input)
                        : qrt_lite_read_on(writer, input, qrt_lite_grid(writer, output));
    qrt_lite_bind(writer, output, qrt_lite_pad(writer, x, edges, pad->value));
}

/* Joining and picking. */

static void write_concat(struct lite_writer *writer, const struct node *node) {
    int axis = ((const struct axis_attributes *)node->attributes)->axis, count = 0;
    const struct value *output = node->outputs[0];
    bool merged = output->shape.rank > USUAL_RANK;
    struct grid grid = holds_indices(output) ? NO_GRID : qrt_lite_grid(writer, output);
    struct lite *parts = NEW(writer->region, struct lite, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        if (lite_shape(writer, node->inputs[i]).dims[axis] == 0)
            continue;
        struct lite part = qrt_lite_read_on(writer, node->inputs[i], grid);
        parts[count++] = merged ? lite_view(part, qrt_lite_around(&part.shape, axis)) : part;
    }
    qrt_shape shape = lite_shape(writer, output);
    struct lite_op op =
        moving(writer, TFL_CONCATENATION, parts[0], merged ? qrt_lite_around(&shape, axis) : shape);
    op.options[0] = merged ? 1 : axis;
    qrt_lite_bind(writer, output, count > 1 ? qrt_lite_op(writer, op, parts, count) : parts[0]);
}

/* Each part's bytes would have to keep their numbers and change their meaning. */
static const char *concat_obstacle(const struct graph *graph, const struct node *node,
                                   const int64_t *dims) {
    (void)graph, (void)dims;
    const struct value *output = node->outputs[0];
    return output->type == QRT_F32 || holds_indices(output) ? NULL : "a concat of plain bytes";
}

struct lite qrt_lite_expand(struct lite_writer *writer, struct lite x, qrt_shape shape) {
    if (qrt_tensor_bytes(QRT_U8, &x.shape) == qrt_tensor_bytes(QRT_U8, &shape))
        return lite_view(x, shape);
    struct lite sizes = qrt_lite_integers(writer, shape.dims, (int64_t)shape.rank);
    return qrt_lite_op(writer, moving(writer, TFL_BROADCAST_TO, x, shape), LITES(x, sizes));
}

static void write_expand(struct lite_writer *writer, const struct node *node) {
    qrt_lite_bind(writer, node->outputs[0],
                  qrt_lite_expand(writer, qrt_lite_read(writer, node->inputs[0]),
                                  lite_shape(writer, node->outputs[0])));
}

/* `indices` is a vector. */
struct lite qrt_lite_gather(struct lite_writer *writer, struct lite table, struct lite indices,
                            int axis) {
    struct lite_op op = moving(writer, TFL_GATHER, table, table.shape);
    op.shape.dims[axis] = indices.shape.dims[0];
    op.options[0] = axis;
    return qrt_lite_op(writer, op, LITES(table, indices));
}

/* GATHER does not count from the end. */
static struct lite constant_indices(struct lite_writer *writer, struct array known, int64_t size) {
    int64_t count = qrt_array_elements(&known), *items = NEW(writer->region, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        items[i] = qrt_load_integer(known.type, known.data, i);
        items[i] += items[i] < 0 ? size : 0;
    }
    return qrt_lite_integers(writer, items, count);
}

static void write_gather(struct lite_writer *writer, const struct node *node) {
    struct lite table = qrt_lite_read(writer, node->inputs[0]);
    struct array known = writer->values[node->inputs[1]->id].known;
    qrt_shape list = {1, {lite_shape(writer, node->inputs[1]).dims[1]}};
    struct lite indices = known.data ? constant_indices(writer, known, table.shape.dims[1])
                                     : lite_view(qrt_lite_read(writer, node->inputs[1]), list);
    qrt_lite_bind(writer, node->outputs[0], qrt_lite_gather(writer, table, indices, 1));
}

static const char *gather_obstacle(const struct graph *graph, const struct node *node,
                                   const int64_t *dims) {
    (void)graph;
    qrt_shape indices = qrt_shape_evaluate(&node->inputs[1]->shape, dims);
    return indices.dims[0] * indices.dims[2] * indices.dims[3] > 1
               ? "a gather of single elements, or along several axes"
               : NULL;
}

static void write_top(struct lite_writer *writer, const struct node *node) {
    const struct top_attributes *top = node->attributes;
    struct lite x = qrt_lite_read(writer, node->inputs[0]);
    struct lite_op op = {top->order.smallest ? TFL_ARG_MIN : TFL_ARG_MAX,
                         {2, {x.shape.dims[0], x.shape.dims[2]}},
                         .type = TFLITE_I64,
                         .options = {TFLITE_I64}};
    struct lite axis = qrt_lite_integers(writer, &(int64_t){1}, 1);
    qrt_lite_bind(writer, node->outputs[0], qrt_lite_op(writer, op, LITES(x, axis)));
}

static const char *top_obstacle(const struct graph *graph, const struct node *node,
                                const int64_t *dims) {
    (void)graph;
    const struct top_attributes *top = node->attributes;
    return dims[top->count] != 1 || top->order.last_first || node->inputs[0]->type != QRT_F32
               ? "a top-k that is no plain arg-max or arg-min"
               : NULL;
}

const struct lite_form qrt_lite_move_forms[] = {
    {&qrt_op_reshape, write_reshape, NULL},
    {&qrt_op_transpose, write_transpose, transpose_obstacle},
    {&qrt_op_slice, write_slice, NULL},
    {&qrt_op_pad, write_pad, NULL},
    {&qrt_op_concat, write_concat, concat_obstacle},
    {&qrt_op_expand, write_expand, NULL},
    {&qrt_op_gather, write_gather, gather_obstacle},
    {&qrt_op_top, write_top, top_obstacle},
    {0},
};

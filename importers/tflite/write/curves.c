/* Functions of one element. One that TFLite lacks is a GATHER from a table of 256 entries. */
#include "importers/tflite/write/writer.h"
#include "runtime/tensor.h"

/* The kernels fix these grids. */
static const struct grid logistic_grid = {1.0F / 256, 0}, tanh_grid = {1.0F / 128, S8_OFFSET};

/* Whether a node raises real numbers to one constant power. */
static bool is_power(const struct node *node) {
    if (!qrt_computes(node, COMPUTE_POWER))
        return false;
    const struct value *exponent = node->inputs[1];
    bool single = exponent->data && exponent->type == QRT_F32 && node->outputs[0]->type == QRT_F32;
    for (int axis = 0; axis < exponent->shape.rank; axis++)
        single &= exponent->shape.dims[axis] == DIM_ONE;
    return single;
}

static bool is_curve(const struct node *node) {
    if (node->op == &qrt_op_affine)
        return ((const struct affine_attributes *)node->attributes)->count == 1;
    return is_power(node) || (node->op->scalar && node->op != &qrt_op_fake_quantize);
}

static bool needs_table(const struct node *node) {
    if (node->op != &qrt_op_unary)
        return node->op == &qrt_op_math || is_power(node);
    const struct unary_params *unary = node->attributes;
    if (unary->function == UNARY_HARD_SWISH)
        return fabsf(6 * unary->alpha - 1) > 1e-3F || unary->beta != 0.5F;
    return unary->function == UNARY_ERF || unary->function == UNARY_EXP ||
           unary->function == UNARY_SQRT;
}

static float follow(const struct node *node, float x) {
    const struct affine_attributes *affine = node->attributes;
    if (is_power(node))
        return powf(x, *(const float *)node->inputs[1]->data);
    return node->op->scalar ? node->op->scalar(node, x) : x * affine->scales[0] + affine->shifts[0];
}

bool qrt_lite_write_table(struct lite_writer *writer, const struct node *node) {
    enum { ENTRIES = UINT8_MAX + 1, S8_CAST_VERSION = 3 };
    const struct node *last = NULL;
    for (const struct node *next = node; next && is_curve(next);
         next = qrt_sole_consumer(next->outputs[0]))
        last = last || needs_table(next) ? next : NULL;
    if (!last)
        return false;
    struct lite x = qrt_lite_read(writer, node->inputs[0]);
    struct grid grid = x.grid;
    float reals[ENTRIES];
    for (int i = 0; i < ENTRIES; i++) {
        reals[i] = follow(node, (float)(i - grid.zero_point) * grid.scale);
        for (const struct node *at = node; at != last;) {
            at = qrt_sole_consumer(at->outputs[0]);
            reals[i] = follow(at, reals[i]);
        }
    }
    struct lite table = qrt_lite_reals(writer, (struct array){QRT_F32, {1, {ENTRIES}}, reals},
                                       qrt_lite_grid(writer, last->outputs[0]));
    qrt_shape list = {1, {(int64_t)qrt_tensor_bytes(QRT_S8, &x.shape)}};
    struct lite_op cast = {TFL_CAST, list, .type = TFLITE_I32, .version = S8_CAST_VERSION};
    struct lite stored = qrt_lite_op(writer, cast, LITES(lite_view(x, list)));
    struct lite indices =
        qrt_lite_op(writer, (struct lite_op){TFL_ADD, list, .type = TFLITE_I32},
                    LITES(stored, qrt_lite_integers(writer, &(int64_t){S8_OFFSET}, 1)));
    qrt_lite_bind(writer, last->outputs[0], qrt_lite_gather(writer, table, indices, 0));
    return true;
}

static struct lite apply(struct lite_writer *writer, enum builtin kind, struct lite x,
                         struct grid grid, double option) {
    return qrt_lite_op(writer, (struct lite_op){kind, x.shape, grid, .options = {option}},
                       LITES(x));
}

static struct lite apply_unary(struct lite_writer *writer, const struct node *node, struct lite x) {
    const struct unary_params *unary = node->attributes;
    if (unary->function == UNARY_SIGMOID)
        return apply(writer, TFL_LOGISTIC, x, logistic_grid, 0);
    if (unary->function == UNARY_TANH)
        return apply(writer, TFL_TANH, x, tanh_grid, 0);
    struct grid grid = qrt_lite_grid(writer, node->outputs[0]);
    switch ((enum unary_function)unary->function) {
    case UNARY_SWISH:
        return qrt_lite_op(writer, (struct lite_op){TFL_MUL, x.shape, .grid = grid},
                           LITES(x, apply(writer, TFL_LOGISTIC, x, logistic_grid, 0)));
    case UNARY_HARD_SIGMOID:
        return qrt_lite_affine(writer, x,
                               &(struct affine_attributes){0, 1, &unary->alpha, &unary->beta},
                               (struct clamp){0, 1}, grid);
    case UNARY_LEAKY_RELU:
        return apply(writer, TFL_LEAKY_RELU, x, grid, unary->alpha);
    case UNARY_HARD_SWISH:
        return apply(writer, TFL_HARD_SWISH, x, grid, 0);
    case UNARY_ABS:
        return apply(writer, TFL_ABS, x, grid, 0);
    default:
        return apply(writer, TFL_GELU, x, grid, unary->function == UNARY_GELU_TANH);
    }
}

static void write_curve(struct lite_writer *writer, const struct node *node) {
    if (!qrt_lite_write_table(writer, node))
        qrt_lite_bind(writer, node->outputs[0],
                      apply_unary(writer, node, qrt_lite_read(writer, node->inputs[0])));
}

/* One that its producer could not take over. */
static void write_clamp(struct lite_writer *writer, const struct node *node) {
    if (qrt_lite_write_table(writer, node))
        return;
    const struct value *output = node->outputs[0];
    struct lite x = qrt_lite_read_on(writer, node->inputs[0], qrt_lite_grid(writer, output));
    qrt_lite_bind(writer, output,
                  qrt_lite_finish_clamp(writer, x, qrt_lite_limits(writer, node), ACTIVATION_NONE));
}

/* The model's own roundings. */

static void write_rounding(struct lite_writer *writer, const struct node *node) {
    const struct value *output = node->outputs[0];
    qrt_lite_bind(writer, output,
                  qrt_lite_read_on(writer, node->inputs[0], qrt_lite_grid(writer, output)));
}

/* The same bytes, with the meaning that this node gives them. */
static void write_meaning(struct lite_writer *writer, const struct node *node) {
    struct lite x = qrt_lite_read(writer, node->inputs[0]);
    struct grid grid =
        node->op == &qrt_op_convert ? (struct grid){1, 0} : qrt_lite_grid(writer, node->outputs[0]);
    if (!grids_equal(x.grid, grid)) {
        float scale = grid.scale / x.grid.scale;
        float shift = (float)(x.grid.zero_point - grid.zero_point) * grid.scale;
        x = qrt_lite_affine(writer, x, &(struct affine_attributes){0, 1, &scale, &shift}, NO_CLAMP,
                            grid);
    }
    qrt_lite_bind(writer, node->outputs[0], x);
}

static void write_softmax(struct lite_writer *writer, const struct node *node) {
    const struct permutation swap = {{0, 2, 1}};
    int axis = ((const struct axis_attributes *)node->attributes)->axis;
    struct lite x = qrt_lite_read(writer, node->inputs[0]);
    bool moves = axis != (int)x.shape.rank - 1 || x.shape.rank > 4;
    if (moves)
        x = qrt_lite_transpose(writer, lite_view(x, qrt_lite_around(&x.shape, axis)), swap);
    x = apply(writer, TFL_SOFTMAX, x, logistic_grid, 1);
    qrt_lite_bind(writer, node->outputs[0], moves ? qrt_lite_transpose(writer, x, swap) : x);
}

static const char *compute_obstacle(const struct graph *graph, const struct node *node,
                                    const int64_t *dims) {
    static const char *const names[] = {
#define X(name, operands, domain) #name,
        COMPUTE_FUNCTIONS(X)
#undef X
    };
    (void)dims;
    const struct compute_attributes *compute = node->attributes;
    return is_power(node) ? NULL
                          : qrt_format(graph->region, "%s of %s", names[compute->params.function],
                                       qrt_type_name(node->inputs[node->input_count - 1]->type));
}

const struct lite_form qrt_lite_curve_forms[] = {
    {&qrt_op_unary, write_curve, NULL},
    {&qrt_op_math, write_curve, NULL},
    {&qrt_op_compute, write_curve, compute_obstacle},
    {&qrt_op_clamp, write_clamp, NULL},
    {&qrt_op_fake_quantize, write_rounding, NULL},
    {&qrt_op_quantize, write_rounding, NULL},
    {&qrt_op_dequantize, write_meaning, NULL},
    {&qrt_op_convert, write_meaning, NULL},
    {&qrt_op_softmax, write_softmax, NULL},
    {0},
};

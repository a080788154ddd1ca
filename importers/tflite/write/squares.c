/* Squares, which 8 bits hold badly: most are tiny beside the largest.
 *
 * A squared difference that leads to an output is moreover a measure of surprise. Calibration sees
 * the usual, while the model is there for the rest. The plan has such a score in f32, with no
 * ceiling; the file gives it what headroom the output's precision can spare. */
#include "importers/tflite/write/writer.h"

/* What headroom leaves of an output's SQNR, against its variance and from its own rounding. */
#define SPARE_DOWN_TO_DB 20.0
#define MAX_HEADROOM 16.0F

/* As FINEST_SHARE, of the square of SQUARED_DIFFERENCE's coarser input step. */
#define FINEST_SQUARE 0x1p-11F

/* The fine grid ends at this many steps of the coarse one. */
enum { FINE_REACH = 15 };

static bool is_binary(const struct node *node, enum binary_function function) {
    return node && node->op == &qrt_op_binary && qrt_binary_function(node) == function;
}

static bool is_square(const struct node *node) {
    return is_binary(node, BINARY_MULTIPLY) && node->inputs[0] == node->inputs[1];
}

/* The node that squares a difference, if nothing else reads that. */
static const struct node *square_of(const struct node *node) {
    if (!is_binary(node, BINARY_SUBTRACT))
        return NULL;
    const struct value *difference = node->outputs[0];
    return difference->use_count == 2 && is_square(difference->uses[0].node)
               ? difference->uses[0].node
               : NULL;
}

/* Headroom. */

/* Whether a node's output grows with its inputs. */
static bool rises(const struct node *node) {
    if (node->op == &qrt_op_affine) {
        const struct affine_attributes *affine = node->attributes;
        for (int64_t c = 0; c < affine->count; c++)
            if (affine->scales[c] < 0)
                return false;
        return true;
    }
    return node->op->rule == RULE_KEEPS || node->op->rule == RULE_JOINS ||
           node->op == &qrt_op_reduce || is_binary(node, BINARY_ADD) || is_binary(node, BINARY_MAX);
}

static float spare_headroom(struct lite_writer *writer, const struct value *output) {
    const struct tensor_statistics *tensor = qrt_lite_statistics(writer, output);
    if (!tensor)
        return 1;
    double count = (double)max_i64(qrt_tensor_rows(tensor) * tensor->channels, 1);
    double mean = 0, power = 0;
    for (int64_t c = 0; c < tensor->channels; c++) {
        mean += tensor->sums[c] / count;
        power += tensor->squares[c] / count;
    }
    struct clamp range = qrt_tensor_extremes(tensor);
    double step = sqrt(12 * fmax(power - mean * mean, 0) * pow(10, -SPARE_DOWN_TO_DB / 10));
    return fminf(fmaxf((float)step * UINT8_MAX / (range.high - range.low), 1), MAX_HEADROOM);
}

void qrt_lite_find_headroom(struct lite_writer *writer) {
    const struct graph *graph = writer->graph;
    /* By value id: what the outputs that it rises into can spare; 0 if it has any other use. */
    float *spare = NEW(writer->region, float, graph->value_count);
    for (const struct node *node = graph->last; node; node = node->previous) {
        const struct value *value = node->outputs[0];
        float *own = &spare[value->id];
        *own = value->type == QRT_F32 && !writer->values[value->id].planned ? MAX_HEADROOM : 0;
        for (int i = 0; *own > 0 && i < value->use_count; i++) {
            const struct node *reader = value->uses[i].node;
            *own = fminf(*own, !reader         ? spare_headroom(writer, value)
                               : rises(reader) ? spare[reader->outputs[0]->id]
                                               : 0);
        }
    }
    for (const struct node *node = graph->first; node; node = node->next) {
        bool surprise = is_square(node) && square_of(node->inputs[0]->producer);
        for (int i = 0; i < node->input_count; i++)
            surprise |= writer->values[node->inputs[i]->id].headroom > 0;
        uint32_t id = node->outputs[0]->id;
        writer->values[id].headroom = surprise ? spare[id] : 0;
    }
}

/* Writing. */

/* `node` is a square, or the difference before one, which is then never rounded. */
static struct lite add_squares(struct lite_writer *writer, const struct node *node, float scale) {
    struct lite left = qrt_lite_read(writer, node->inputs[0]);
    struct lite right = qrt_lite_read(writer, node->inputs[1]);
    float step = fmaxf(left.grid.scale, right.grid.scale);
    float finest = (is_square(node) ? FINEST_SHARE : FINEST_SQUARE) * step * step;
    struct lite_op op = {is_square(node) ? TFL_MUL : TFL_SQUARED_DIFFERENCE,
                         lite_shape(writer, node->outputs[0]), .grid = {fmaxf(scale, finest), 0}};
    return qrt_lite_combine(writer, op, left, right);
}

/* The sum or mean of min(square, limit) on a fine grid, plus that of the rest on a coarse one. */
static void write_total(struct lite_writer *writer, const struct node *node,
                        const struct node *total) {
    float scale = qrt_lite_grid(writer, total->inputs[0]).scale * FINE_REACH / UINT8_MAX;
    struct lite fine = add_squares(writer, node, scale);
    float limit = fine.grid.scale * UINT8_MAX;
    struct lite coarse = add_squares(writer, node, limit / FINE_REACH);
    struct lite constant =
        qrt_lite_reals(writer, (struct array){QRT_F32, .data = &limit}, coarse.grid);
    struct lite_op op = {TFL_SUB, coarse.shape, coarse.grid, .options = {ACTIVATION_RELU}};
    struct lite rest = qrt_lite_combine(writer, op, coarse, constant);
    fine = qrt_lite_reduce(writer, total, fine);
    rest = qrt_lite_reduce(writer, total, rest);
    op = (struct lite_op){TFL_ADD, fine.shape, .grid = fine.grid};
    qrt_lite_bind(writer, total->outputs[0], qrt_lite_combine(writer, op, fine, rest));
}

bool qrt_lite_write_squares(struct lite_writer *writer, const struct node *node) {
    const struct node *square = is_square(node) ? node : square_of(node);
    if (!square)
        return false;
    const struct value *squares = square->outputs[0];
    const struct node *total = qrt_sole_consumer(squares);
    if (total && total->op == &qrt_op_reduce && writer->statistics &&
        ((const struct reduce_attributes *)total->attributes)->function <= REDUCE_MEAN)
        write_total(writer, node, total);
    else
        qrt_lite_bind(writer, squares,
                      add_squares(writer, node, qrt_lite_grid(writer, squares).scale));
    return true;
}

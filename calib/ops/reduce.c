/* Sum, mean, max and min over any axes. Global pooling is one of them.
 *
 * Fusion may add a second input, and the node then takes the squares of their differences. */
#include "calib/ops/common.h"
#include "calib/pack/transfer.h"

static bool infer(struct graph *graph, struct node *node, qrt_error *error) {
    const struct reduce_attributes *reduce = node->attributes;
    if (!qrt_infer_inputs(graph, node, 1, -1, error))
        return false;
    struct shape shape = node->inputs[0]->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (reduce->axes[axis] && shape.dims[axis] == DIM_ZERO)
            return qrt_fail(error, "axis %d of %s is empty", axis, qrt_shape_name(graph, &shape));
        if (reduce->axes[axis])
            shape.dims[axis] = DIM_ONE;
    }
    return qrt_infer_output(node, &shape);
}

enum { STRIP = 256 };

/* Some neighbouring outputs, which lie along the axes after the last reduced one. */
struct strip {
    int64_t width;
    double results[STRIP];
};

/* A NaN is passed over, as fmax and fmin do. */
static inline double combine(enum reduce_function function, double result, double x) {
    return function == REDUCE_MAX   ? (x > result ? x : result)
           : function == REDUCE_MIN ? (x < result ? x : result)
                                    : result + x;
}

/* Folds the reduced axes, from `axis` to `last`, into the strip. */
static void fold(const struct reduce_attributes *reduce, const struct tensor *input, int axis,
                 int last, const float *start, struct strip *strip) {
    const enum reduce_function function = reduce->function;
    while (axis < last && !reduce->axes[axis])
        axis++;
    int64_t size = last < 0 ? 1 : input->shape[axis], stride = last < 0 ? 0 : input->strides[axis];
    if (axis < last) {
        for (int64_t i = 0; i < size; i++)
            fold(reduce, input, axis + 1, last, start + i * stride, strip);
    } else if (strip->width == 1) {
        double result = strip->results[0];
        for (int64_t i = 0; i < size; i++)
            result = combine(function, result, start[i * stride]);
        strip->results[0] = result;
    } else {
        for (int64_t i = 0; i < size; i++)
            for (int64_t k = 0; k < strip->width; k++)
                strip->results[k] = combine(function, strip->results[k], start[i * stride + k]);
    }
}

static void evaluate(const struct evaluation *evaluation) {
    static const double initial[] = {[REDUCE_MAX] = -INFINITY, [REDUCE_MIN] = INFINITY};
    const struct reduce_attributes *reduce = evaluation->node->attributes;
    const struct tensor input = qrt_array_tensor(evaluation->inputs);
    const struct array *output = evaluation->outputs;
    int64_t count = qrt_array_elements(output), inner = 1;
    int last = input.rank - 1;
    for (; last >= 0 && !reduce->axes[last]; last--)
        inner *= input.shape[last];
    double factor =
        reduce->function == REDUCE_MEAN ? (double)count / (double)qrt_tensor_elements(&input) : 1;
    struct strip strip;
    for (int64_t i = 0; i < count; i += strip.width) {
        const float *start = input.data;
        int64_t rest = i;
        for (int axis = input.rank - 1; axis >= 0; rest /= output->shape.dims[axis--])
            start += rest % output->shape.dims[axis] * input.strides[axis];
        strip.width = min_i64(STRIP, inner - i % inner);
        for (int64_t k = 0; k < strip.width; k++)
            strip.results[k] = initial[reduce->function];
        fold(reduce, &input, 0, last, start, &strip);
        for (int64_t k = 0; k < strip.width; k++)
            ((float *)output->data)[i + k] = (float)(strip.results[k] * factor);
    }
}

static void permute(void *attributes, const struct permutation *order, int rank) {
    struct reduce_attributes *reduce = attributes;
    qrt_permute_items(reduce->axes, sizeof *reduce->axes, order, rank);
}

/* The channels must stay the step's channels: the last axis is kept and the one before it is not.
 */
static bool takes_channel_scales(const struct graph *graph, const struct node *node) {
    (void)graph;
    const struct reduce_attributes *reduce = node->attributes;
    int rank = node->inputs[0]->shape.rank;
    return rank >= 2 && !reduce->axes[rank - 1] && reduce->axes[rank - 2];
}

static unsigned epilogue_parts(const struct graph *graph, const struct node *node) {
    return takes_channel_scales(graph, node) ? READS_EITHER | WRITES_EITHER : 0;
}

/* The step sees [kept axes][reduced axes][the last reduced axis][the kept axes after it]. */
static struct view as_image(struct lowering *lowering, struct view view, const bool *reduced) {
    int last = view.shape.rank - 1;
    while (last >= 0 && !reduced[last])
        last--;
    struct permutation order = {0};
    struct shape image = {4, {DIM_ONE, DIM_ONE, DIM_ONE, DIM_ONE}};
    for (int group = 0, next = 0; group < 4; group++) {
        for (int axis = 0; axis < view.shape.rank; axis++) {
            if (group != (axis > last ? 3 : axis == last ? 2 : (int)reduced[axis]))
                continue;
            order.axes[next++] = axis;
            image.dims[group] =
                qrt_dim_multiply(lowering->dims, image.dims[group], view.shape.dims[axis]);
        }
    }
    view = qrt_as_shape(lowering, qrt_view_transpose(view, &order), &image);
    if (image.dims[3] == DIM_ONE) { /* Vectors then run along the width, so it should be long. */
        image.dims[2] = qrt_dim_multiply(lowering->dims, image.dims[1], image.dims[2]);
        image.dims[1] = DIM_ONE;
        qrt_view_reshape(lowering->dims, &view, &image);
    }
    return qrt_as_rows(lowering, view);
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct reduce_attributes *reduce = node->attributes;
    const struct value *output = node->outputs[0];
    struct operand input = read_operand(lowering, node->inputs[0]);
    /* A sum holds the zero point once for each element, which no constant offset can undo. */
    if (reduce->function == REDUCE_SUM && qrt_channel_grid(input.quantization, 0).zero_point != 0)
        input = qrt_as_float(lowering, input);
    struct view image = as_image(lowering, input.view, reduce->axes);
    struct stored_map map = qrt_emit_map(lowering, input.quantization, NULL, output->quantization);
    struct reduce_params params = {.function = reduce->function};
    qrt_stored_clamp(output->quantization, NO_CLAMP, &params.clamp);
    struct shape shape = {2, {image.shape.dims[0], image.shape.dims[3]}};
    if (node->input_count == 1) {
        EMIT(lowering, STEP_REDUCE, &params, qrt_write_as(lowering, output, &shape), image,
             map.scales, map.offsets);
        return true;
    }
    struct view subtrahend =
        as_image(lowering, read_operand(lowering, node->inputs[1]).view, reduce->axes);
    EMIT(lowering, STEP_REDUCE, &params, qrt_write_as(lowering, output, &shape), image, map.scales,
         map.offsets, subtrahend);
    return true;
}

/* A sum grows with the length of a sentence, or the size of an image. */
static bool defies_ranges(const struct graph *graph, const struct node *node) {
    const struct reduce_attributes *reduce = node->attributes;
    for (int axis = 0; axis < node->inputs[0]->shape.rank; axis++)
        if (reduce->axes[axis] && qrt_value_dim(graph, node->inputs[0], axis) < 0)
            return reduce->function == REDUCE_SUM;
    return false;
}

const struct op qrt_op_reduce = {
    .name = "reduce",
    .attributes_bytes = sizeof(struct reduce_attributes),
    .rule = RULE_RESCALES,
    .infer = infer,
    .evaluate = evaluate,
    .lower = lower,
    .permute = permute,
    .takes_channel_scales = takes_channel_scales,
    .defies_ranges = defies_ranges,
    .epilogue_parts = epilogue_parts,
};

/* Scaled dot-product attention. Its operands keep their heads side by side, as the dense layers
 * around it write and read them, so that each may have a scale per channel. */
#include "kernels/attention/attention.h"
#include "calib/ops/common.h"
#include "calib/ops/transformer.h"
#include "calib/pack/transfer.h"
#include "runtime/steps/transformer.h"

#include <inttypes.h>

static struct shape scores_shape(struct dim_table *dims, const struct node *node) {
    const struct attention_attributes *attention = node->attributes;
    const dim_id *query = node->inputs[ATTENTION_QUERY]->shape.dims;
    return (struct shape){4,
                          {query[0], qrt_dim(dims, attention->heads), query[1],
                           node->inputs[ATTENTION_KEY]->shape.dims[1]}};
}

static bool infer_mask(struct graph *graph, const struct node *node, qrt_error *error) {
    const struct value *mask = node->inputs[ATTENTION_MASK];
    struct shape scores = scores_shape(graph->dims, node);
    bool fits = mask->shape.rank == 4;
    for (int axis = 0; fits && axis < 4; axis++)
        fits = mask->shape.dims[axis] == DIM_ONE ||
               qrt_dims_may_match(graph->dims, mask->shape.dims[axis], scores.dims[axis]);
    if (!fits)
        return qrt_fail(error, "a mask of %s does not broadcast to scores of %s",
                        qrt_shape_name(graph, &mask->shape), qrt_shape_name(graph, &scores));
    return qrt_infer_real(mask, error);
}

static bool infer(struct graph *graph, struct node *node, qrt_error *error) {
    const struct attention_attributes *attention = node->attributes;
    bool masked = node->input_count > ATTENTION_MASK;
    if (!qrt_infer_inputs(graph, node, ATTENTION_MASK + masked, 3, error))
        return false;
    const struct value *query = node->inputs[ATTENTION_QUERY], *key = node->inputs[ATTENTION_KEY];
    const struct value *value = node->inputs[ATTENTION_VALUE];
    if (!qrt_infer_real(key, error) || !qrt_infer_real(value, error))
        return false;
    if (!(attention->scale > 0) || isinf(attention->scale))
        return qrt_fail(error, "the scale should be positive, but is %g", attention->scale);
    int64_t heads = attention->heads, groups = attention->groups;
    int64_t queries = qrt_value_dim(graph, query, -1);
    bool fits = key->shape.rank == 3 && value->shape.rank == 3 && groups > 0 && heads > 0 &&
                heads % groups == 0 && queries > 0 && queries % heads == 0 &&
                qrt_value_dim(graph, key, -1) == queries / heads * groups &&
                qrt_value_dim(graph, value, -1) > 0 &&
                qrt_value_dim(graph, value, -1) % groups == 0 &&
                qrt_dims_may_match(graph->dims, query->shape.dims[0], key->shape.dims[0]) &&
                qrt_dims_may_match(graph->dims, query->shape.dims[0], value->shape.dims[0]) &&
                qrt_dims_may_match(graph->dims, key->shape.dims[1], value->shape.dims[1]);
    if (!fits)
        return qrt_fail(error,
                        "a query of %s in %" PRId64 " heads does not fit a key of %s and a value "
                        "of %s in %" PRId64 ", each with a fixed depth",
                        qrt_shape_name(graph, &query->shape), heads,
                        qrt_shape_name(graph, &key->shape), qrt_shape_name(graph, &value->shape),
                        groups);
    struct shape shape = query->shape;
    shape.dims[2] = qrt_dim(graph->dims, qrt_value_dim(graph, value, -1) / groups * heads);
    return (!masked || infer_mask(graph, node, error)) && qrt_infer_output(node, &shape);
}

struct attention_sizes qrt_attention_sizes(const struct node *node, const int64_t *dims) {
    const struct attention_attributes *attention = node->attributes;
    const dim_id *query = node->inputs[ATTENTION_QUERY]->shape.dims;
    return (struct attention_sizes){
        .batch = dims[query[0]],
        .heads = attention->heads,
        .groups = attention->groups,
        .rows = dims[query[1]],
        .keys = dims[node->inputs[ATTENTION_KEY]->shape.dims[1]],
        .depth = dims[query[2]] / attention->heads,
        .columns = dims[node->inputs[ATTENTION_VALUE]->shape.dims[2]] / attention->groups,
    };
}

static bool accepts(const struct node *node, const int64_t *dims) {
    struct attention_sizes sizes = qrt_attention_sizes(node, dims);
    const int64_t scores[] = {sizes.batch, sizes.heads, sizes.rows, sizes.keys};
    for (int axis = 0; axis < 4 && node->input_count > ATTENTION_MASK; axis++) {
        dim_id size = node->inputs[ATTENTION_MASK]->shape.dims[axis];
        if (size != DIM_ONE && dims[size] != scores[axis])
            return false;
    }
    const dim_id *value = node->inputs[ATTENTION_VALUE]->shape.dims;
    return dims[node->inputs[ATTENTION_KEY]->shape.dims[0]] == sizes.batch &&
           dims[value[0]] == sizes.batch && dims[value[1]] == sizes.keys;
}

/* Evaluating. */

/* What the mask and the causal limit add to a score. */
static float mask_at(const struct evaluation *evaluation, const int64_t at[4]) {
    const struct attention_attributes *attention = evaluation->node->attributes;
    if (attention->causal && at[3] > at[2] + evaluation->dims[attention->past])
        return -INFINITY;
    if (evaluation->node->input_count == ATTENTION_MASK)
        return 0;
    const struct array *mask = &evaluation->inputs[ATTENTION_MASK];
    int64_t position = 0;
    for (int axis = 0; axis < 4; axis++)
        position = position * mask->shape.dims[axis] + (mask->shape.dims[axis] > 1 ? at[axis] : 0);
    return ((const float *)mask->data)[position];
}

/* Keeps a running average, so that it needs no room for the scores. `at` is as for mask_at. */
static void attend(const struct evaluation *evaluation, const struct attention_sizes *sizes,
                   int64_t at[4]) {
    const struct attention_attributes *attention = evaluation->node->attributes;
    const struct array *inputs = evaluation->inputs;
    int64_t place = (at[0] * sizes->rows + at[2]) * sizes->heads + at[1];
    const float *query = (const float *)inputs[ATTENTION_QUERY].data + place * sizes->depth;
    float *output = (float *)evaluation->outputs->data + place * sizes->columns;
    float largest = -INFINITY, total = 0;
    for (int64_t n = 0; n < sizes->columns; n++)
        output[n] = 0;
    for (at[3] = 0; at[3] < sizes->keys; at[3]++) {
        place =
            (at[0] * sizes->keys + at[3]) * sizes->groups + at[1] * sizes->groups / sizes->heads;
        const float *key = (const float *)inputs[ATTENTION_KEY].data + place * sizes->depth;
        const float *value = (const float *)inputs[ATTENTION_VALUE].data + place * sizes->columns;
        double product = 0;
        for (int64_t k = 0; k < sizes->depth; k++)
            product += (double)query[k] * key[k];
        float score = (float)(product * attention->scale) + mask_at(evaluation, at);
        if (score == -INFINITY)
            continue;
        float top = fmaxf(largest, score), weight = expf(score - top);
        total = total * expf(largest - top) + weight;
        largest = top;
        for (int64_t n = 0; n < sizes->columns; n++)
            output[n] += (value[n] - output[n]) * (weight / total);
    }
}

static void evaluate(const struct evaluation *evaluation) {
    struct attention_sizes sizes = qrt_attention_sizes(evaluation->node, evaluation->dims);
    int64_t at[4];
    for (at[0] = 0; at[0] < sizes.batch; at[0]++)
        for (at[1] = 0; at[1] < sizes.heads; at[1]++)
            for (at[2] = 0; at[2] < sizes.rows; at[2]++)
                attend(evaluation, &sizes, at);
}

/* Lowering. */

static unsigned epilogue_parts(const struct graph *graph, const struct node *node) {
    (void)graph, (void)node;
    return WRITES_EITHER;
}

static struct view as_heads(struct dim_table *dims, struct view view, int64_t heads) {
    dim_id depth = qrt_dim(dims, qrt_dim_value(dims, view.shape.dims[2]) / heads);
    return (struct view){view.type,
                         view.buffer,
                         view.offset,
                         {4, {view.shape.dims[0], qrt_dim(dims, heads), view.shape.dims[1], depth}},
                         {view.strides[0], depth, view.strides[1], DIM_ONE}};
}

/* What the product of a query's and a key's channel is worth. */
static double product_unit(const struct node *node, int64_t head, int64_t depth, int64_t k) {
    const struct attention_attributes *attention = node->attributes;
    int64_t group = head * attention->groups / attention->heads;
    return (double)qrt_channel_grid(node->inputs[ATTENTION_QUERY]->quantization, head * depth + k)
               .scale *
           qrt_channel_grid(node->inputs[ATTENTION_KEY]->quantization, group * depth + k).scale;
}

/* A head's sums count in its largest unit. Its other keys are scaled down as they are packed. */
static void emit_units(struct lowering *lowering, struct step_draft *step) {
    const struct attention_attributes *attention = lowering->node->attributes;
    int64_t heads = attention->heads;
    int64_t depth = qrt_dim_value(lowering->dims, step->inputs[ATTENTION_KEY].shape.dims[3]);
    int64_t quads = divide_up(depth, 4);
    float *scales = NEW(lowering->graph->region, float, heads);
    struct quad_gains *gains = NEW(lowering->graph->region, struct quad_gains, heads * quads);
    bool needs_gains = false;
    for (int64_t head = 0; head < heads; head++) {
        double unit = 0;
        for (int64_t k = 0; k < depth; k++)
            unit = fmax(unit, product_unit(lowering->node, head, depth, k));
        scales[head] = (float)(unit * attention->scale);
        for (int64_t k = 0; k < depth; k++) {
            long gain = lrint(UNIT_GAIN * product_unit(lowering->node, head, depth, k) / unit);
            struct quad_gains *quad = &gains[head * quads + k / 4];
            *(k % 2 ? &quad->odd : &quad->even) |= (uint32_t)gain << (k % 4 / 2 * 16);
            needs_gains |= gain != UNIT_GAIN;
        }
    }
    step->inputs[ATTENTION_SCALES] = qrt_emit_vector(lowering, QRT_F32, heads, scales);
    if (needs_gains)
        step->inputs[ATTENTION_GAINS] =
            qrt_emit_vector(lowering, QRT_I32, 2 * heads * quads, gains);
}

static void emit_constants(struct lowering *lowering, struct step_draft *step) {
    const struct node *node = lowering->node;
    const struct attention_attributes *attention = node->attributes;
    int64_t columns = qrt_dim_value(lowering->dims, step->outputs[0].shape.dims[3]);
    int64_t panels = divide_up(columns, CHANNEL_BLOCK), count = attention->heads * panels;
    struct channel_block *blocks = NEW(lowering->graph->region, struct channel_block, count);
    for (int64_t head = 0; head < attention->heads; head++) {
        int64_t group = head * attention->groups / attention->heads;
        for (int64_t n = 0; n < columns; n++) {
            struct grid value =
                qrt_channel_grid(node->inputs[ATTENTION_VALUE]->quantization, group * columns + n);
            struct grid out = qrt_channel_grid(node->outputs[0]->quantization, head * columns + n);
            struct channel_block *block = &blocks[head * panels + n / CHANNEL_BLOCK];
            block->scale[n % CHANNEL_BLOCK] = value.scale / out.scale;
            block->offset[n % CHANNEL_BLOCK] = (float)out.zero_point;
        }
    }
    step->inputs[ATTENTION_CONSTANTS] = qrt_emit_vector(
        lowering, QRT_I32, count * (int64_t)(sizeof *blocks / sizeof(int32_t)), blocks);
}

static bool runs_on_bytes(struct dim_table *dims, const struct node *node) {
    for (int i = 0; i < ATTENTION_MASK; i++)
        if (!node->inputs[i]->quantization ||
            qrt_dim_bounds(dims, node->inputs[i]->shape.dims[2]).max > MAX_BYTE_DEPTH)
            return false;
    return qrt_dim_bounds(dims, node->inputs[ATTENTION_KEY]->shape.dims[1]).max <= MAX_BYTE_DEPTH;
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct attention_attributes *attention = node->attributes;
    struct dim_table *dims = lowering->dims;
    bool bytes = runs_on_bytes(dims, node);
    struct attention_params params = {
        attention->scale, attention->causal, attention->past,
        qrt_channel_grid(node->inputs[ATTENTION_QUERY]->quantization, 0).zero_point,
        qrt_channel_grid(node->inputs[ATTENTION_VALUE]->quantization, 0).zero_point};
    struct step_draft step = {.code = STEP_ATTENTION, .params = &params};
    for (int i = 0; i < node->input_count; i++) {
        const struct value *input = node->inputs[i];
        struct view view = input->quantization && (!bytes || i == ATTENTION_MASK)
                               ? qrt_as_float(lowering, read_operand(lowering, input)).view
                               : qrt_read_rows(lowering, input);
        struct shape scores = scores_shape(dims, node);
        step.inputs[i] =
            i == ATTENTION_MASK
                ? qrt_as_rows(lowering, qrt_view_broadcast(view, &scores))
                : as_heads(dims, view, i == ATTENTION_QUERY ? attention->heads : attention->groups);
    }
    /* One row shares its mask as several would, so that it is added in the same way. */
    if (node->input_count > ATTENTION_MASK &&
        node->inputs[ATTENTION_MASK]->shape.dims[2] == DIM_ONE)
        step.inputs[ATTENTION_MASK].strides[2] = DIM_ZERO;
    struct operand output = write_operand(lowering, node->outputs[0]);
    struct operand target =
        output.quantization && !bytes ? qrt_float_operand(lowering, &output.view) : output;
    step.outputs[0] = as_heads(dims, target.view, attention->heads);
    if (bytes) {
        emit_units(lowering, &step);
        emit_constants(lowering, &step);
    }
    qrt_emit(lowering, step);
    if (target.quantization != output.quantization)
        qrt_emit_transfer(lowering, target, NULL, NO_CLAMP, output);
    return true;
}

const struct op qrt_op_attention = {
    .name = "attention",
    .attributes_bytes = sizeof(struct attention_attributes),
    .rule = RULE_RESCALES,
    .float_inputs = 1U << ATTENTION_MASK,
    .infer = infer,
    .evaluate = evaluate,
    .lower = lower,
    .accepts = accepts,
    .takes_channel_scales = qrt_always,
    .epilogue_parts = epilogue_parts,
};

/* Building. */

static const struct permutation heads_and_rows = {{0, 2, 1, 3}};

struct value *qrt_build_merge_heads(struct graph *graph, const char *name, struct value *x) {
    if (!x)
        return NULL;
    const dim_id *sizes = x->shape.dims;
    struct shape merged = {3,
                           {sizes[0], sizes[2], qrt_dim_multiply(graph->dims, sizes[1], sizes[3])}};
    return qrt_build_rearrange(graph, name, x,
                               &(struct rearrangement){x->shape, heads_and_rows, merged});
}

struct value *qrt_build_split_heads(struct graph *graph, const char *name, struct value *x,
                                    int64_t heads) {
    if (!x)
        return NULL;
    const dim_id *sizes = x->shape.dims;
    dim_id count = qrt_dim(graph->dims, heads);
    struct shape split = {
        4, {sizes[0], sizes[1], count, qrt_dim_divide(graph->dims, sizes[2], count)}};
    return qrt_build_rearrange(
        graph, name, x,
        &(struct rearrangement){split, heads_and_rows, qrt_permute_shape(&split, &heads_and_rows)});
}

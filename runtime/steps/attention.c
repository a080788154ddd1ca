/* STEP_ATTENTION. A unit of work is a block of rows of one head, whose scores never leave the
 * cache. The blocks of a head follow each other, so a task packs each head's keys and values once.
 *
 *     query x packed keys -> f32 scores -> mask -> weights x packed values -> output
 *
 * In u8 the weights are bytes, with the largest of each row at 255. */
#include "runtime/steps/attention.h"

#include "kernels/unary/unary.h"
#include "runtime/steps/product.h"

#include <string.h>

/* A block fills tiles of 6 rows and of 10. */
enum { BLOCK_ROWS = 60, FLOAT_MACS_PER_CYCLE = 16 };

/* For a kernel that takes a block in one. It works on 16 rows, however few there are. */
enum { WHOLE_BLOCK_ROWS = 128, LEAST_WHOLE_ROWS = 6, WHOLE_MACS_PER_CYCLE = 100 };

struct attention_state {
    int64_t block_rows, blocks;
    int64_t padded_keys, past;
    bool masks_columns; /* In u8, a mask that all rows share is the offset of the first gemm. */
    struct gemm scoring, blending;
    struct attention_rows whole; /* Without its pointers. It has no rows unless it is used. */
    /* Offsets in the scratch. */
    int64_t keys, values, scores, largest;
    int64_t rows;                                                    /* For f32. */
    int64_t constants, weights, sums, inverses, value_zeros, kernel; /* For u8. */
};

/* Binding */

static void reserve_scores(struct step *step) {
    struct attention_state *state = step->state;
    state->scores =
        qrt_reserve_scratch(step, state->block_rows * state->padded_keys * (int64_t)sizeof(float));
    state->largest = qrt_reserve_scratch(step, state->block_rows * (int64_t)sizeof(float));
}

static void bind_floats(struct step *step) {
    struct attention_state *state = step->state;
    const int64_t *key = step->inputs[ATTENTION_KEY]->shape;
    reserve_scores(step);
    state->keys = qrt_reserve_scratch(step, qrt_packed_float_bytes(key[3], key[2]));
    state->values =
        qrt_reserve_scratch(step, qrt_packed_float_bytes(key[2], step->outputs[0]->shape[3]));
    state->rows = qrt_reserve_scratch(step, state->block_rows * (int64_t)sizeof(struct float_row));
}

static bool masks_columns(const struct step *step) {
    return step->inputs[ATTENTION_MASK] && step->inputs[ATTENTION_MASK]->strides[2] == 0;
}

static bool suits_head_kernel(const struct step *step) {
    const struct attention_params *params = step->params;
    return step->machine->kernels.head && step->inputs[ATTENTION_QUERY]->type == QRT_U8 &&
           step->outputs[0]->shape[2] >= LEAST_WHOLE_ROWS && !params->causal &&
           (!step->inputs[ATTENTION_MASK] || masks_columns(step));
}

static void bind_whole(struct step *step) {
    const struct attention_params *params = step->params;
    struct attention_state *state = step->state;
    state->whole = (struct attention_rows){
        .rows = state->block_rows,
        .keys = state->scoring.shape.columns,
        .depth = state->scoring.shape.depth,
        .columns = state->blending.shape.columns,
        .value_term = params->value_zero - PACKED_ZERO,
        .query_stride = state->scoring.input_strides.pixel,
        .output_stride = state->blending.output_strides.pixel,
        .float_output = state->blending.float_output,
    };
    /* It follows the packed matrices, and so is their slack. */
    int64_t bytes = step->machine->kernels.head->scratch_bytes(&state->whole);
    state->kernel = qrt_reserve_scratch(step, max_i64(bytes, HEAD_SLACK));
    step->variant = step->machine->kernels.head->name;
}

static void bind_bytes(struct step *step) {
    struct attention_state *state = step->state;
    const struct tensor *query = step->inputs[ATTENTION_QUERY], *output = step->outputs[0];
    int64_t keys = step->inputs[ATTENTION_KEY]->shape[2], rows = state->block_rows;
    state->masks_columns = masks_columns(step);
    bool several = output->shape[2] > 1;
    state->scoring = qrt_describe_product((struct gemm_shape){keys, 1, query->shape[3]}, rows,
                                          several ? query->strides[2] : 0,
                                          state->padded_keys * (int64_t)sizeof(float), QRT_F32);
    state->blending = qrt_describe_product(
        (struct gemm_shape){output->shape[3], 1, keys}, rows, state->padded_keys,
        several ? output->strides[2] * qrt_type_bytes(output->type) : 0, output->type);
    state->keys = qrt_reserve_scratch(step, gemm_packed_bytes(state->scoring.shape));
    state->values = qrt_reserve_scratch(step, gemm_packed_bytes(state->blending.shape));
    state->constants = qrt_reserve_scratch(step, state->padded_keys / CHANNEL_BLOCK *
                                                     (int64_t)sizeof(struct channel_block));
    if (suits_head_kernel(step)) {
        bind_whole(step);
        return;
    }
    reserve_scores(step);
    state->weights = qrt_reserve_scratch(step, rows * state->padded_keys);
    state->sums = qrt_reserve_scratch(step, rows * (int64_t)sizeof(int32_t));
    state->inverses = qrt_reserve_scratch(step, rows * (int64_t)sizeof(float));
    state->value_zeros = qrt_reserve_scratch(step, round_up(output->shape[3], CHANNEL_BLOCK) *
                                                       (int64_t)sizeof(int32_t));
    state->kernel = qrt_reserve_scratch(step, max_i64(qrt_product_scratch(step, &state->scoring),
                                                      qrt_product_scratch(step, &state->blending)));
    step->variant = step->machine->kernels.gemm->name;
}

static bool bind(struct step *step, qrt_error *error) {
    const struct attention_params *params = step->params;
    const struct gemm_kernels *kernels = step->machine->kernels.gemm;
    struct attention_state *state = step->state;
    qrt_type type = step->inputs[ATTENTION_QUERY]->type == QRT_U8 ? QRT_U8 : QRT_F32;
    *state = (struct attention_state){0};
    if (!qrt_attention_check_operands(step, type, error) ||
        (params->causal && !qrt_step_dim(step, params->past, &state->past, error)))
        return false;

    const int64_t *output = step->outputs[0]->shape, *key = step->inputs[ATTENTION_KEY]->shape;
    int64_t tile_rows = type == QRT_U8 ? kernels->tile_rows : FLOAT_GEMM_ROWS;
    bool whole = suits_head_kernel(step);
    state->block_rows =
        min_i64(whole ? WHOLE_BLOCK_ROWS : round_up(BLOCK_ROWS, tile_rows), output[2]);
    state->blocks = divide_up(output[2], state->block_rows);
    state->padded_keys = round_up(key[2], SCORE_BLOCK);
    step->scratch_bytes = 0;
    (type == QRT_U8 ? bind_bytes : bind_floats)(step);

    int64_t heads = output[0] * output[1];
    int64_t rate = type == QRT_U8 ? kernels->macs_per_cycle[0] / 2 + 1 : FLOAT_MACS_PER_CYCLE;
    rate = whole ? WHOLE_MACS_PER_CYCLE : rate;
    step->macs = qrt_count_macs(heads * output[2], key[2] * (key[3] + output[3]));
    step->task_count = qrt_step_task_count(step, heads * state->blocks, step->macs / rate);
    return true;
}

/* Running */

struct head {
    const struct step *step;
    const struct attention_state *state;
    uint8_t *scratch;
    int64_t index; /* Within its sample. */
    struct matrix query, keys, values, mask, output;
};

static void *part(const struct head *head, int64_t offset) {
    return head->scratch + offset;
}

static void hide_keys(const struct head *head, int64_t row, int64_t first) {
    float *scores = (float *)part(head, head->state->scores) + row * head->state->padded_keys;
    for (int64_t key = first; key < head->state->padded_keys; key++)
        scores[key] = -INFINITY;
}

static void pack_keys(const struct head *head, struct matrix keys) {
    const struct step *step = head->step;
    const struct attention_params *params = step->params;
    const struct tensor *gains = step->inputs[ATTENTION_GAINS];
    struct column_job job = {
        .shape = head->state->scoring.shape,
        .packed = part(head, head->state->keys),
        .zero_point = params->query_zero,
        .scale = ((const float *)step->inputs[ATTENTION_SCALES]->data)[head->index],
        .constants = part(head, head->state->constants),
    };
    if (gains)
        job.gains = (const struct quad_gains *)gains->data + head->index * divide_up(keys.rows, 4);
    qrt_pack_matrix(keys, job.packed);
    step->machine->kernels.attention->settle_columns(&job);
    for (int64_t key = 0; head->state->masks_columns && key < keys.columns; key += CHANNEL_BLOCK)
        memcpy(job.constants[key / CHANNEL_BLOCK].offset, (const float *)head->mask.data + key,
               sizeof job.constants->offset);
    for (int64_t key = keys.columns; key < head->state->padded_keys; key++)
        job.constants[key / CHANNEL_BLOCK].offset[key % CHANNEL_BLOCK] = -INFINITY;
}

/* `index` counts through the batch. */
static void begin_head(struct head *head, int64_t index) {
    const struct step *step = head->step;
    const struct tensor *const *inputs = step->inputs;
    int64_t heads = step->outputs[0]->shape[1];
    int64_t group = index / (heads / inputs[ATTENTION_KEY]->shape[1]);
    head->index = index % heads;
    head->query = qrt_matrix_at(inputs[ATTENTION_QUERY], index);
    head->output = qrt_matrix_at(step->outputs[0], index);
    if (inputs[ATTENTION_MASK])
        head->mask = qrt_matrix_at(inputs[ATTENTION_MASK], index);
    head->keys = qrt_matrix_at(inputs[ATTENTION_KEY], group);
    head->values = qrt_matrix_at(inputs[ATTENTION_VALUE], group);
    struct matrix keys = matrix_transposed(head->keys);
    if (inputs[ATTENTION_QUERY]->type == QRT_F32) {
        qrt_pack_floats(step, keys, part(head, head->state->keys));
        qrt_pack_floats(step, head->values, part(head, head->state->values));
    } else {
        pack_keys(head, keys);
        qrt_pack_matrix(head->values, part(head, head->state->values));
    }
}

static struct score_block mask_scores(const struct head *head, struct range rows, float scale) {
    const struct attention_params *params = head->step->params;
    struct score_block block = {
        .rows = rows.end - rows.begin,
        .keys = head->step->inputs[ATTENTION_KEY]->shape[2],
        .scores = part(head, head->state->scores),
        .scale = scale,
        .largest = part(head, head->state->largest),
    };
    if (head->step->inputs[ATTENTION_MASK] && !head->state->masks_columns) {
        block.mask = (const float *)matrix_rows(head->mask, rows).data;
        block.mask_stride = head->mask.row_stride / (int64_t)sizeof(float);
    }
    for (int64_t y = 0; params->causal && y < block.rows; y++)
        hide_keys(head, y, rows.begin + y + head->state->past + 1);
    head->step->machine->kernels.attention->mask(&block);
    return block;
}

static void attend_floats(const struct head *head, struct range rows) {
    const struct step *step = head->step;
    const struct attention_state *state = head->state;
    const struct attention_params *params = step->params;
    struct matrix scores = {part(head, state->scores), rows.end - rows.begin,
                            step->inputs[ATTENTION_KEY]->shape[2],
                            state->padded_keys * (int64_t)sizeof(float), sizeof(float)};
    qrt_multiply_floats(step, matrix_rows(head->query, rows), part(head, state->keys), scores,
                        part(head, state->rows));
    struct score_block block = mask_scores(head, rows, params->scale);
    for (int64_t y = 0; y < block.rows; y++) {
        float *row = block.scores + y * state->padded_keys;
        if (block.largest[y] == -INFINITY && !isnan(*row))
            memset(row, 0, (size_t)block.keys * sizeof *row);
        else
            step->machine->kernels.unary->softmax(row, row, block.keys);
    }
    qrt_multiply_floats(step, scores, part(head, state->values), matrix_rows(head->output, rows),
                        part(head, state->rows));
}

/* The next head lies beside this one, one or two cache lines in each row, which no hardware
 * prefetcher follows. The layers since have pushed much of it out of L2. */
static void prefetch_next_head(struct matrix head, struct range rows) {
    for (int64_t y = rows.begin; y < min_i64(rows.end, head.rows); y++)
        for (int64_t x = 0; x < head.columns; x += CACHE_LINE)
            __builtin_prefetch(head.data + y * head.row_stride + head.columns + x, 0, 2);
}

static const struct channel_block *value_constants(const struct head *head) {
    return (const struct channel_block *)head->step->inputs[ATTENTION_CONSTANTS]->data +
           head->index * divide_up(head->values.columns, CHANNEL_BLOCK);
}

static void attend_whole(const struct head *head, struct range rows) {
    const struct attention_state *state = head->state;
    struct attention_rows job = state->whole;
    job.rows = rows.end - rows.begin;
    job.queries = matrix_rows(head->query, rows).data;
    job.packed_keys = part(head, state->keys);
    job.packed_values = part(head, state->values);
    job.key_constants = part(head, state->constants);
    job.value_constants = value_constants(head);
    job.output = matrix_rows(head->output, rows).data;
    head->step->machine->kernels.head->run(&job, part(head, state->kernel));
}

static void attend_bytes(const struct head *head, struct range rows) {
    const struct kernels *kernels = &head->step->machine->kernels;
    const struct attention_state *state = head->state;
    struct gemm gemm = state->scoring;
    gemm.input = matrix_rows(head->query, rows).data;
    gemm.weights = part(head, state->keys);
    gemm.constants = part(head, state->constants);
    gemm.output = part(head, state->scores);
    struct gemm_block block = {.rows = rows.end - rows.begin, .columns = gemm.shape.columns};
    prefetch_next_head(head->keys, rows);
    kernels->gemm->run(&gemm, &block, part(head, state->kernel));
    prefetch_next_head(head->values, rows);

    struct score_block scores = mask_scores(head, rows, 1);
    scores.weights = part(head, state->weights);
    block.row_terms = scores.sums = part(head, state->sums);
    block.row_scales = scores.inverses = part(head, state->inverses);
    prefetch_next_head(head->query, rows);
    kernels->attention->weigh(&scores);
    prefetch_next_head(head->output, rows);

    gemm = state->blending;
    gemm.input = scores.weights;
    gemm.weights = part(head, state->values);
    gemm.constants = value_constants(head);
    gemm.column_terms = part(head, state->value_zeros);
    gemm.output = matrix_rows(head->output, rows).data;
    block.columns = gemm.shape.columns;
    kernels->gemm->run(&gemm, &block, part(head, state->kernel));
}

static void run(const struct step *step, int64_t task, void *scratch) {
    const struct attention_params *params = step->params;
    const struct attention_state *state = step->state;
    const int64_t *shape = step->outputs[0]->shape;
    bool floats = step->inputs[ATTENTION_QUERY]->type == QRT_F32;
    struct head head = {.step = step, .state = state, .scratch = scratch};
    bool whole = state->whole.rows > 0;
    for (int64_t y = 0; !whole && y < state->block_rows; y++)
        hide_keys(&head, y, step->inputs[ATTENTION_KEY]->shape[2]);
    int32_t *zeros = part(&head, state->value_zeros);
    for (int64_t column = 0; !floats && !whole && column < round_up(shape[3], CHANNEL_BLOCK);
         column++)
        zeros[column] = params->value_zero - PACKED_ZERO;

    struct range units = range_part(shape[0] * shape[1] * state->blocks, step->task_count, task);
    for (int64_t unit = units.begin; unit < units.end; unit++) {
        int64_t first = unit % state->blocks * state->block_rows;
        if (first == 0 || unit == units.begin)
            begin_head(&head, unit / state->blocks);
        struct range rows = {first, min_i64(first + state->block_rows, shape[2])};
        (floats ? attend_floats : whole ? attend_whole : attend_bytes)(&head, rows);
    }
}

const struct step_kind qrt_step_attention = {
    .name = "attention",
    .params_bytes = sizeof(struct attention_params),
    .state_bytes = sizeof(struct attention_state),
    .required_inputs = ATTENTION_MASK,
    .max_inputs = ATTENTION_OPERAND_COUNT,
    .output_count = 1,
    .bind = bind,
    .check_constants = qrt_attention_check_gains,
    .run = run,
};

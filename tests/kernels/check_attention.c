/* STEP_ATTENTION, against plain loops around the portable kernels of its softmax. */
#include "kernels/attention/attention.h"
#include "kernels/unary/unary.h"
#include "runtime/steps/transformer.h"
#include "tests/kernels/elementwise_case.h"

#include <float.h>

enum { MAX_KEYS = 160 };

struct attention {
    struct step step;
    struct attention_params params;
    int64_t batch, heads, groups, rows, keys, depth, columns;
    int64_t past;
};

static float at(const struct attention *a, enum attention_operand operand, int64_t sample,
                int64_t head, int64_t row, int64_t column) {
    const struct tensor *tensor = a->step.inputs[operand];
    const void *element = pixel_at(tensor, sample, head * tensor->shape[1] / a->heads, row, column);
    return tensor->type == QRT_F32 ? *(const float *)element : *(const uint8_t *)element;
}

static struct tensor *draw_heads(struct trial *trial, qrt_type type, int64_t batch, int64_t heads,
                                 int64_t rows, int64_t columns) {
    struct tensor *tensor =
        trial_tensor(trial, type, STRIDED | SLACK, SHAPE(batch, heads, rows, columns));
    for (int64_t i = 0; type == QRT_F32 && i < qrt_tensor_elements(tensor); i++)
        *(float *)element_at(tensor, i) = (float)random_between(&trial->random, -999, 999) / 700;
    return tensor;
}

/* Some rows are hidden altogether. */
static void draw_mask(struct trial *trial, struct attention *a) {
    static const float hidden[] = {-INFINITY, -FLT_MAX, -1e9F, -10000};
    struct random *random = &trial->random;
    struct tensor *mask = draw_heads(trial, QRT_F32, a->batch, a->heads, a->rows, a->keys);
    float value = hidden[random_between(random, 0, COUNT_OF(hidden) - 1)];
    for (int64_t i = 0; i < qrt_tensor_elements(mask); i++)
        if (i / a->keys % 7 == 3 || random_one_in(random, 3))
            *(float *)element_at(mask, i) = value;
    for (int axis = 0; axis < 3; axis++)
        if (random_one_in(random, 3))
            mask->strides[axis] = 0;
    a->step.inputs[ATTENTION_MASK] = mask;
}

static void draw_grids(struct trial *trial, struct attention *a) {
    struct random *random = &trial->random;
    int64_t panels = a->heads * divide_up(a->columns, CHANNEL_BLOCK);
    struct tensor *scales = trial_tensor(trial, QRT_F32, CONSTANT, SHAPE(a->heads));
    struct tensor *constants = trial_tensor(trial, QRT_I32, CONSTANT, SHAPE(64 * panels));
    struct tensor *gains =
        trial_tensor(trial, QRT_I32, CONSTANT, SHAPE(2 * a->heads * divide_up(a->depth, 4)));
    for (int64_t head = 0; head < a->heads; head++)
        ((float *)scales->data)[head] = (float)random_between(random, 1, 100) * 2e-6F;
    for (int64_t i = 0; i < panels * CHANNEL_BLOCK; i++) {
        struct channel_block *block = (struct channel_block *)constants->data + i / CHANNEL_BLOCK;
        block->initial[i % CHANNEL_BLOCK] = 0;
        block->scale[i % CHANNEL_BLOCK] = (float)random_between(random, 50, 150) / 100;
        block->offset[i % CHANNEL_BLOCK] = (float)a->params.value_zero;
    }
    for (int64_t i = 0; i < gains->shape[0]; i++)
        ((int32_t *)gains->data)[i] =
            (int32_t)random_between(random, 0, UNIT_GAIN) << 16 |
            (i % 3 ? (int32_t)random_between(random, 0, UNIT_GAIN) : UNIT_GAIN);
    a->step.inputs[ATTENTION_SCALES] = scales;
    a->step.inputs[ATTENTION_CONSTANTS] = constants;
    a->step.inputs[ATTENTION_GAINS] = random_one_in(random, 3) ? NULL : gains;
}

static void draw_attention(struct trial *trial, qrt_type type, struct attention *a) {
    struct random *random = &trial->random;
    a->batch = random_between(random, 1, 2);
    a->groups = random_between(random, 1, 2);
    a->heads = a->groups * (1 + random_one_in(random, 3));
    a->rows = random_between(random, 1, trial->index % 4 == 0 ? 140 : trial->index % 3 ? 20 : 8);
    a->keys = random_between(random, 1, trial->index % 4 == 1 ? MAX_KEYS : 34);
    a->depth =
        trial->index % 4 == 2 ? 64 : random_between(random, 1, trial->index % 4 == 3 ? 140 : 20);
    a->columns = trial->index % 4 == 2 ? 64 : random_between(random, 1, 36);
    a->past = random_between(random, 0, 5);
    a->params = (struct attention_params){.scale = trial->index % 3 ? 0.3F : 1};
    a->params.causal = random_one_in(random, 4);
    a->params.query_zero = (int32_t)random_between(random, 0, UINT8_MAX);
    a->params.value_zero = (int32_t)random_between(random, 0, UINT8_MAX);
    a->step = (struct step){.params = &a->params, .dims = &a->past, .dim_count = 1};
    const struct tensor **inputs = a->step.inputs;
    inputs[ATTENTION_QUERY] = draw_heads(trial, type, a->batch, a->heads, a->rows, a->depth);
    inputs[ATTENTION_KEY] = draw_heads(trial, type, a->batch, a->groups, a->keys, a->depth);
    inputs[ATTENTION_VALUE] = draw_heads(trial, type, a->batch, a->groups, a->keys, a->columns);
    a->step.outputs[0] = trial_tensor(trial, type == QRT_U8 ? draw_u8_or_f32(trial) : QRT_F32,
                                      STRIDED, SHAPE(a->batch, a->heads, a->rows, a->columns));
    if (random_one_in(random, 2))
        draw_mask(trial, a);
    if (type == QRT_U8)
        draw_grids(trial, a);
}

static int32_t packed_key(const struct attention *a, int64_t head, int64_t k, float stored) {
    const struct tensor *gains = a->step.inputs[ATTENTION_GAINS];
    if (!gains)
        return (int32_t)stored - PACKED_ZERO;
    struct quad_gains quad =
        ((const struct quad_gains *)gains->data)[head * divide_up(a->depth, 4) + k / 4];
    uint32_t gain = (k % 2 ? quad.odd : quad.even) >> (k % 4 < 2 ? 0 : 16) & UINT16_MAX;
    return (int32_t)floor((stored - PACKED_ZERO) * (double)gain / UNIT_GAIN + 0.5);
}

static float score_of(const struct attention *a, int64_t sample, int64_t head, int64_t row,
                      int64_t key) {
    const struct tensor *scales = a->step.inputs[ATTENTION_SCALES];
    if (key >= a->keys || (a->params.causal && key > row + a->past))
        return -INFINITY;
    float t = 0;
    int32_t sum = 0;
    for (int64_t k = 0; k < a->depth; k++) {
        float query = at(a, ATTENTION_QUERY, sample, head, row, k);
        float stored = at(a, ATTENTION_KEY, sample, head, key, k);
        t = fmaf(query, stored, t);
        if (scales)
            sum += ((int32_t)query - a->params.query_zero) * packed_key(a, head, k, stored);
    }
    const struct tensor *masks = a->step.inputs[ATTENTION_MASK];
    float mask = masks ? at(a, ATTENTION_MASK, sample, head, row, key) : 0;
    if (scales && masks && masks->strides[2] == 0)
        return fmaf((float)sum, load_value(scales, head), mask);
    return scales ? (float)sum * load_value(scales, head) + mask : fmaf(t, a->params.scale, mask);
}

/* Fills a row of `expected`. False if a weight is not the nearest byte, or nearly so. */
static bool attend(const struct attention *a, int64_t position, const struct tensor *expected) {
    int64_t row = position % a->rows, head = position / a->rows % a->heads;
    int64_t sample = position / a->rows / a->heads;
    float scores[MAX_KEYS], largest = -INFINITY, inverse = 0;
    uint8_t weights[MAX_KEYS];
    int32_t total = 0;
    for (int64_t key = 0; key < MAX_KEYS; key++)
        largest = fmaxf(largest, scores[key] = score_of(a, sample, head, row, key));
    qrt_attention_scalar.weigh(&(struct score_block){.rows = 1,
                                                     .keys = a->keys,
                                                     .scores = scores,
                                                     .largest = &largest,
                                                     .weights = weights,
                                                     .sums = &total,
                                                     .inverses = &inverse});
    for (int64_t key = 0; key < a->keys; key++) {
        double exact = largest == -INFINITY ? 0 : UINT8_MAX * exp((double)scores[key] - largest);
        total -= weights[key];
        if (fabs(weights[key] - exact) > 0.54)
            return false;
    }
    qrt_unary_scalar.softmax(scores, scores, a->keys);

    const struct tensor *constants = a->step.inputs[ATTENTION_CONSTANTS];
    bool bytes = expected->type == QRT_U8;
    for (int64_t n = 0; n < a->columns; n++) {
        float t = 0;
        int32_t sum = 0;
        for (int64_t key = 0; key < a->keys && largest > -INFINITY; key++) {
            float value = at(a, ATTENTION_VALUE, sample, head, key, n);
            t = fmaf(scores[key], value, t);
            sum += weights[key] * ((int32_t)value - a->params.value_zero);
        }
        if (constants) {
            const struct channel_block *block = (const struct channel_block *)constants->data +
                                                head * divide_up(a->columns, CHANNEL_BLOCK) +
                                                n / CHANNEL_BLOCK;
            t = fmaf((float)sum * inverse, block->scale[n % CHANNEL_BLOCK],
                     block->offset[n % CHANNEL_BLOCK]);
        }
        store_value(expected, position * a->columns + n, t,
                    (struct clamp){bytes ? 0 : -INFINITY, bytes ? UINT8_MAX : INFINITY});
    }
    return total == 0;
}

static bool check_drawn(struct trial *trial, struct attention *a) {
    struct tensor *expected = trial_copy(trial, a->step.outputs[0]);
    for (int64_t position = 0; position < a->batch * a->heads * a->rows; position++)
        if (!attend(a, position, expected))
            return qrt_fail(&trial->error, "the weights of row %d are off", (int)position);
    return step_gives(trial, STEP_ATTENTION, &a->step, expected);
}

static bool check_heads(struct trial *trial, qrt_type type) {
    struct attention a;
    draw_attention(trial, type, &a);
    return check_drawn(trial, &a);
}

bool check_attention(struct trial *trial) {
    return check_heads(trial, QRT_U8);
}

bool check_float_attention(struct trial *trial) {
    return check_heads(trial, QRT_F32);
}

/* Each operand in turn is one element short along its last axis, or absent. */
bool check_attention_refusals(struct trial *trial) {
    struct attention a;
    draw_attention(trial, QRT_U8, &a);
    for (int i = 0; i < ATTENTION_OPERAND_COUNT; i++) {
        if (!a.step.inputs[i])
            continue;
        struct tensor shorter = *a.step.inputs[i];
        shorter.shape[shorter.rank - 1]--;
        struct step step = a.step;
        step.inputs[i] = &shorter;
        if (!trial_refuses(trial, STEP_ATTENTION, &step, "should be"))
            return false;
    }
    a.step.inputs[ATTENTION_SCALES] = NULL;
    return trial_refuses(trial, STEP_ATTENTION, &a.step, "needs its scales");
}

/* What the kernel for a whole head takes: no causal limit, and a mask that all rows share. */
bool check_head(struct trial *trial) {
    struct attention a;
    draw_attention(trial, QRT_U8, &a);
    a.params.causal = false;
    if (a.step.inputs[ATTENTION_MASK])
        ((struct tensor *)a.step.inputs[ATTENTION_MASK])->strides[2] = 0;
    return check_drawn(trial, &a);
}

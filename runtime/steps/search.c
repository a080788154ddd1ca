/* STEP_TOP, STEP_FIND and STEP_SUPPRESS: the steps whose results are positions. */
#include "runtime/steps/elements.h"

#include <inttypes.h>
#include <string.h>

/* A heap whose root is its lowest entry. Of two equal keys, the higher position is the lower. */

struct entry {
    int64_t key, position;
};

struct heap {
    struct entry *entries;
    int64_t count;
};

static bool is_below(struct entry a, struct entry b) {
    return (a.key < b.key) | ((a.key == b.key) & (a.position > b.position)); /* No branches. */
}

static void sift_down(struct heap heap, int64_t at, struct entry entry) {
    for (int64_t child; (child = 2 * at + 1) < heap.count; at = child) {
        child += child + 1 < heap.count && is_below(heap.entries[child + 1], heap.entries[child]);
        if (!is_below(heap.entries[child], entry))
            break;
        heap.entries[at] = heap.entries[child];
    }
    heap.entries[at] = entry;
}

static void make_heap(struct heap heap) {
    for (int64_t at = heap.count / 2 - 1; at >= 0; at--)
        sift_down(heap, at, heap.entries[at]);
}

static struct entry pop(struct heap *heap) {
    struct entry root = heap->entries[0];
    heap->count--;
    sift_down(*heap, 0, heap->entries[heap->count]);
    return root;
}

/* An integer in the order of the elements. A NaN is above all, and the two zeros are equal. */
static int64_t key_of(const struct tensor *tensor, int64_t offset) {
    if (tensor->type != QRT_F32)
        return qrt_load_integer(tensor->type, tensor->data, offset);
    int32_t bits = ((const int32_t *)tensor->data)[offset], size = bits & INT32_MAX;
    return size > 0x7F800000 ? INT32_MAX : bits < 0 ? -size : size;
}

/* Top. */

static bool bind_top(struct step *step, qrt_error *error) {
    const struct tensor *input = step->inputs[0], *output = step->outputs[0];
    if (!qrt_expect_tensor(input, "input", input->type, 3, error) ||
        !qrt_expect_shape(output, "output", QRT_I64,
                          (qrt_shape){3, {input->shape[0], -1, input->shape[2]}}, error))
        return false;
    if (output->shape[1] > input->shape[1])
        return qrt_fail(error, "it cannot pick %" PRId64 " of %" PRId64 " elements",
                        output->shape[1], input->shape[1]);
    step->scratch_bytes = output->shape[1] * (int64_t)sizeof(struct entry);
    step->task_count = qrt_step_task_count(step, input->shape[0] * input->shape[2],
                                           6 * qrt_tensor_elements(input));
    return true;
}

/* The elements that one list of results is picked from. */
struct row {
    const struct tensor *input;
    int64_t start;
    struct top_params order;
};

/* Its key and position are signed so that the wanted entries are the highest. */
static struct entry entry_at(const struct row *row, int64_t i) {
    int64_t key = key_of(row->input, row->start + i * row->input->strides[1]);
    return (struct entry){row->order.smallest ? ~key : key, row->order.last_first ? -i : i};
}

static void offer(struct heap heap, struct entry entry) {
    if (is_below(heap.entries[0], entry))
        sift_down(heap, 0, entry);
}

/* Dense floats are sieved in groups, with the vectors that every CPU has. Only those that do not
 * plainly lose to a bar reach the heap, which settles ties and NaNs. */

enum { GROUP = 32, PREFETCHED = 1024 }; /* In floats. */

typedef float four_floats __attribute__((vector_size(16)));
typedef uint32_t four_masks __attribute__((vector_size(16)));

/* Negated if the smallest are wanted. */
static four_floats load_four(const struct row *row, int64_t at) {
    four_masks bits;
    memcpy(&bits, (const float *)row->input->data + row->start + at, sizeof bits);
    return (four_floats)(bits ^ (row->order.smallest ? 1U << 31 : 0));
}

static void offer_group(const struct row *row, int64_t at, float bar, struct heap heap) {
    const float *group = (const float *)row->input->data + row->start + at;
    for (size_t line = 0; line < sizeof(float[GROUP]); line += 64)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside the tensor.
        __builtin_prefetch((const void *)((uintptr_t)group + sizeof(float[PREFETCHED]) + line));
    four_masks losers = {0};
    UNROLL
    for (int i = 0; i < GROUP; i += 4)
        losers |= (four_masks)(load_four(row, at + i) < bar) & (four_masks){1, 2, 4, 8} << i;
    for (uint32_t left = ~(losers[0] | losers[1] | losers[2] | losers[3]); left; left &= left - 1)
        offer(heap, entry_at(row, at + __builtin_ctz(left)));
}

/* Offers the whole groups from `at` on, and returns where they end. */
static int64_t offer_groups(const struct row *row, int64_t at, struct heap heap) {
    const float *numbers = (const float *)row->input->data + row->start;
    for (; at + GROUP <= row->input->shape[1]; at += GROUP) {
        float lowest = numbers[imaxabs(heap.entries[0].position)];
        offer_group(row, at, row->order.smallest ? -lowest : lowest, heap);
    }
    return at;
}

static four_floats higher(four_floats a, four_floats b) {
    four_masks first = (four_masks)(a > b);
    return (four_floats)(((four_masks)a & first) | ((four_masks)b & ~first));
}

/* For a heap of one, as in ArgMax, the bar is the best number. The last group overlaps the one
 * before, since a second offer changes nothing. */
static int64_t offer_best(const struct row *row, struct heap heap) {
    int64_t length = row->input->shape[1];
    four_floats even = load_four(row, length - 8), odd = load_four(row, length - 4);
    for (int64_t at = 0; at + 8 < length; at += 8) {
        even = higher(even, load_four(row, at));
        odd = higher(odd, load_four(row, at + 4));
    }
    even = higher(even, odd);
    float bar = even[0];
    for (int i = 1; i < 4; i++)
        bar = bar > even[i] ? bar : even[i];
    for (int64_t at = 0; at < length; at += GROUP)
        offer_group(row, min_i64(at, length - GROUP), bar, heap);
    return length;
}

static void pick_top(const struct step *step, int64_t outer, int64_t inner, struct heap heap) {
    const struct tensor *input = step->inputs[0], *output = step->outputs[0];
    struct row row = {input, outer * input->strides[0] + inner * input->strides[2],
                      *(const struct top_params *)step->params};
    int64_t at = 0;
    for (; at < heap.count; at++)
        heap.entries[at] = entry_at(&row, at);
    make_heap(heap);
    if (input->type == QRT_F32 && input->strides[1] == 1 && input->shape[1] >= GROUP)
        at = heap.count == 1 ? offer_best(&row, heap) : offer_groups(&row, at, heap);
    for (; at < input->shape[1]; at++)
        offer(heap, entry_at(&row, at));
    int64_t *results =
        (int64_t *)output->data + outer * output->strides[0] + inner * output->strides[2];
    for (int64_t i = heap.count - 1; i >= 0; i--)
        results[i * output->strides[1]] = imaxabs(pop(&heap).position);
}

static void run_top(const struct step *step, int64_t task, void *scratch) {
    const int64_t *shape = step->outputs[0]->shape;
    struct range rows = range_part(shape[0] * shape[2], step->task_count, task);
    for (int64_t row = rows.begin; row < rows.end; row++)
        pick_top(step, row / shape[2], row % shape[2], (struct heap){scratch, shape[1]});
}

const struct step_kind qrt_step_top = {
    .name = "top",
    .params_bytes = sizeof(struct top_params),
    .required_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_top,
    .run = run_top,
};

/* Find. */

static bool bind_find(struct step *step, qrt_error *error) {
    step->task_count = 1;
    return qrt_expect_tensor(step->inputs[0], "input", QRT_BOOL, 1, error) &&
           qrt_expect_vector(step->outputs[0], "positions", QRT_I64, step->inputs[0]->shape[0] + 1,
                             error);
}

static void run_find(const struct step *step, int64_t task, void *scratch) {
    (void)task, (void)scratch;
    const struct tensor *input = step->inputs[0];
    int64_t *output = step->outputs[0]->data, count = 0;
    for (int64_t i = 0; i < input->shape[0]; i++) {
        output[1 + count] = i;
        count += ((const uint8_t *)input->data)[i * input->strides[0]] != 0;
    }
    for (output[0] = count; count < input->shape[0]; count++)
        output[1 + count] = 0;
}

const struct step_kind qrt_step_find = {
    .name = "find",
    .required_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_find,
    .run = run_find,
};

/* Suppress. */

struct box {
    float low[2], high[2];
};

static struct box box_at(const struct tensor *boxes, int64_t batch, int64_t index) {
    const float *corners =
        (const float *)boxes->data + batch * boxes->strides[0] + index * boxes->strides[1];
    struct box box;
    for (int64_t axis = 0; axis < 2; axis++) {
        float a = corners[axis * boxes->strides[2]], b = corners[(2 + axis) * boxes->strides[2]];
        box.low[axis] = a < b ? a : b;
        box.high[axis] = a < b ? b : a;
    }
    return box;
}

static float area_of(struct box box) {
    return (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
}

static bool overlap_exceeds(struct box a, struct box b, float limit) {
    struct box both;
    for (int axis = 0; axis < 2; axis++) {
        both.low[axis] = a.low[axis] > b.low[axis] ? a.low[axis] : b.low[axis];
        both.high[axis] = a.high[axis] < b.high[axis] ? a.high[axis] : b.high[axis];
        if (both.high[axis] <= both.low[axis])
            return false;
    }
    return area_of(both) / (area_of(a) + area_of(b) - area_of(both)) > limit;
}

static bool bind_suppress(struct step *step, qrt_error *error) {
    const struct tensor *scores = step->inputs[SUPPRESS_SCORES];
    const int64_t *shape = scores->shape;
    if (!qrt_expect_tensor(scores, "scores", QRT_F32, 3, error) ||
        !qrt_expect_shape(step->inputs[SUPPRESS_BOXES], "boxes", QRT_F32,
                          (qrt_shape){3, {shape[0], shape[2], 4}}, error) ||
        !qrt_expect_tensor(step->inputs[SUPPRESS_OVERLAP], "overlap limit", QRT_F32, 0, error) ||
        !qrt_expect_tensor(step->inputs[SUPPRESS_FLOOR], "score limit", QRT_F32, 0, error) ||
        !qrt_expect_shape(step->outputs[0], "output", QRT_I64,
                          (qrt_shape){3, {shape[0], shape[1], -1}}, error))
        return false;
    step->scratch_bytes = shape[2] * (int64_t)sizeof(struct entry) +
                          step->outputs[0]->shape[2] * (int64_t)sizeof(struct box);
    step->task_count =
        qrt_step_task_count(step, shape[0] * shape[1], 10 * qrt_tensor_elements(scores));
    return true;
}

/* Keys and positions are inverted, so that the best box is the root. */
static struct heap gather_candidates(const struct step *step, int64_t start, void *scratch) {
    const struct tensor *scores = step->inputs[SUPPRESS_SCORES];
    float floor = *(const float *)step->inputs[SUPPRESS_FLOOR]->data;
    struct heap heap = {scratch, 0};
    for (int64_t i = 0, offset = start; i < scores->shape[2]; i++, offset += scores->strides[2])
        if (((const float *)scores->data)[offset] > floor)
            heap.entries[heap.count++] = (struct entry){~key_of(scores, offset), -i};
    make_heap(heap);
    return heap;
}

static void suppress_class(const struct step *step, int64_t batch, int64_t class, void *scratch) {
    const struct tensor *scores = step->inputs[SUPPRESS_SCORES], *output = step->outputs[0];
    float limit = *(const float *)step->inputs[SUPPRESS_OVERLAP]->data;
    struct heap heap =
        gather_candidates(step, batch * scores->strides[0] + class * scores->strides[1], scratch);
    struct box *kept = (struct box *)(heap.entries + scores->shape[2]);
    int64_t *row =
        (int64_t *)output->data + batch * output->strides[0] + class * output->strides[1];
    int64_t count = 0;
    while (heap.count > 0 && count < output->shape[2]) {
        int64_t position = -pop(&heap).position, rival = 0;
        kept[count] = box_at(step->inputs[SUPPRESS_BOXES], batch, position);
        while (rival < count && !overlap_exceeds(kept[rival], kept[count], limit))
            rival++;
        if (rival == count)
            row[count++ * output->strides[2]] = position;
    }
    for (; count < output->shape[2]; count++)
        row[count * output->strides[2]] = -1;
}

static void run_suppress(const struct step *step, int64_t task, void *scratch) {
    const int64_t *shape = step->outputs[0]->shape;
    struct range rows = range_part(shape[0] * shape[1], step->task_count, task);
    for (int64_t row = rows.begin; row < rows.end; row++)
        suppress_class(step, row / shape[1], row % shape[1], scratch);
}

const struct step_kind qrt_step_suppress = {
    .name = "suppress",
    .required_inputs = SUPPRESS_OPERAND_COUNT,
    .max_inputs = SUPPRESS_OPERAND_COUNT,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_suppress,
    .run = run_suppress,
};

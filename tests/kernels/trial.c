/* What a check builds its case from: guarded tensors, a run of a step, and the comparison. */
#include "tests/kernels/harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* [guard page][this record ... the bytes][guard page] */
struct guarded {
    struct guarded *previous;
    char *start;
    size_t size;
};

static void fill_noise(struct random *random, void *bytes, int64_t size) {
    for (int64_t i = 0; i < size; i += 8) {
        uint64_t bits = random_bits(random);
        memcpy((char *)bytes + i, &bits, (size_t)min_i64(8, size - i));
    }
}

void *trial_allocate(struct trial *trial, int64_t bytes, int64_t alignment) {
    int64_t page = sysconf(_SC_PAGESIZE);
    int64_t used = round_up(bytes, alignment);
    int64_t body = round_up(used + (int64_t)sizeof(struct guarded), page);
    size_t size = (size_t)(body + 2 * page);
    char *start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + page, (size_t)body, PROT_READ | PROT_WRITE) != 0) {
        perror("kernel_harness: guarded memory");
        exit(EXIT_FAILURE);
    }
    struct guarded *record = (struct guarded *)(start + page);
    *record = (struct guarded){trial->memory, start, size};
    trial->memory = record;
    char *data = start + page + body - used;
    fill_noise(&trial->random, data, used);
    return data;
}

void trial_release(struct trial *trial) {
    while (trial->memory) {
        struct guarded record = *trial->memory;
        munmap(record.start, record.size);
        trial->memory = record.previous;
    }
}

/* From a tensor's first byte to its last, gaps included. */
static int64_t span_bytes(const struct tensor *tensor) {
    int64_t last = 0;
    for (int axis = 0; axis < tensor->rank; axis++)
        last += (tensor->shape[axis] - 1) * tensor->strides[axis];
    return qrt_tensor_elements(tensor) ? (last + 1) * qrt_type_bytes(tensor->type) : 0;
}

static void shuffle(struct random *random, int64_t *items, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int64_t other = random_between(random, 0, i);
        items[i] = items[other];
        items[other] = i;
    }
}

static void choose_strides(struct random *random, struct tensor *tensor, unsigned layout) {
    int64_t order[QRT_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    if ((layout & PERMUTED) && random_one_in(random, 2))
        shuffle(random, order, tensor->rank);
    bool gaps = (layout & STRIDED) && !random_one_in(random, 3);
    int64_t stride = 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        tensor->strides[order[i]] = stride;
        int64_t gap = gaps && random_one_in(random, 2) ? random_between(random, 1, 3) : 0;
        stride *= tensor->shape[order[i]] + gap;
    }
}

static void fill_values(struct random *random, const struct tensor *tensor, int64_t bytes) {
    bool extreme = random_one_in(random, 6);
    if (tensor->type == QRT_F32) {
        static const float extremes[] = {0.0F, -0.0F, 1e6F, -1e6F, 0.5F, 1e-12F};
        float *values = tensor->data;
        for (int64_t i = 0; i < bytes / 4; i++)
            values[i] = extreme ? extremes[random_bits(random) % COUNT_OF(extremes)]
                                : random_float(random, -4, 4);
    } else if (extreme && (tensor->type == QRT_U8 || tensor->type == QRT_S8)) {
        uint8_t *values = tensor->data;
        uint8_t sign = tensor->type == QRT_S8 ? 0x80 : 0;
        uint8_t lowest_share = random_one_in(random, 2) ? 128 : 0;
        for (int64_t i = 0; i < bytes; i++)
            values[i] = (values[i] < lowest_share ? 0 : UINT8_MAX) ^ sign;
    }
}

struct tensor *trial_tensor(struct trial *trial, qrt_type type, unsigned layout, int rank,
                            const int64_t *shape) {
    struct tensor *tensor = trial_allocate(trial, sizeof *tensor, 8);
    *tensor = (struct tensor){.type = type, .rank = rank, .constant = layout & CONSTANT};
    memcpy(tensor->shape, shape, (size_t)rank * sizeof *shape);
    choose_strides(&trial->random, tensor, layout);
    int64_t bytes = span_bytes(tensor);
    int64_t slack = layout & (SLACK | CONSTANT) ? READ_SLACK : 0;
    int64_t alignment = tensor->constant ? CACHE_LINE : qrt_type_bytes(type);
    tensor->data = trial_allocate(trial, bytes + slack, alignment);
    fill_values(&trial->random, tensor, bytes);
    return tensor;
}

struct tensor *trial_copy(struct trial *trial, const struct tensor *tensor) {
    struct tensor *copy = trial_allocate(trial, sizeof *copy, 8);
    *copy = *tensor;
    copy->data = trial_allocate(trial, span_bytes(tensor), qrt_type_bytes(tensor->type));
    memcpy(copy->data, tensor->data, (size_t)span_bytes(tensor));
    return copy;
}

void *element_at(const struct tensor *tensor, int64_t position) {
    int64_t offset = 0;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        offset += position % tensor->shape[axis] * tensor->strides[axis];
        position /= tensor->shape[axis];
    }
    return (char *)tensor->data + offset * qrt_type_bytes(tensor->type);
}

struct clamp trial_clamp(struct trial *trial, qrt_type type) {
    struct random *random = &trial->random;
    bool whole = random_one_in(random, 2);
    if (type == QRT_F32)
        return whole ? (struct clamp){-INFINITY, INFINITY}
                     : (struct clamp){(float)random_between(random, -1, 0), 3};
    return whole ? (struct clamp){0, UINT8_MAX}
                 : (struct clamp){(float)random_between(random, 0, 128),
                                  (float)random_between(random, 128, UINT8_MAX)};
}

bool trial_run(struct trial *trial, enum step_code code, struct step *step, bool prepare) {
    const struct step_kind *kind = qrt_step_kind(code);
    step->machine = &trial->machine;
    step->state = trial_allocate(trial, (int64_t)kind->state_bytes, CACHE_LINE);
    if (!kind->bind(step, &trial->error) ||
        (kind->check_constants && !kind->check_constants(step, &trial->error)))
        return false;

    int64_t derived_bytes = prepare && kind->offer ? kind->offer(step).bytes : 0;
    if (derived_bytes > 0) {
        void *memory = trial_allocate(trial, derived_bytes, CACHE_LINE);
        kind->prepare(step, memory);
        step->prepared = memory;
        if (!kind->bind(step, &trial->error))
            return false;
    }

    void *scratch = trial_allocate(trial, step->scratch_bytes + READ_SLACK, CACHE_LINE);
    int64_t *tasks = trial_allocate(trial, step->task_count * 8, 8);
    shuffle(&trial->random, tasks, step->task_count);
    for (int64_t i = 0; i < step->task_count; i++)
        kind->run(step, tasks[i], scratch);
    return true;
}

static double value_at(const struct tensor *tensor, int64_t byte) {
    return tensor->type == QRT_F32 ? ((const float *)tensor->data)[byte / 4]
                                   : (float)((const uint8_t *)tensor->data)[byte];
}

bool trial_compare(struct trial *trial, const struct tensor *expected, const struct tensor *found) {
    const uint8_t *left = expected->data;
    const uint8_t *right = found->data;
    if (memcmp(left, right, (size_t)span_bytes(found)) == 0)
        return true;
    int64_t byte = 0;
    while (left[byte] == right[byte])
        byte++;
    return qrt_fail(&trial->error,
                    "offset %" PRId64 " of a %s %s output with strides %s should be %.9g, but is "
                    "%.9g",
                    byte / qrt_type_bytes(found->type),
                    qrt_shape_text(found->rank, found->shape).text, qrt_type_name(found->type),
                    qrt_shape_text(found->rank, found->strides).text, value_at(expected, byte),
                    value_at(found, byte));
}

bool trial_refuses(struct trial *trial, enum step_code code, struct step *step, const char *words) {
    const char *name = qrt_step_kind(code)->name;
    if (trial_run(trial, code, step, false))
        return qrt_fail(&trial->error, "%s should be refused for '%s', but ran", name, words);
    return strstr(trial->error.message, words) ||
           qrt_with_context(&trial->error, "%s is refused, but not for '%s'", name, words);
}

/* STEP_GATHER and STEP_SCATTER. Each moves elements between a table and a list. */
#include "runtime/steps/elements.h"

#include <inttypes.h>
#include <string.h>

enum { OUTER, COUNT, INNER, DEPTH }; /* The axes of the indices; the list has the first three. */

struct indexing {
    const struct tensor *table, *indices, *list;
    int64_t run; /* How many neighbours along the inner axis share their indices. */
    int64_t element_bytes;
};

static bool bind_indexing(struct step *step, const struct tensor *table, const struct tensor *list,
                          qrt_error *error) {
    const struct tensor *indices = step->inputs[1];
    if (table->rank < 3)
        return qrt_fail(error, "the table should have rank 3 or more, but has %d", table->rank);
    int64_t outer = table->shape[0], inner = table->shape[table->rank - 1];
    if (!qrt_expect_shape(list, "list", table->type, (qrt_shape){3, {outer, -1, inner}}, error) ||
        !qrt_expect_shape(indices, "indices", indices->type == QRT_I32 ? QRT_I32 : QRT_I64,
                          (qrt_shape){4, {outer, list->shape[COUNT], inner, table->rank - 2}},
                          error))
        return false;
    *(struct indexing *)step->state = (struct indexing){
        table, indices, list, indices->strides[INNER] == 0 ? inner : 1, qrt_type_bytes(list->type)};
    return true;
}

/* Where the element that the list has at `at` lies in the table, or -1. */
static int64_t locate(const struct indexing *indexing, const int64_t at[3], qrt_error *error) {
    const struct tensor *table = indexing->table, *indices = indexing->indices;
    int64_t first = at[OUTER] * indices->strides[OUTER] + at[COUNT] * indices->strides[COUNT] +
                    at[INNER] * indices->strides[INNER];
    int64_t offset = at[OUTER] * table->strides[0] + at[INNER] * table->strides[table->rank - 1];
    for (int axis = 1; axis < table->rank - 1; axis++, first += indices->strides[DEPTH]) {
        int64_t index = qrt_load_integer(indices->type, indices->data, first);
        int64_t size = table->shape[axis];
        if (index < -size || index >= size) {
            qrt_error_set(error, QRT_FAILED,
                          "index %" PRId64 " is out of range for an axis of size %" PRId64, index,
                          size);
            return -1;
        }
        offset += (index < 0 ? index + size : index) * table->strides[axis];
    }
    return offset;
}

static bool check_indices(const struct step *step, qrt_error *error) {
    const struct indexing *indexing = step->state;
    const int64_t *shape = indexing->list->shape;
    int64_t outer = indexing->indices->strides[OUTER] ? shape[OUTER] : min_i64(shape[OUTER], 1);
    int64_t at[3];
    for (at[OUTER] = 0; at[OUTER] < outer; at[OUTER]++)
        for (at[COUNT] = 0; at[COUNT] < shape[COUNT]; at[COUNT]++)
            for (at[INNER] = 0; at[INNER] < shape[INNER]; at[INNER] += indexing->run)
                if (locate(indexing, at, error) < 0)
                    return false;
    return true;
}

static void copy_run(struct strip to, struct strip from, int64_t bytes) {
    if (to.step == bytes && from.step == bytes)
        memmove(to.data, from.data, (size_t)(to.count * bytes));
    else
        for (int64_t i = 0; i < to.count; i++)
            memmove(to.data + i * to.step, from.data + i * from.step, (size_t)bytes);
}

static void combine_run(struct strip to, struct strip from, enum compute_function function) {
    union lanes lanes[COMPUTE_MAX_OPERANDS];
    for (int64_t left = to.count; left > 0; left -= to.count) {
        to.count = from.count = min_i64(left, COMPUTE_LANES);
        qrt_strip_load(to, to.type == QRT_F32, &lanes[0]);
        qrt_strip_load(from, to.type == QRT_F32, &lanes[1]);
        qrt_strip_combine(to, function, lanes);
        qrt_strip_store(to, to.type == QRT_F32, lanes);
        to.data += to.count * to.step;
        from.data += from.count * from.step;
    }
}

/* `scatter` is NULL for a gather. Indices are checked again, in case they changed meanwhile. */
static void move_rows(const struct indexing *indexing, struct range rows,
                      const struct scatter_params *scatter) {
    const struct tensor *table = indexing->table, *list = indexing->list;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        int64_t at[3] = {row / list->shape[COUNT], row % list->shape[COUNT], 0};
        int64_t start = at[OUTER] * list->strides[OUTER] + at[COUNT] * list->strides[COUNT];
        for (; at[INNER] < list->shape[INNER]; at[INNER] += indexing->run) {
            int64_t offset = locate(indexing, at, NULL);
            if (offset < 0)
                continue;
            struct strip entry = strip_of(table, offset, table->rank - 1, indexing->run);
            struct strip item =
                strip_of(list, start + at[INNER] * list->strides[INNER], INNER, indexing->run);
            if (!scatter)
                copy_run(item, entry, indexing->element_bytes);
            else if (scatter->function == COMPUTE_CAST)
                copy_run(entry, item, indexing->element_bytes);
            else
                combine_run(entry, item, scatter->function);
        }
    }
}

static int64_t row_count(const struct tensor *list) {
    return list->shape[OUTER] * list->shape[COUNT];
}

static bool bind_gather(struct step *step, qrt_error *error) {
    const struct tensor *list = step->outputs[0];
    if (!bind_indexing(step, step->inputs[0], list, error))
        return false;
    int64_t elements = qrt_tensor_elements(list);
    int64_t runs = elements / ((const struct indexing *)step->state)->run;
    step->task_count = qrt_step_task_count(step, row_count(list), 30 * runs + elements / 2);
    return true;
}

static void run_gather(const struct step *step, int64_t task, void *scratch) {
    (void)scratch;
    move_rows(step->state, range_part(row_count(step->outputs[0]), step->task_count, task), NULL);
}

const struct step_kind qrt_step_gather = {
    .name = "gather",
    .state_bytes = sizeof(struct indexing),
    .required_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_gather,
    .check_data = check_indices,
    .run = run_gather,
};

/* One task, since updates of one element must come in order. */
static bool bind_scatter(struct step *step, qrt_error *error) {
    uint32_t function = ((const struct scatter_params *)step->params)->function;
    step->task_count = 1;
    return (function == COMPUTE_CAST || qrt_expect_fold(function, error)) &&
           bind_indexing(step, step->outputs[0], step->inputs[0], error);
}

static void run_scatter(const struct step *step, int64_t task, void *scratch) {
    (void)task, (void)scratch;
    move_rows(step->state, (struct range){0, row_count(step->inputs[0])}, step->params);
}

const struct step_kind qrt_step_scatter = {
    .name = "scatter",
    .params_bytes = sizeof(struct scatter_params),
    .state_bytes = sizeof(struct indexing),
    .required_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_scatter,
    .check_data = check_indices,
    .run = run_scatter,
};

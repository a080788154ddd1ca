/* The checks and the division of work that steps share. */
#include "runtime/steps/step.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_WINDOW = 1 << 15, /* Keeps products of sizes, strides and dilations far from overflow. */
    JOIN_CYCLES = 500,    /* What each worker that joins a step adds to it. */
    TASKS_PER_THREAD = 4, /* So that a thread that is held up does not hold up the step, */
    SPARE_TASK_CYCLES = 6000, /* where tasks stay at least this long. */
};

bool qrt_expect_tensor(const struct tensor *tensor, const char *role, qrt_type type, int rank,
                       qrt_error *error) {
    if (tensor->type != type)
        return qrt_fail(error, "the %s should be %s, but is %s", role, qrt_type_name(type),
                        qrt_type_name(tensor->type));
    if (rank >= 0 && tensor->rank != rank)
        return qrt_fail(error, "the %s should have rank %d, but has %d", role, rank, tensor->rank);
    return true;
}

bool qrt_expect_image(const struct tensor *tensor, const char *role, qrt_type type,
                      qrt_error *error) {
    if (!qrt_expect_tensor(tensor, role, type, 4, error))
        return false;
    if (qrt_tensor_elements(tensor) == 0)
        return qrt_fail(error, "the %s is empty", role);
    if (tensor->shape[3] > 1 && tensor->strides[3] != 1)
        return qrt_fail(error, "the %s should have a channel stride of 1, but has %" PRId64, role,
                        tensor->strides[3]);
    return true;
}

bool qrt_expect_vector(const struct tensor *tensor, const char *role, qrt_type type, int64_t length,
                       qrt_error *error) {
    if (!qrt_expect_tensor(tensor, role, type, 1, error))
        return false;
    if (tensor->shape[0] != length || !qrt_tensor_is_dense(tensor))
        return qrt_fail(error,
                        "the %s should be %" PRId64 " dense elements, but are %" PRId64
                        " with stride %" PRId64,
                        role, length, tensor->shape[0], tensor->strides[0]);
    return true;
}

bool qrt_expect_same_shape(const struct tensor *tensor, const char *role, const struct tensor *like,
                           qrt_error *error) {
    if (tensor->rank != like->rank ||
        memcmp(tensor->shape, like->shape, (size_t)like->rank * sizeof *like->shape) != 0)
        return qrt_fail(error, "the %s should be %s, but is %s", role,
                        qrt_shape_text(like->rank, like->shape).text,
                        qrt_shape_text(tensor->rank, tensor->shape).text);
    return true;
}

static bool is_byte(float value) {
    return value >= 0 && value <= UINT8_MAX && value == (float)(int)value;
}

bool qrt_expect_grid(struct grid grid, const char *role, qrt_error *error) {
    if (!(grid.scale > 0) || isinf(grid.scale) || grid.zero_point < 0 ||
        grid.zero_point > UINT8_MAX)
        return qrt_fail(error,
                        "the %s should have a positive scale and a zero point in 0..255, but has "
                        "%g and %" PRId32,
                        role, grid.scale, grid.zero_point);
    return true;
}

bool qrt_expect_clamp(struct clamp clamp, qrt_type output, qrt_error *error) {
    bool whole = output != QRT_U8 || (is_byte(clamp.low) && is_byte(clamp.high));
    if (!(clamp.low <= clamp.high) || !whole)
        return qrt_fail(error, "%g..%g is no range of %s", clamp.low, clamp.high,
                        qrt_type_name(output));
    return true;
}

bool qrt_expect_window(const struct window *window, qrt_error *error) {
    for (int axis = 0; axis < 2; axis++) {
        const uint32_t parts[] = {window->size[axis], window->stride[axis], window->dilation[axis]};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            if (parts[i] < 1 || parts[i] > MAX_WINDOW)
                return qrt_fail(error,
                                "a window's size, stride and dilation should be in 1..%d, but are "
                                "%" PRIu32 ", %" PRIu32 " and %" PRIu32,
                                MAX_WINDOW, parts[0], parts[1], parts[2]);
    }
    return true;
}

bool qrt_expect_windows_inside(const struct window *window, const struct tensor *input,
                               const struct tensor *output, qrt_error *error) {
    if (!qrt_expect_window(window, error))
        return false;
    bool inside = input->shape[0] == output->shape[0];
    for (int axis = 0; axis < 2; axis++) {
        int64_t last = (output->shape[1 + axis] - 1) * window->stride[axis] +
                       (int64_t)(window->size[axis] - 1) * window->dilation[axis];
        inside = inside && last < input->shape[1 + axis];
    }
    if (!inside)
        return qrt_fail(error, "the windows of a %s output do not fit in a %s input",
                        qrt_shape_text(4, output->shape).text,
                        qrt_shape_text(4, input->shape).text);
    return true;
}

bool qrt_step_dim(const struct step *step, dim_id id, int64_t *value, qrt_error *error) {
    if (id >= step->dim_count)
        return qrt_fail(error, "dimension %" PRIu32 " is not among the table's %" PRIu32, id,
                        step->dim_count);
    *value = step->dims[id];
    if (*value < 0 || *value > INT32_MAX)
        return qrt_fail(error, "%" PRId64 " is out of range for a padding or size", *value);
    return true;
}

/* Even a short step is shared: one thread alone would have to fetch what the others have written,
 * and then take those lines from them again to write its own. */
int64_t qrt_step_task_count(const struct step *step, int64_t units, int64_t cycles) {
    int64_t threads = step->machine->threads;
    int64_t workers = min_i64((int64_t)sqrt(fmax((double)cycles / JOIN_CYCLES, 0)), threads);
    int64_t spare = min_i64(cycles / SPARE_TASK_CYCLES, threads * TASKS_PER_THREAD);
    int64_t tasks = min_i64(max_i64(workers, spare), units);
    if (threads == 1 || tasks < 2)
        return 1;
    return tasks > threads ? tasks / threads * threads : tasks;
}

/* STEP_COPY and STEP_BORDER. */
#include "kernels/copy/copy.h"
#include "runtime/steps/walk.h"

#include <inttypes.h>

static void copy_block(const struct step *step, const struct block *block) {
    step->machine->kernels.copy->run(block);
}

static void plan_copy(struct step *step, double cycles_per_element) {
    qrt_walk_bind(step, &(struct walk_request){.compute = copy_block,
                                               .operands = {step->outputs[0], step->inputs[0]},
                                               .steps = WALK_ANY_STEP,
                                               .cycles_per_element = cycles_per_element});
}

static bool bind_copy(struct step *step, qrt_error *error) {
    const struct tensor *output = step->outputs[0];
    if (!qrt_expect_tensor(step->inputs[0], "input", output->type, -1, error) ||
        !qrt_expect_same_shape(step->inputs[0], "input", output, error))
        return false;
    plan_copy(step, 0.15 * (double)qrt_type_bytes(output->type));
    return true;
}

const struct step_kind qrt_step_copy = {
    .name = "copy",
    .state_bytes = sizeof(struct walk),
    .required_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_copy,
    .run = qrt_walk_run,
};

struct border_state {
    int64_t before[QRT_MAX_RANK], after[QRT_MAX_RANK];
    int cut_axis;
};

static bool bind_border(struct step *step, qrt_error *error) {
    const struct border_params *params = step->params;
    const struct tensor *output = step->outputs[0];
    struct border_state *state = step->state;
    if (!qrt_expect_u8_or_f32(output, "output", error))
        return false;
    struct clamp only_value = {params->value, params->value};
    if (output->type == QRT_U8 && !qrt_expect_clamp(only_value, QRT_U8, NULL))
        return qrt_fail(error, "a u8 border cannot hold %g", params->value);
    for (int axis = 0; axis < output->rank; axis++) {
        if (!qrt_step_dim(step, params->before[axis], &state->before[axis], error) ||
            !qrt_step_dim(step, params->after[axis], &state->after[axis], error))
            return false;
        if (state->before[axis] + state->after[axis] > output->shape[axis])
            return qrt_fail(error,
                            "borders of %" PRId64 " and %" PRId64
                            " do not fit in axis %d of a %s output",
                            state->before[axis], state->after[axis], axis,
                            qrt_shape_text(output->rank, output->shape).text);
    }
    /* Each worker fills the edges of the rows that it is about to read, which its cache holds. */
    state->cut_axis = 0;
    while (state->cut_axis + 1 < output->rank && output->shape[state->cut_axis] == 1)
        state->cut_axis++;
    int64_t rows = output->rank > 0 ? output->shape[state->cut_axis] : 1;
    step->task_count = qrt_step_task_count(step, min_i64(rows, step->machine->threads),
                                           qrt_tensor_elements(output) / 8);
    return true;
}

/* Copies the broadcast value to `length` places along an axis of `rest`, from place `first`. */
static void fill_edge(const struct step *step, struct tensor rest, int axis, int64_t first,
                      int64_t length) {
    rest.shape[axis] = length;
    rest.data = (uint8_t *)rest.data + first * rest.strides[axis] * qrt_type_bytes(rest.type);

    float value = ((const struct border_params *)step->params)->value;
    uint8_t byte = rest.type == QRT_U8 ? (uint8_t)value : 0;
    struct tensor source = {.data = rest.type == QRT_U8 ? (void *)&byte : &value,
                            .type = rest.type};
    struct walk walk;
    struct step fill = {
        .inputs = {&source}, .outputs = {&rest}, .machine = step->machine, .state = &walk};
    plan_copy(&fill, 0);
    qrt_walk_run(&fill, 0, NULL);
}

/* Narrows a tensor and its borders to one task's rows. */
static void take_rows(struct tensor *rest, struct border_state *edges, struct range rows) {
    const int axis = edges->cut_axis;
    const int64_t length = rows.end - rows.begin, below = rest->shape[axis] - rows.end;
    edges->before[axis] = min_i64(max_i64(edges->before[axis] - rows.begin, 0), length);
    edges->after[axis] = min_i64(max_i64(edges->after[axis] - below, 0), length);
    rest->shape[axis] = length;
    rest->data =
        (uint8_t *)rest->data + rows.begin * rest->strides[axis] * qrt_type_bytes(rest->type);
}

/* Peels the edges off axis by axis, so that the outer ones, which are long runs, get the corners.
 */
static void run_border(const struct step *step, int64_t task, void *scratch) {
    (void)scratch;
    struct border_state edges = *(const struct border_state *)step->state;
    struct tensor rest = *step->outputs[0];
    if (step->task_count > 1)
        take_rows(&rest, &edges, range_part(rest.shape[edges.cut_axis], step->task_count, task));
    for (int axis = 0; axis < rest.rank; axis++) {
        int64_t before = edges.before[axis];
        int64_t after = edges.after[axis];
        if (before > 0)
            fill_edge(step, rest, axis, 0, before);
        if (after > 0)
            fill_edge(step, rest, axis, rest.shape[axis] - after, after);
        rest.shape[axis] -= before + after;
        if (rest.shape[axis] == 0)
            return;
        rest.data = (uint8_t *)rest.data + before * rest.strides[axis] * qrt_type_bytes(rest.type);
    }
}

const struct step_kind qrt_step_border = {
    .name = "border",
    .params_bytes = sizeof(struct border_params),
    .state_bytes = sizeof(struct border_state),
    .output_count = 1,
    .bind = bind_border,
    .run = run_border,
};

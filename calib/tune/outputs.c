/* Running a plan on arrays, and reading its outputs as scores of classes. */
#include "calib/tune/score.h"
#include "runtime/tensor.h"

#include <math.h>

bool qrt_bind_arrays(struct region *region, const qrt_plan *plan, qrt_context *context,
                     const struct array *inputs, qrt_error *error) {
    qrt_shape *shapes = NEW(region, qrt_shape, qrt_plan_input_count(plan));
    for (size_t i = 0; i < qrt_plan_input_count(plan); i++)
        shapes[i] = inputs[i].shape;
    return qrt_context_bind(context, shapes, error);
}

struct array *qrt_run_arrays(struct region *region, const qrt_plan *plan, qrt_context *context,
                             const struct array *inputs, qrt_error *error) {
    if (!qrt_bind_arrays(region, plan, context, inputs, error))
        return NULL;
    size_t output_count = qrt_plan_output_count(plan);
    const void **from = NEW(region, const void *, qrt_plan_input_count(plan));
    for (size_t i = 0; i < qrt_plan_input_count(plan); i++)
        from[i] = inputs[i].data;
    struct array *outputs = NEW(region, struct array, output_count);
    void **to = NEW(region, void *, output_count);
    for (size_t i = 0; i < output_count; i++) {
        outputs[i] = qrt_array_create(region, qrt_plan_output(plan, i)->type,
                                      qrt_context_output_shape(context, i));
        to[i] = outputs[i].data;
    }
    if (!qrt_run(context, from, to, error))
        return NULL;
    for (size_t i = 0; i < output_count; i++)
        outputs[i].shape = qrt_context_output_shape(context, i);
    return outputs;
}

int64_t qrt_class_count(const qrt_shape *shape) {
    int64_t classes = 0;
    for (size_t axis = shape->rank > 1; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 0 || (shape->dims[axis] > 1 && classes))
            return 0;
        classes = shape->dims[axis] > 1 ? shape->dims[axis] : classes;
    }
    return classes;
}

/* A classifier has a row for each item of its batch, and a sequence one for each position. */
int64_t qrt_row_width(const qrt_shape *shape) {
    int64_t width = qrt_class_count(shape);
    return width == 0 && shape->rank == 3 ? shape->dims[2] : width;
}

double qrt_array_number(const struct array *array, int64_t index) {
    switch (array->type) {
    case QRT_F32:
        return ((const float *)array->data)[index];
    case QRT_S8:
        return ((const int8_t *)array->data)[index];
    case QRT_I32:
        return ((const int32_t *)array->data)[index];
    case QRT_I64:
        return (double)((const int64_t *)array->data)[index];
    default:
        return ((const uint8_t *)array->data)[index];
    }
}

static double rank_value(const struct array *scores, int64_t index) {
    double value = qrt_array_number(scores, index);
    return isnan(value) ? -INFINITY : value;
}

void qrt_best_classes(const struct array *scores, int64_t first, int64_t classes, int64_t *best,
                      int64_t count) {
    for (int64_t candidate = 0; candidate < classes; candidate++) {
        double value = rank_value(scores, first + candidate);
        int64_t place = min_i64(candidate, count);
        for (; place > 0 && value > rank_value(scores, first + best[place - 1]); place--)
            if (place < count)
                best[place] = best[place - 1];
        if (place < count)
            best[place] = candidate;
    }
}

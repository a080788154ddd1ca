#include "importers/api/job.h"
#include "importers/api/json.h"
#include "importers/data/npz.h"
#include "runtime/tensor.h"

#include <math.h>
#include <string.h>

struct run {
    const struct job *job;
    const qrt_plan *plan;
    qrt_context *context;
    struct data data;
    struct array *outputs; /* Of all samples. */
    qrt_shape *shapes;     /* Of the first sample's outputs. */
};

/* Samples are stacked as the input had them: along their batch axis, or in front of it. */
static bool start_stack(const struct run *run, const struct array *first, int64_t batch,
                        struct array *stack, qrt_error *error) {
    qrt_shape shape = first->shape;
    int64_t count = run->data.samples.count;
    bool has_batch = shape.rank > 0 && shape.dims[0] == batch;
    if (has_batch && run->data.repeated)
        shape.dims[0] = 1;
    if (has_batch && !run->data.outer_axis) {
        shape.dims[0] *= count;
    } else if (count > 1 || run->data.outer_axis) {
        if (shape.rank == QRT_MAX_RANK)
            return qrt_fail(error, "it has too many axes to be stacked");
        memmove(shape.dims + 1, shape.dims, shape.rank++ * sizeof *shape.dims);
        shape.dims[0] = count;
    }
    *stack = qrt_array_create(run->job->region, first->type, shape);
    return true;
}

static bool stack_output(const struct run *run, size_t index, const struct array *output,
                         int64_t sample, qrt_error *error) {
    const qrt_shape *first = &run->shapes[index];
    if (memcmp(first->dims, output->shape.dims, first->rank * sizeof *first->dims) != 0)
        return qrt_fail(error, "it is %s, but %s for the first sample; run them one at a time",
                        qrt_shape_text((int)first->rank, output->shape.dims).text,
                        qrt_shape_text((int)first->rank, first->dims).text);
    const struct array *stack = &run->outputs[index];
    size_t size = qrt_tensor_bytes(stack->type, &stack->shape) / (size_t)run->data.samples.count;
    memcpy((char *)stack->data + (size_t)sample * size, output->data, size);
    return true;
}

static bool run_sample(const struct run *run, struct region *region, const struct sample *sample,
                       int64_t index, qrt_error *error) {
    const struct array *outputs =
        qrt_run_arrays(region, run->plan, run->context, sample->inputs, error);
    if (!outputs)
        return false;
    int64_t batch = sample->inputs[0].shape.rank ? sample->inputs[0].shape.dims[0] : 1;
    for (size_t i = 0; i < qrt_plan_output_count(run->plan); i++) {
        if (index == 0)
            run->shapes[i] = outputs[i].shape;
        if ((index == 0 && !start_stack(run, &outputs[i], batch, &run->outputs[i], error)) ||
            !stack_output(run, i, &outputs[i], index, error))
            return qrt_with_context(error, "output '%s'", qrt_plan_output(run->plan, i)->name);
    }
    return true;
}

static bool run_samples(const struct run *run, qrt_error *error) {
    const struct samples *samples = &run->data.samples;
    struct region *scratch = qrt_region_child(run->job->region);
    for (int64_t i = 0; i < samples->count; i++) {
        struct sample sample;
        if (!qrt_progress(run->job->reporter, "running", i, samples->count, error) ||
            !samples->read(samples, i, scratch, &sample, error))
            return false;
        if (!run_sample(run, scratch, &sample, i, error))
            return qrt_with_context(error, "sample '%s'", sample.name);
        qrt_region_clear(scratch);
    }
    return true;
}

static json_t *describe_output(const char *name, const struct array *output) {
    double min = INFINITY;
    double max = -INFINITY;
    double sum = 0;
    int64_t count = qrt_array_elements(output);
    for (int64_t i = 0; i < count; i++) {
        double value = qrt_array_number(output, i);
        min = fmin(min, value);
        max = fmax(max, value);
        sum += value;
    }
    return json_pack("{so ss so so so so}", "name", qrt_json_text(name), "type",
                     qrt_type_name(output->type), "shape", qrt_json_shape(&output->shape), "min",
                     qrt_json_number(min), "max", qrt_json_number(max), "mean",
                     qrt_json_number(count ? sum / (double)count : NAN));
}

/* The best few classes of one row, or the best of each of several. */
static json_t *describe_classes(const qrt_plan *plan, const struct array *scores, int64_t classes) {
    int64_t rows = qrt_array_elements(scores) / classes;
    int64_t count = rows == 1 ? min_i64(classes, TOP_COUNT) : 1;
    json_t *list = json_array();
    for (int64_t row = 0; row < rows; row++) {
        int64_t best[TOP_COUNT] = {0};
        qrt_best_classes(scores, row * classes, classes, best, count);
        for (int64_t i = 0; i < count; i++) {
            const char *name = qrt_plan_class_name(plan, (size_t)best[i]);
            json_array_append_new(
                list, json_pack("{sI sI so so}", "sample", (json_int_t)row, "class",
                                (json_int_t)best[i], "score",
                                qrt_json_number(qrt_array_number(scores, row * classes + best[i])),
                                "name", name ? qrt_json_text(name) : json_null()));
        }
    }
    return list;
}

static void describe(const struct run *run, struct texts names) {
    json_t *result = run->job->result;
    json_t *outputs = json_array();
    for (size_t i = 0; i < names.count; i++)
        json_array_append_new(outputs, describe_output(names.items[i], &run->outputs[i]));
    json_object_set_new(result, "outputs", outputs);
    int64_t classes = qrt_class_count(&run->shapes[0]);
    if (classes > 0 && !run->job->request.output)
        json_object_set_new(result, "top", describe_classes(run->plan, run->outputs, classes));
}

static bool wants_npy(const char *path) {
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot && strcasecmp(dot, ".npy") == 0;
}

static bool write_outputs(const struct run *run, struct texts names, qrt_error *error) {
    const struct job *job = run->job;
    struct bytes bytes;
    if (wants_npy(job->request.output))
        bytes = qrt_npy_encode(job->region, run->outputs);
    else if (!qrt_npz_encode(job->region, names, run->outputs, &bytes, error))
        return false;
    return qrt_job_write(job, job->request.output, bytes, error);
}

static bool run_files(struct job *job, qrt_error *error) {
    if (!qrt_job_has_data(job))
        return qrt_fail_as(error, QRT_BAD_OPTION, "say what to run on, with --input FILE");
    /* A config file's `output` may have been meant for compiling. */
    if (job->request.output && qrt_is_plan(job->region, job->request.output))
        return qrt_fail(error, "'%s' names a plan, which would be lost; choose another --output",
                        job->request.output);
    struct run run = {job, .plan = qrt_job_open_plan(job, error)};
    if (!run.plan)
        return false;
    size_t count = qrt_plan_output_count(run.plan);
    struct texts names = {NEW(job->region, const char *, count), count};
    for (size_t i = 0; i < count; i++)
        names.items[i] = qrt_plan_output(run.plan, i)->name;
    if (count > 1 && wants_npy(job->request.output))
        return qrt_fail(
            error, "a .npy file holds one array, and the plan has %zu outputs; use .npz", count);
    struct signature signature = qrt_plan_signature(job->region, run.plan);
    if (signature.input_count == 0)
        return qrt_fail(error, "the plan has no inputs");
    if (!qrt_job_open_data(job, &signature, DATA_TO_RUN, &run.data, error))
        return false;
    run.context = qrt_job_context(job, run.plan, error);
    run.outputs = NEW(job->region, struct array, count);
    run.shapes = NEW(job->region, qrt_shape, count);
    if (!run.context || !run_samples(&run, error))
        return false;
    describe(&run, names);
    return !job->request.output || write_outputs(&run, names, error);
}

bool qrt_run_files(const char *plan, const qrt_options *options, char **result, qrt_error *error) {
    return qrt_job_run(run_files, plan, options, result, error);
}

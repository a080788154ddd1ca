#include "bench/qbench/subject.h"

#include "bench/qbench/host.h"
#include "calib/compile.h"
#include "calib/tune/build.h"
#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SYNTHETIC_SAMPLES = 4, REAL_SAMPLES = 100 }; /* To calibrate a model on. */

void qrt_fill_synthetic(const struct array *array, uint64_t seed) {
    unsigned short state[3] = {(unsigned short)seed, (unsigned short)(seed >> 16), 1};
    for (int64_t i = 0, count = qrt_array_elements(array); i < count; i++) {
        int32_t bits = (int32_t)jrand48(state);
        switch (array->type) {
        case QRT_F32:
            ((float *)array->data)[i] = (float)bits * 0x1p-31F;
            break;
        case QRT_I32:
            ((int32_t *)array->data)[i] = bits < 0;
            break;
        case QRT_I64:
            ((int64_t *)array->data)[i] = bits < 0;
            break;
        default:
            ((uint8_t *)array->data)[i] = array->type == QRT_BOOL ? bits < 0 : bits >> 24;
        }
    }
}

static bool read_synthetic(const struct samples *samples, int64_t index, struct region *region,
                           struct sample *sample, qrt_error *error) {
    (void)error;
    const struct signature *signature = samples->source;
    *sample = (struct sample){"synthetic", NEW(region, struct array, signature->input_count),
                              .label = NO_LABEL};
    for (size_t i = 0; i < signature->input_count; i++) {
        const qrt_port *port = &signature->inputs[i];
        sample->inputs[i] = qrt_array_create(region, port->type, port->min);
        qrt_fill_synthetic(&sample->inputs[i], (uint64_t)index * signature->input_count + i);
    }
    return true;
}

static bool compile(struct subject *subject, qrt_error *error) {
    struct job *job = subject->job;
    struct graph *graph = qrt_job_import(job, job->path, error);
    if (!graph)
        return false;
    struct signature signature = qrt_graph_signature(job->region, graph);
    struct samples synthetic = {SYNTHETIC_SAMPLES, .read = read_synthetic, .source = &signature};
    /* What the compiler thinks of a plan's accuracy on noise is of no use. */
    struct reporter quiet = {job->region, .on_progress = job->reporter->on_progress,
                             .user = job->reporter->user};
    struct compile_job compilation = {.graph = graph,
                                      .samples = &synthetic,
                                      .settings = job->request.settings,
                                      .notes.preprocess = signature.preprocess,
                                      .reporter = &quiet};
    struct data data;
    if (qrt_job_has_data(job)) {
        struct selection selection = job->request.selection;
        selection.limit = selection.limit ? min_i64(selection.limit, REAL_SAMPLES) : REAL_SAMPLES;
        if (!qrt_job_open_data(job, &signature, DATA_TO_CALIBRATE, &data, error))
            return false;
        compilation.reporter = job->reporter;
        compilation.samples = qrt_data_to_calibrate(&data, selection, job->reporter, error);
        if (selection.split == 0)
            qrt_warn(job->reporter, "the model is calibrated on some of the samples that it is "
                                    "scored on; --split 50%% keeps them apart");
    }
    struct compile_result result;
    if (!compilation.samples || !qrt_compile_graph(&compilation, &result, error))
        return false;
    subject->compiled = (struct bytes){result.plan.data, result.plan.size};
    job->request.baseline = job->request.baseline ? job->request.baseline : job->path;
    return true;
}

/* For a plan, --shape chooses among the sizes that it takes. */
static bool choose_shape(const struct shape_request *request, qrt_port *ports, size_t count,
                         qrt_error *error) {
    size_t i = 0;
    while (i < count && (request->input ? strcmp(request->input, ports[i].name) != 0 : count > 1))
        i++;
    if (i == count)
        return qrt_fail_as(error, QRT_BAD_OPTION,
                           "--shape should name one of the plan's inputs, such as '%s'",
                           ports->name);
    bool fits = (size_t)request->rank == ports[i].min.rank;
    for (int axis = 0; fits && axis < request->rank; axis++) {
        int64_t size = request->dims[axis].size;
        fits = !request->dims[axis].symbol && size >= ports[i].min.dims[axis] &&
               size <= ports[i].max.dims[axis];
    }
    if (!fits)
        return qrt_fail(error, "--shape should give input '%s' sizes from %s to %s", ports[i].name,
                        qrt_shape_text((int)ports[i].min.rank, ports[i].min.dims).text,
                        qrt_shape_text((int)ports[i].max.rank, ports[i].max.dims).text);
    for (int axis = 0; axis < request->rank; axis++)
        ports[i].min.dims[axis] = request->dims[axis].size;
    return true;
}

static bool make_sample(struct subject *subject, struct import_request sizes, qrt_error *error) {
    struct region *region = subject->job->region;
    struct signature signature = qrt_plan_signature(region, subject->plan);
    qrt_port *ports =
        qrt_duplicate(region, signature.inputs, signature.input_count * sizeof *ports);
    for (size_t i = 0; i < sizes.shape_count; i++)
        if (!choose_shape(&sizes.shapes[i], ports, signature.input_count, error))
            return false;
    signature.inputs = ports;
    struct sample sample;
    bool made = read_synthetic(&(struct samples){.source = &signature}, 0, region, &sample, error);
    subject->sample = sample.inputs;
    return made;
}

static bool open_data(struct subject *subject, qrt_error *error) {
    struct job *job = subject->job;
    struct signature signature = qrt_plan_signature(job->region, subject->plan);
    struct data *data = NEW(job->region, struct data, 1);
    if (!qrt_job_open_data(job, &signature, DATA_TO_SCORE, data, error))
        return false;
    const struct samples *samples = subject->samples =
        qrt_data_to_score(data, job->request.selection, job->reporter, error);
    for (int64_t i = 0; samples && i < samples->count; i++) {
        struct sample sample = {0};
        if (!samples->read(samples, i, job->region, &sample, error))
            return false;
        subject->sample = sample.inputs;
        if (!sample.skipped)
            return true;
    }
    return samples && qrt_fail(error, "every sample was skipped, so there is nothing to run on");
}

bool qrt_subject_open(struct job *job, struct subject *subject, qrt_error *error) {
    *subject = (struct subject){.job = job};
    struct region *region = qrt_region_child(job->region);
    bool planned = qrt_is_plan(region, job->path);
    qrt_region_clear(region);

    struct import_request sizes = planned ? job->request.model : (struct import_request){0};
    if (sizes.bound_count || sizes.output_count || (sizes.shape_count && qrt_job_has_data(job)))
        return qrt_fail_as(error, QRT_BAD_OPTION,
                           "a plan takes no --dim or --outputs, and --shape only without --data");
    if (planned)
        job->request.model = (struct import_request){0}; /* The baseline's come from the plan. */
    else if (!compile(subject, error))
        return false;
    subject->plan = qrt_subject_plan(job->region, subject, error);
    return subject->plan &&
           (qrt_job_has_data(job) ? open_data(subject, error) : make_sample(subject, sizes, error));
}

const char *qrt_tuning_path(const struct job *job) {
    return qrt_format(job->region, "%s.tuning", job->path);
}

bool qrt_subject_find_tuning(struct subject *subject, qrt_error *error) {
    const char *path = qrt_tuning_path(subject->job);
    if (access(path, F_OK) != 0)
        return true;
    struct region *region = qrt_region_child(subject->job->region);
    qrt_plan *plan = qrt_subject_plan(region, subject, error);
    qrt_error fault;
    if (plan && qrt_plan_load_tuning(plan, path, &fault))
        subject->tuning = path;
    else if (plan)
        qrt_warn(subject->job->reporter, "going on without %s", fault.message);
    qrt_region_clear(region);
    return plan != NULL;
}

qrt_plan *qrt_subject_plan(struct region *region, const struct subject *subject, qrt_error *error) {
    struct job job = {.region = region, .path = subject->job->path};
    qrt_plan *plan = subject->compiled.data ? qrt_job_load_plan(&job, subject->compiled, error)
                                            : qrt_job_open_plan(&job, error);
    bool ready = plan && (!subject->tuning || qrt_plan_load_tuning(plan, subject->tuning, error));
    return ready ? plan : NULL;
}

bool qrt_subject_prepare(const struct subject *subject, qrt_plan *plan, struct setup setup,
                         qrt_error *error) {
    return bench_options_of(subject->job)->skip_prepare ||
           qrt_plan_prepare_for(plan, qrt_host_features(setup.isa), SIZE_MAX, error);
}

bool qrt_subject_takes_batch(const struct subject *subject, int64_t batch, qrt_error *error) {
    for (size_t i = 0; batch && i < subject->plan->input_count; i++) {
        const qrt_port *port = qrt_plan_input(subject->plan, i);
        if (port->min.rank > 0 && (batch < port->min.dims[0] || batch > port->max.dims[0]))
            return qrt_fail(error,
                            "input '%s' takes a batch of %lld..%lld, not %lld; give the model "
                            "--shape with a name as its first size, and bound that with --dim",
                            port->name, (long long)port->min.dims[0], (long long)port->max.dims[0],
                            (long long)batch);
    }
    return true;
}

struct array *qrt_subject_inputs(struct region *region, const struct subject *subject,
                                 int64_t batch) {
    struct array *arrays = NEW(region, struct array, subject->plan->input_count);
    for (size_t i = 0; i < subject->plan->input_count; i++) {
        const struct array *sample = &subject->sample[i];
        qrt_shape shape = sample->shape;
        shape.dims[0] = batch && shape.rank ? batch : shape.dims[0];
        arrays[i] = qrt_array_create(region, sample->type, shape);
        size_t part = qrt_tensor_bytes(sample->type, &sample->shape);
        size_t whole = qrt_tensor_bytes(sample->type, &shape);
        for (size_t done = 0; part > 0 && done < whole; done += part)
            memcpy((char *)arrays[i].data + done, sample->data,
                   part < whole - done ? part : whole - done);
    }
    return arrays;
}

struct instance *qrt_instance_create(struct region *region, const qrt_plan *plan,
                                     struct setup setup, struct array *inputs, qrt_error *error) {
    struct instance *instance = NEW(region, struct instance, 1);
    qrt_shape *shapes = NEW(region, qrt_shape, plan->input_count);
    *instance = (struct instance){.inputs = NEW(region, const void *, plan->input_count),
                                  .outputs = NEW(region, void *, plan->output_count)};
    for (size_t i = 0; i < plan->input_count; i++) {
        shapes[i] = inputs[i].shape;
        instance->inputs[i] = inputs[i].data;
    }
    instance->context =
        qrt_context_keep(region, qrt_context_create_for(plan, (size_t)setup.threads,
                                                        qrt_host_features(setup.isa), error));
    if (!instance->context || !qrt_context_bind(instance->context, shapes, error))
        return NULL;
    for (size_t i = 0; i < plan->output_count; i++)
        instance->outputs[i] = qrt_array_create(region, qrt_plan_output(plan, i)->type,
                                                qrt_context_output_shape(instance->context, i))
                                   .data;
    return instance;
}

bool qrt_instance_run(void *instance, qrt_error *error) {
    const struct instance *self = instance;
    return qrt_run(self->context, self->inputs, self->outputs, error);
}

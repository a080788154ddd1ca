#include "bench/qbench/subject.h"

#include "bench/qbench/host.h"
#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>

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

static const struct array *synthetic_sample(struct region *region, const qrt_plan *plan) {
    struct array *arrays = NEW(region, struct array, plan->input_count);
    for (size_t i = 0; i < plan->input_count; i++) {
        const qrt_port *port = qrt_plan_input(plan, i);
        arrays[i] = qrt_array_create(region, port->type, port->min);
        qrt_fill_synthetic(&arrays[i], i);
    }
    return arrays;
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
    subject->plan = qrt_subject_plan(job->region, subject, error);
    if (!subject->plan)
        return false;
    if (qrt_job_has_data(job))
        return open_data(subject, error);
    subject->sample = synthetic_sample(job->region, subject->plan);
    return true;
}

qrt_plan *qrt_subject_plan(struct region *region, const struct subject *subject, qrt_error *error) {
    struct job job = *subject->job;
    job.region = region;
    return qrt_job_open_plan(&job, error);
}

bool qrt_subject_prepare(const struct subject *subject, qrt_plan *plan, struct setup setup,
                         qrt_error *error) {
    return bench_options_of(subject->job)->skip_prepare ||
           qrt_plan_prepare_for(plan, qrt_host_features(setup.isa), SIZE_MAX, error);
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

static void destroy_context(void *context) {
    qrt_context_destroy(context);
}

struct instance *qrt_instance_create(struct region *region, const qrt_plan *plan,
                                     struct setup setup, struct array *inputs, qrt_error *error) {
    struct instance *instance = NEW(region, struct instance, 1);
    qrt_shape *shapes = NEW(region, qrt_shape, plan->input_count);
    *instance = (struct instance){.arrays = inputs,
                                  .inputs = NEW(region, const void *, plan->input_count),
                                  .outputs = NEW(region, void *, plan->output_count)};
    for (size_t i = 0; i < plan->input_count; i++) {
        shapes[i] = inputs[i].shape;
        instance->inputs[i] = inputs[i].data;
    }
    instance->context =
        qrt_context_create_for(plan, (size_t)setup.threads, qrt_host_features(setup.isa), error);
    qrt_region_defer(region, destroy_context, instance->context);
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

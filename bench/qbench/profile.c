#include "bench/qbench/profile.h"

#include "bench/qbench/limits.h"
#include "bench/qbench/result.h"
#include "runtime/context.h"

enum { MOST_RUNS = 200 };

struct recording {
    double *milliseconds; /* [step][run] */
    int64_t runs, run;
};

static void record(void *user, size_t step, int64_t nanoseconds) {
    struct recording *recording = user;
    recording->milliseconds[(int64_t)step * recording->runs + recording->run] +=
        1e-6 * (double)nanoseconds;
}

struct times *qrt_time_steps(struct region *region, struct instance *instance, int64_t runs,
                             qrt_error *error) {
    int64_t step_count = (int64_t)instance->context->binding.plan->step_count;
    runs = min_i64(runs, MOST_RUNS);
    struct recording recording = {NEW(region, double, runs *step_count), runs, 0};
    bool ran = qrt_instance_run(instance, error);
    instance->context->observer = (struct step_observer){record, &recording};
    for (; ran && recording.run < runs; recording.run++)
        ran = qrt_instance_run(instance, error);
    instance->context->observer = (struct step_observer){0};
    struct times *times = NEW(region, struct times, step_count);
    for (int64_t i = 0; i < step_count; i++)
        times[i] = qrt_times_of(recording.milliseconds + i * runs, runs);
    return ran ? times : NULL;
}

/* Elements that a broadcast or overlapping view meets again count once. */
static int64_t tensor_bytes(const struct tensor *tensor) {
    if (!tensor)
        return 0;
    int64_t span = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        span += max_i64(tensor->shape[axis] - 1, 0) * tensor->strides[axis];
    return min_i64(qrt_tensor_elements(tensor), span) * qrt_type_bytes(tensor->type);
}

static int64_t border_bytes(const struct step *step) {
    const struct border_params *params = step->params;
    struct tensor inside = *step->outputs[0];
    for (int axis = 0; axis < inside.rank; axis++)
        inside.shape[axis] -= step->dims[params->before[axis]] + step->dims[params->after[axis]];
    return tensor_bytes(step->outputs[0]) - tensor_bytes(&inside);
}

static int64_t footprint(const struct bound_step *bound) {
    if (bound->code == STEP_BORDER)
        return border_bytes(&bound->step);
    int64_t bytes = 0;
    for (int i = 0; i < STEP_MAX_INPUTS; i++)
        bytes += tensor_bytes(bound->step.inputs[i]);
    for (int i = 0; i < STEP_MAX_OUTPUTS; i++)
        bytes += tensor_bytes(bound->step.outputs[i]);
    return bytes;
}

static int weight_bound(const struct bound_step *bound) {
    const struct conv_params *params = bound->step.params;
    return bound->code == STEP_CONV ? (int)params->weight_bound : 0;
}

/* Of a step, or of all steps of a kind. */
struct work {
    int64_t steps, macs, bytes;
    double milliseconds;
    double least_milliseconds; /* At the limit of arithmetic or of memory, whichever binds. */
};

static struct work work_of(const struct bound_step *bound, double milliseconds,
                           struct limits *limits) {
    struct work work = {1, bound->step.macs, footprint(bound), milliseconds, 0};
    double nanoseconds = (double)work.bytes / qrt_bandwidth_limit(limits, work.bytes);
    if (work.macs > 0) {
        double rate = !step_multiplies_integers(&bound->step)
                          ? qrt_fp32_limit(limits)
                          : qrt_int8_limit(limits, weight_bound(bound));
        nanoseconds = fmax(nanoseconds, (double)work.macs / rate);
    }
    work.least_milliseconds = 1e-6 * nanoseconds;
    return work;
}

static void put_work(json_t *row, struct work work, double total_milliseconds) {
    put_number(row, "time_ms", work.milliseconds);
    put_number(row, "time_share", work.milliseconds / total_milliseconds);
    put_integer(row, "macs", work.macs);
    put_integer(row, "bytes", work.bytes);
    put_number(row, "gmac_per_s", work.macs ? 1e-6 * (double)work.macs / work.milliseconds : NAN);
    put_number(row, "gb_per_s", 1e-6 * (double)work.bytes / work.milliseconds);
    put_number(row, "limit_share", work.least_milliseconds / work.milliseconds);
}

static void describe_step(struct region *region, json_t *row, const struct bound_step *bound) {
    const struct tensor *output = bound->step.outputs[0];
    put_text(row, "name", bound->name);
    put_text(row, "kind", bound->kind->name);
    put_text(row, "output", qrt_shape_text(output->rank, output->shape).text);
    if (bound->code <= STEP_FLOAT_DEPTHWISE) {
        const struct window *window = &((const struct conv_params *)bound->step.params)->window;
        put_text(
            row, "window",
            qrt_format(region, "%ux%u/%u", window->size[0], window->size[1], window->stride[0]));
    }
    if (bound->step.variant)
        put_text(row, "variant", bound->step.variant);
    if (bound->code == STEP_CONV)
        put_integer(row, "weight_bound", weight_bound(bound));
}

static void put_limits(json_t *list, const struct limits *limits) {
    for (int bound = 0; bound <= GEMM_MAX_BOUND; bound = bound ? 2 * bound : 2)
        if (limits->int8[gemm_bound_index(bound)] > 0)
            json_array_append_new(list, json_pack("{ss si sf}", "limit", "int8 gemm",
                                                  "weight_bound", bound, "gmac_per_s",
                                                  limits->int8[gemm_bound_index(bound)]));
    if (limits->fp32 > 0)
        json_array_append_new(
            list, json_pack("{ss sf}", "limit", "fp32 gemm", "gmac_per_s", limits->fp32));
    for (int class = 0; class < FOOTPRINT_CLASSES; class ++)
        if (limits->copy[class] > 0)
            json_array_append_new(list, json_pack("{ss sI sf}", "limit", "copy", "footprint_bytes",
                                                  (json_int_t)1 << class, "gb_per_s",
                                                  limits->copy[class]));
}

bool qrt_profile(struct region *region, struct instance *instance, int64_t runs, json_t *row,
                 qrt_error *error) {
    const struct binding *binding = &instance->context->binding;
    const struct times *times = qrt_time_steps(region, instance, runs, error);
    if (!times)
        return false;
    double total = 0;
    for (size_t i = 0; i < binding->plan->step_count; i++)
        total += times[i].p50;

    struct limits limits = {.region = region, .machine = &binding->machine};
    struct work totals[STEP_CODE_COUNT] = {0};
    json_t *steps = put_list(row, "steps");
    for (size_t i = 0; i < binding->plan->step_count; i++) {
        const struct bound_step *bound = &binding->steps[i];
        if (times[i].p50 == 0)
            continue;
        struct work work = work_of(bound, times[i].p50, &limits), *sum = &totals[bound->code];
        json_t *step = add_row(steps);
        put_integer(step, "step", (int64_t)i);
        describe_step(region, step, bound);
        put_work(step, work, total);
        put_number(step, "min_ms", times[i].min);
        *sum = (struct work){sum->steps + 1, sum->macs + work.macs, sum->bytes + work.bytes,
                             sum->milliseconds + work.milliseconds,
                             sum->least_milliseconds + work.least_milliseconds};
    }
    json_t *kinds = put_list(row, "kinds");
    for (uint32_t code = 0; code < STEP_CODE_COUNT; code++) {
        if (totals[code].steps == 0)
            continue;
        json_t *kind = add_row(kinds);
        put_text(kind, "kind", qrt_step_kind(code)->name);
        put_integer(kind, "steps", totals[code].steps);
        put_work(kind, totals[code], total);
    }
    put_limits(put_list(row, "limits"), &limits);
    return true;
}

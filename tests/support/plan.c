#include "tests/support/plan.h"

#include "importers/data/stored.h"
#include "runtime/plan.h"

static bool read_random(const struct samples *samples, int64_t index, struct region *region,
                        struct sample *sample, qrt_error *error) {
    struct test own = {region, error, &(struct random){(uint64_t)index + 1000}, NULL, NULL};
    struct array array = random_array(&own, *(const qrt_shape *)samples->source, -1, 1);
    *sample =
        (struct sample){"random", qrt_duplicate(region, &array, sizeof array), NO_LABEL, false};
    return true;
}

const struct samples *random_samples(const struct test *test, qrt_shape shape, int64_t count) {
    struct samples samples = {.count = count,
                              .read = read_random,
                              .source = qrt_duplicate(test->region, &shape, sizeof shape)};
    return qrt_duplicate(test->region, &samples, sizeof samples);
}

struct compile_result compile_clone(const struct test *test, const struct graph *graph,
                                    const struct samples *samples, struct settings settings) {
    settings.threads = 1;
    struct compile_job job = {.graph = qrt_graph_clone(test->region, graph),
                              .samples = samples,
                              .settings = settings,
                              .reporter = &(struct reporter){.region = test->region}};
    struct compile_result result = {0};
    assert_ok(test, qrt_compile_graph(&job, &result, test->error));
    return result;
}

static void close_plan(void *plan) {
    qrt_plan_close(plan);
}

qrt_plan *open_plan_bytes(const struct test *test, struct plan_bytes bytes) {
    qrt_plan *plan = qrt_plan_from_memory(bytes.data, bytes.size, test->error);
    assert_ok(test, plan);
    qrt_region_defer(test->region, close_plan, plan);
    return plan;
}

const struct array *run_plan(const struct test *test, const qrt_plan *plan, struct array input,
                             size_t threads) {
    qrt_context *context = qrt_context_create(plan, threads, test->error);
    assert_ok(test, context && qrt_context_bind(context, &input.shape, test->error));
    size_t count = qrt_plan_output_count(plan);
    struct array *outputs = NEW(test->region, struct array, count);
    void **buffers = NEW(test->region, void *, count);
    for (size_t i = 0; i < count; i++) {
        outputs[i] = qrt_array_create(test->region, qrt_plan_output(plan, i)->type,
                                      qrt_context_output_shape(context, i));
        buffers[i] = outputs[i].data;
    }
    assert_ok(test, qrt_run(context, (const void *[]){input.data}, buffers, test->error));
    for (size_t i = 0; i < count; i++)
        outputs[i].shape = qrt_context_output_shape(context, i);
    qrt_context_destroy(context);
    return outputs;
}

const struct array *run_on_inputs(const struct test *test, const qrt_plan *plan,
                                  const struct array *inputs) {
    size_t input_count = qrt_plan_input_count(plan), output_count = qrt_plan_output_count(plan);
    qrt_shape *shapes = NEW(test->region, qrt_shape, input_count);
    const void **sources = NEW(test->region, const void *, input_count);
    for (size_t i = 0; i < input_count; i++) {
        shapes[i] = inputs[i].shape;
        sources[i] = inputs[i].data;
    }
    qrt_context *context = qrt_context_create(plan, 1, test->error);
    bool done = context && qrt_context_bind(context, shapes, test->error);
    struct array *outputs = NEW(test->region, struct array, output_count);
    void **targets = NEW(test->region, void *, output_count);
    for (size_t i = 0; done && i < output_count; i++) {
        outputs[i] = qrt_array_create(test->region, qrt_plan_output(plan, i)->type,
                                      qrt_context_output_shape(context, i));
        targets[i] = outputs[i].data;
    }
    done = done && qrt_run(context, sources, targets, test->error);
    for (size_t i = 0; done && i < output_count; i++)
        outputs[i].shape = qrt_context_output_shape(context, i);
    qrt_context_destroy(context);
    return done ? outputs : NULL;
}

struct array as_reals(const struct test *test, struct array array) {
    struct array reals = qrt_array_create(test->region, QRT_F32, array.shape);
    struct stored stored = qrt_stored_dense(qrt_element_of(array.type), array.shape, array.data);
    assert_ok(test, qrt_stored_convert(&stored, QRT_F32, reals.data, test->error));
    return reals;
}

int count_steps(const qrt_plan *plan, enum step_code code) {
    int count = 0;
    for (size_t i = 0; i < plan->step_count; i++)
        count += plan->steps[i].code == code;
    return count;
}

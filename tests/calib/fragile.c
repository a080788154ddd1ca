#include "tests/calib/fragile.h"

enum { CHANNELS = 8 };

static struct value *add_layer(struct builder *builder, struct value *x, const char *name) {
    x = add_conv(builder, x, CHANNELS, (struct square){.size = 1});
    x->name = x->producer->name = name;
    return x;
}

struct graph *fragile_graph(const struct test *test, float offset) {
    struct builder builder = start_graph(test);
    struct value *first = add_layer(&builder, add_input(&builder, FRAGILE_SAMPLE), "first");
    struct value *raised = add_layer(&builder, add_relu(&builder, first), "raise");
    struct value *lowered = add_layer(&builder, raised, "lower");
    for (int output = 0; output < CHANNELS; output++) {
        bias_of(raised)[output] = offset;
        for (int input = 0; input < CHANNELS; input++)
            bias_of(lowered)[output] -= offset * weights_of(lowered)[output * CHANNELS + input];
    }
    add_output(&builder, add_layer(&builder, lowered, "last"));
    return builder.graph;
}

struct compile_job plain_job(const struct test *test, struct graph *graph,
                             const struct samples *samples) {
    struct compile_job job = {graph, samples,
                              .settings = {.threads = 1, .disabled[PASS_WIDEN] = true},
                              .reporter = NEW(test->region, struct reporter, 1)};
    job.reporter->region = test->region;
    return job;
}

struct compile_result compile_job(const struct test *test, struct compile_job job) {
    struct compile_result result;
    job.graph = qrt_graph_clone(test->region, job.graph);
    assert_ok(test, qrt_compile_graph(&job, &result, test->error));
    return result;
}

#include "tests/calib/calibration.h"

#include "calib/fuse/fuse.h"

static bool read_array(const struct samples *samples, int64_t index, struct region *region,
                       struct sample *sample, qrt_error *error) {
    (void)error;
    *sample = (struct sample){qrt_format(region, "sample %d", (int)index),
                              (struct array *)samples->source + index, NO_LABEL, false};
    return true;
}

const struct samples *samples_of(const struct test *test, struct array *arrays, int64_t count) {
    struct samples samples = {.count = count, .read = read_array, .source = arrays};
    return qrt_duplicate(test->region, &samples, sizeof samples);
}

struct array *random_arrays(const struct test *test, qrt_shape shape, int64_t count) {
    struct array *arrays = NEW(test->region, struct array, count);
    for (int64_t i = 0; i < count; i++)
        arrays[i] = random_array(test, shape, -1, 1);
    return arrays;
}

struct array smooth_image(const struct test *test, qrt_shape shape) {
    struct array image = random_array(test, shape, -1, 1);
    float *data = image.data;
    for (int64_t axis = 3, stride = 1; axis > 0; stride *= shape.dims[axis--])
        for (int64_t i = stride; i < qrt_array_elements(&image); i++)
            data[i] = 0.8F * data[i - stride] + 0.6F * data[i];
    return image;
}

float *weights_of(const struct value *output) {
    return (float *)output->producer->inputs[WEIGHTED_WEIGHTS]->data;
}

float *bias_of(const struct value *output) {
    return (float *)output->producer->inputs[WEIGHTED_BIAS]->data;
}

struct value *add_scaling(struct builder *builder, struct value *x, float scale, float shift) {
    const float *pair =
        qrt_duplicate(builder->test->region, (float[]){scale, shift}, 2 * sizeof scale);
    return add_node(builder, &qrt_op_affine, &(struct affine_attributes){0, 1, pair, pair + 1},
                    INPUTS(x));
}

struct calibration observe(const struct test *test, const struct graph *graph,
                           const struct samples *samples) {
    struct calibration calibration = {NEW(test->region, struct reporter, 1),
                                      .statistics = qrt_statistics_create(test->region, graph)};
    calibration.reporter->region = test->region;
    assert_ok(test, qrt_observe(calibration.statistics, samples, &(struct settings){.threads = 1},
                                calibration.reporter, test->error));
    return calibration;
}

struct calibration calibrate(const struct test *test, const struct graph *graph,
                             const struct samples *samples, struct settings settings) {
    struct calibration calibration = observe(test, graph, samples);
    settings.threads = max_i64(settings.threads, 1);
    calibration.quantizer = qrt_quantizer_create(
        test->region, calibration.statistics,
        qrt_duplicate(test->region, &settings, sizeof settings), calibration.reporter, test->error);
    assert_ok(test, calibration.quantizer);
    calibration.graph = qrt_graph_clone(test->region, graph);
    calibration.findings = qrt_quantize(calibration.quantizer, calibration.graph, NULL);
    return calibration;
}

struct node_finding finding_of(const struct findings *findings, const struct value *value) {
    size_t i = 0;
    while (findings->nodes[i].node != value->producer)
        assert_true(++i < findings->node_count);
    return findings->nodes[i];
}

const struct value *twin_of(const struct graph *clone, const struct value *value) {
    const struct node *node = clone->first;
    while (node->outputs[0]->id != value->id)
        node = node->next;
    return node->outputs[0];
}

struct comparison compare(const struct test *test, const struct calibration *calibration,
                          struct array input) {
    const struct settings settings = {0};
    struct graph *graph = qrt_graph_clone(test->region, calibration->graph);
    qrt_fuse(graph, &settings);
    struct plan_bytes bytes;
    assert_ok(test, qrt_pack(graph, &settings, &(struct plan_notes){0}, &bytes, test->error));
    const struct array *exact =
        qrt_graph_evaluate(test->region, calibration->statistics->graph, &input, test->error);
    assert_ok(test, exact);
    const float *found = run_plan(test, open_plan_bytes(test, bytes), input, 1)->data;
    int64_t count = qrt_array_elements(exact);
    return (struct comparison){exact->data, found, count, sqnr_db(exact->data, found, count)};
}

/* EfficientAD in small: its map is made of the squares of small differences. */
#include "tests/calib/fragile.h"
#include "tests/importers/data_files.h"

enum { HEIGHT = 96, WIDTH = 72, FEATURES = 40, SAMPLES = 8 };
enum { MAP_HEIGHT = HEIGHT / 4 - 8, MAP_WIDTH = WIDTH / 4 - 8 };
#define PICTURE DIMS(1, HEIGHT, WIDTH, 3)

static int64_t weight_count(const struct builder *net, const struct value *layer) {
    struct array weights = qrt_value_array(net->graph, layer->producer->inputs[WEIGHTED_WEIGHTS]);
    return qrt_array_elements(&weights);
}

static struct value *named(struct value *x, const char *name) {
    x->name = x->producer->name = name;
    return x;
}

static struct value *resize(struct builder *net, struct value *x, int height, int width) {
    struct resize_attributes attributes = {
        {.function = RESIZE_LINEAR},
        {qrt_dim(net->graph->dims, height), qrt_dim(net->graph->dims, width)}};
    return add_node(net, &qrt_op_resize, &attributes, INPUTS(x));
}

/* Fills in its four convolutions. */
static void add_patch_network(struct builder *net, struct value *x, int outputs,
                              struct value *layers[4]) {
    const struct square wide = {.size = 4, .unpadded = true}, half = {2, 2, .unpadded = true};
    for (int i = 0; i < 2; i++) {
        layers[i] = add_conv(net, x, 16 << i, wide);
        x = add_pool(net, &qrt_op_average_pool, add_relu(net, layers[i]), half);
    }
    layers[2] = add_conv(net, x, 32, (struct square){.size = 3, .unpadded = true});
    layers[3] = add_conv(net, add_relu(net, layers[2]), outputs, wide);
}

static struct value *add_autoencoder(struct builder *net, struct value *x) {
    for (int i = 0; i < 4; i++)
        x = add_relu(net, add_conv(net, x, 8, (struct square){.size = 4, .stride = 2}));
    for (int shrink = 8; shrink >= 2; shrink /= 2) {
        x = resize(net, x, HEIGHT / shrink - 1, WIDTH / shrink - 1);
        x = add_relu(net, add_conv(net, x, 8, (struct square){.size = 4}));
    }
    return add_conv(net, resize(net, x, MAP_HEIGHT, MAP_WIDTH), FEATURES,
                    (struct square){.size = 3});
}

/* In place of training: the student's first outputs get the teacher's weights, within a tenth. */
static void imitate(const struct builder *net, struct value *student, struct value *teacher) {
    for (int64_t i = 0; i < weight_count(net, teacher); i++)
        weights_of(student)[i] =
            weights_of(teacher)[i] * random_float(net->test->random, 0.9F, 1.1F);
    for (int64_t c = 0; c < qrt_value_dim(net->graph, teacher, -1); c++)
        bias_of(student)[c] = bias_of(teacher)[c];
}

/* Likewise, the autoencoder and the student's other outputs agree on all but their details. */
static void agree(const struct builder *net, struct value *student, struct value *autoencoder) {
    for (int64_t count = weight_count(net, student), i = count / 2; i < count; i++)
        weights_of(student)[i] /= 16;
    for (int64_t i = 0; i < weight_count(net, autoencoder); i++)
        weights_of(autoencoder)[i] /= 16;
    for (int c = 0; c < FEATURES; c++)
        bias_of(student)[FEATURES + c] = bias_of(autoencoder)[c] *= 10;
}

/* A student strays on data that it has never seen. Here one of its channels wakes only on that. */
static void stray(struct value *student, struct value *teacher) {
    for (int i = 0; i < 4 * 4 * 3; i++) {
        weights_of(student)[i] = 0.25F;
        weights_of(teacher)[i] = 0;
    }
    bias_of(student)[0] = bias_of(teacher)[0] = -60;
}

static struct value *add_map(struct builder *net, struct value *target, struct value *student,
                             int half) {
    struct dim_table *dims = net->graph->dims;
    struct slice_attributes slice = {.step = {1, 1, 1, 1}};
    memcpy(slice.size, target->shape.dims, sizeof slice.size);
    slice.start[3] = qrt_dim(dims, half ? FEATURES : 0);
    struct value *x = add_node(net, &qrt_op_slice, &slice, INPUTS(student));
    x = named(add_binary(net, BINARY_SUBTRACT, target, x), half ? "tail/global" : "tail/local");
    x = named(add_binary(net, BINARY_MULTIPLY, x, x), half ? "tail/global^2" : "tail/local^2");
    x = add_node(net, &qrt_op_reduce, &(struct reduce_attributes){REDUCE_MEAN, {[3] = true}},
                 INPUTS(x));
    dim_id four = qrt_dim(dims, 4);
    struct pad_attributes pad = {.before = {[1] = four, four}, .after = {[1] = four, four}};
    x = resize(net, add_node(net, &qrt_op_pad, &pad, INPUTS(x)), HEIGHT, WIDTH);
    return add_scaling(net, x, 2, -0.05F);
}

static struct graph *efficientad(const struct test *test) {
    struct builder net = start_graph(test);
    struct value *x = add_scaling(&net, add_input(&net, PICTURE), 4, -2), *teacher[4], *student[4];
    add_patch_network(&net, x, FEATURES, teacher);
    add_patch_network(&net, x, 2 * FEATURES, student);
    struct value *autoencoder = add_autoencoder(&net, x);
    for (int i = 0; i < 4; i++)
        imitate(&net, student[i], teacher[i]);
    stray(student[0], teacher[0]);
    agree(&net, student[3], autoencoder);
    struct value *local = add_map(&net, teacher[3], student[3], 0);
    add_output(&net,
               add_binary(&net, BINARY_ADD, local, add_map(&net, autoencoder, student[3], 1)));
    return net.graph;
}

/* Smooth, and mostly in 0..1. */
static struct array *pictures(const struct test *test) {
    struct array *arrays = NEW(test->region, struct array, SAMPLES);
    for (int i = 0; i < SAMPLES; i++) {
        arrays[i] = smooth_image(test, PICTURE);
        float *pixels = arrays[i].data;
        for (int64_t k = 0; k < qrt_array_elements(&arrays[i]); k++)
            pixels[k] = 0.5F + 0.3F * pixels[k];
    }
    return arrays;
}

static struct compile_job default_job(const struct test *test, struct array *arrays) {
    struct compile_job job = plain_job(test, efficientad(test), samples_of(test, arrays, SAMPLES));
    job.settings = (struct settings){.threads = 1};
    return job;
}

static const float *map_of(const struct test *test, struct plan_bytes plan, struct array picture) {
    return run_plan(test, open_plan_bytes(test, plan), picture, 1)->data;
}

/* Away from the padding, whose zeros any plan gets right. */
static double correlation(const float *a, const float *b) {
    const int margin = 20;
    double count = 0, sum_a = 0, sum_b = 0, aa = 0, bb = 0, ab = 0;
    for (int y = margin; y < HEIGHT - margin; y++) {
        for (int i = y * WIDTH + margin; i < (y + 1) * WIDTH - margin; i++) {
            count++;
            sum_a += a[i];
            sum_b += b[i];
            aa += (double)a[i] * a[i];
            bb += (double)b[i] * b[i];
            ab += (double)a[i] * b[i];
        }
    }
    return (count * ab - sum_a * sum_b) /
           sqrt((count * aa - sum_a * sum_a) * (count * bb - sum_b * sum_b));
}

static void the_map_keeps_its_detail_with_no_options(const struct test *test) {
    struct compile_job job = default_job(test, pictures(test));
    struct compile_result result = compile_job(test, job);
    assert_true(result.diagnosis.build->findings.int8_mac_share == 1);
    assert_string_equal(warnings_of(job.reporter), "");
    struct array unseen = *pictures(test);
    const struct array *exact = qrt_graph_evaluate(test->region, job.graph, &unseen, test->error);
    assert_above(correlation(exact->data, map_of(test, result.plan, unseen)), 0.98);
}

static void no_difference_or_square_is_stored(const struct test *test) {
    struct compile_job job = default_job(test, pictures(test));
    struct plan_bytes fused = compile_job(test, job).plan;
    job.settings.disabled[PASS_FUSE_DISTANCES] = true;
    struct plan_bytes plain = compile_job(test, job).plan;
    assert_int_equal(count_steps(open_plan_bytes(test, fused), STEP_BINARY), 1);
    assert_int_equal(count_steps(open_plan_bytes(test, plain), STEP_BINARY), 5);
    struct array unseen = *pictures(test);
    assert_memory_equal(map_of(test, fused, unseen), map_of(test, plain, unseen),
                        sizeof(float[HEIGHT][WIDTH]));
}

/* Its first `count` samples are noise between 0 and `extreme`. */
static struct compile_job forced_job(const struct test *test, int count, float extreme) {
    static const char *tail[] = {"tail/*", "reduce"};
    struct array *arrays = pictures(test);
    for (int i = 0; i < count; i++)
        arrays[i] = random_array(test, PICTURE, 0, extreme);
    struct compile_job job = default_job(test, arrays);
    job.settings.force = (struct patterns){tail, COUNT_OF(tail)};
    return job;
}

static void a_tail_in_8_bits_collapses_with_ranges_from_noise(const struct test *test) {
    struct compile_job job = forced_job(test, SAMPLES, 255);
    job.to_score = samples_of(test, pictures(test), 4);
    assert_string_equal(compile_job(test, job).diagnosis.compared_on,
                        "4 samples of the evaluation data");
    assert_mentions(warnings_of(job.reporter), "collapsed to a constant",
                    "at fault is 'tail/local^2'", "calibration", "--force");
}

static void one_odd_sample_does_not_hide_the_ruin_of_the_others(const struct test *test) {
    for (int strong = 0; strong < 2; strong++) {
        struct compile_job job = forced_job(test, 1, strong ? 255 : -16);
        assert_above(compile_job(test, job).diagnosis.trace.sqnr_db, 20);
        assert_mentions(warnings_of(job.reporter),
                        strong ? "collapsed to a constant" : "far from fp32 in 7 of 8 samples");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_map_keeps_its_detail_with_no_options),
        TEST(no_difference_or_square_is_stored),
        TEST(a_tail_in_8_bits_collapses_with_ranges_from_noise),
        TEST(one_odd_sample_does_not_hide_the_ruin_of_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

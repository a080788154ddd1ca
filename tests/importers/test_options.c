/* Options, config files, the preprocessing that they give, and compile.h itself. */
#include "importers/api/json.h"
#include "importers/api/options.h"
#include "tests/importers/data_files.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void destroy_options(void *options) {
    qrt_options_destroy(options);
}

/* From "name value name value ...". NULL if one is refused. */
static qrt_options *options_of(const struct test *test, const char *command, const char *text) {
    qrt_options *options = qrt_options_create(command, test->error);
    qrt_region_defer(test->region, destroy_options, options);
    struct texts words = qrt_text_fields(test->region, text, ' ');
    for (size_t i = 0; i + 1 < words.count; i += 2)
        if (!qrt_options_set(options, words.items[i], words.items[i + 1], test->error))
            return NULL;
    return options;
}

static const struct request *resolve(const struct test *test, const char *text) {
    struct request *request = NEW(test->region, struct request, 1);
    const qrt_options *options = options_of(test, "compile", text);
    return options && qrt_options_resolve(test->region, options, request, &(struct assignments){0},
                                          test->error)
               ? request
               : NULL;
}

static void values_reach_the_request(const struct test *test) {
    const struct request *request = resolve(
        test, "shape a=b=1xmax_lenx3 dim T=2..9 outputs p,q outputs r target vnni ranges mse "
              "disable widen,in-place seed 7 seed 18446744073709551615 split 75% raw-type s8");
    assert_ok(test, request);
    const struct import_request *model = &request->model;
    assert_string_equal(model->shapes[0].input, "a=b");
    assert_string_equal(model->shapes[0].dims[1].symbol, "max_len");
    assert_true(model->shapes[0].rank == 3 && model->shapes[0].dims[2].size == 3);
    assert_true(model->bounds[0].min == 2 && model->bounds[0].max == 9 && model->output_count == 3);
    const struct settings *settings = &request->settings;
    assert_true(settings->unbounded && !settings->fp32 && settings->ranges == RANGES_MSE);
    assert_true(settings->disabled[PASS_WIDEN] && !settings->disabled[PASS_FOLD_PADS]);
    assert_true(request->selection.seed == UINT64_MAX && request->selection.split == 0.75);
    assert_int_equal(request->data.raw_type, QRT_S8);
}

static void bad_options_say_what_was_expected(const struct test *test) {
    static const char *const cases[][2] = {
        {"sampels 3", "did you mean 'samples'"},
        {"baseline m", "another command"},
        {"samples 0", "found '0'"},
        {"samples 2.5", "whole number"},
        {"seed -1", "found '-1'"},
        {"precision int4", "int8 or fp32"},
        {"preprocess imagnet", "imagenet"},
        {"mean 0,5", "or three"},
        {"scale 1/0", "1/255"},
        {"std nan", "'nan'"},
        {"crop 1x2x3", "480x640"},
        {"shape x=1x-1", "sizes from 1"},
        {"dim T=9..2", "rising"},
        {"split 80", "80%"},
        {"disable fusion", "fuse-tables"},
        {"skip-bad maybe", "true or false"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(test, resolve(test, cases[i][0]), cases[i][1]);
        assert_int_equal(test->error->status, QRT_BAD_OPTION);
    }
}

static const struct request *configure(const struct test *test, const char *yaml) {
    return resolve(test, qrt_format(test->region, "samples 5 config \"%s\"",
                                    write_text(test, "c/q.yaml", yaml)));
}

static void config_files_hold_the_same_options(const struct test *test) {
    const struct request *request = configure(
        test, "\xEF\xBB\xBF---\r\nsamples: 9 # loses\r\nmean: [1, 2, 3]\r\nskip_bad: yes\r\n"
              "baseline: for-eval.onnx\nshape: {x: [1, T]}\ncrop: [4, 6]\n"
              "exclude:\n  - a\n  - b*\ndata:\n  x: photos\nlabels: /names.txt\n");
    assert_ok(test, request);
    assert_true(request->selection.limit == 5 && request->data.skip_bad && !request->baseline);
    assert_true(request->recipe.mean.values[2] == 3 && request->recipe.crop.values[1] == 6);
    assert_string_equal(request->model.shapes[0].dims[1].symbol, "T");
    assert_string_equal(request->settings.exclude.items[1], "b*");
    assert_string_equal(request->data.paths.items[0],
                        qrt_format(test->region, "x=%s/c/photos", test->folder));
    assert_string_equal(request->data.labels, "/names.txt");
    assert_ok(test, configure(test, "# nothing yet\n"));
}

static void faults_in_config_files_name_the_line(const struct test *test) {
    assert_refused(test, configure(test, "seed: 1\nresise: 256\n"), "q.yaml", "line 2", "'resize'");
    assert_int_equal(test->error->status, QRT_FAILED);
    assert_refused(test, configure(test, "seed: 1\nseed: 2\n"), "line 2", "twice");
    assert_refused(test, configure(test, "seed: 1\ncrop: [1,\n"), "not valid YAML");
    assert_refused(test, configure(test, "preprocess:\n  crop: 3\n"), "not nested");
    assert_refused(test, configure(test, "mean:\n"), "'mean'");
    assert_refused(test, configure(test, "seed: 1\n---\ncrop: 2\n"), "several");
    assert_refused(test, configure(test, "mean: [[[[[[[[[1]]]]]]]]]\n"), "nest 8 deep");
    const char *aliases = "mean: [&one 1";
    for (int i = 0; i <= 64; i++)
        aliases = qrt_format(test->region, "%s, *one", aliases);
    assert_refused(test, configure(test, qrt_format(test->region, "%s]", aliases)), "64 aliases");
    assert_refused(test, configure(test, "- seed\n"), "option: value");
}

static const struct preprocess *preprocess_for(const struct test *test, qrt_shape shape,
                                               const char *text) {
    struct data_request *data = request_for(test, shape, "");
    const struct request *request = resolve(test, text);
    assert_ok(test, request);
    bool applied =
        qrt_recipe_apply(&request->recipe, &data->signature, data->reporter, test->error);
    return applied ? data->signature.preprocess[0] : NULL;
}

static void presets_adapt_to_the_input(const struct test *test) {
    const struct preprocess *made =
        preprocess_for(test, DIMS(1, 299, 299, 3), "preprocess imagenet channels bgr");
    assert_true(made->fit == FIT_SHORT_SIDE && made->resize[0] == 341 && made->size[1] == 299);
    assert_true(made->layout == LAYOUT_HWC && made->mean[0] == 0.406F && made->scale == 1.0F / 255);
    made = preprocess_for(test, DIMS(1, 1, 8, 6), "preprocess imagenet std 2 resize 9x7");
    assert_true(made->channels == CHANNELS_GRAY && fabs(made->mean[0] - 0.449) < 1e-6);
    assert_true(made->fit == FIT_STRETCH && made->resize[1] == 7 && made->deviation[0] == 2);
    made = preprocess_for(test, DIMS(1, 3, 8, 8), "preprocess caffe letterbox true");
    assert_true(made->channels == CHANNELS_BGR && made->mean[0] == 103.939F &&
                made->fit == FIT_LETTERBOX);
    assert_int_equal(preprocess_for(test, DIMS(1, 3, 8, 8), "crop 8 scale 1")->fit, FIT_CROP);
    assert_null(preprocess_for(test, DIMS(1, 3, 8, 8), ""));
}

static void preprocessing_that_does_not_fit_is_refused(const struct test *test) {
    qrt_shape image = DIMS(1, 3, 8, 8);
    assert_refused(test, preprocess_for(test, image, "crop 9"), "9x9", "1x3x8x8");
    assert_refused(test, preprocess_for(test, image, "resize 7"), "8x8", "7x7");
    assert_refused(test, preprocess_for(test, image, "channels gray"), "three channels");
    assert_refused(test, preprocess_for(test, image, "mean 0.5 std 0.5"), "--scale 1/255");
    assert_refused(test, preprocess_for(test, image, "layout nhwc"), "--layout");
    assert_refused(test, preprocess_for(test, DIMS(1, 64), "preprocess unit"), "'x'");
}

static void any_name_makes_valid_json(const struct test *test) {
    json_t *text = qrt_json_keep(test->region, qrt_json_text("\xC3\xA9\xFF\xED\xA0\x80\xE2"));
    assert_string_equal(json_string_value(text), "\xC3\xA9\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD");
}

struct host {
    struct array pixels;
    bool cancel;
};

static bool give_sample(void *user, size_t index, qrt_array *inputs, size_t count, int64_t *label) {
    const struct host *host = user;
    assert_int_equal(count, 1);
    inputs[0] = (qrt_array){QRT_F32, DIMS(28, 28), (float *)host->pixels.data + index * 28 * 28};
    *label = (int64_t)index;
    return true;
}

static bool allow(void *user, const char *stage, int64_t done, int64_t total) {
    assert_true(done <= total);
    return !((const struct host *)user)->cancel || strcmp(stage, "writing") != 0;
}

static void compiles_and_scores_samples_from_memory(const struct test *test) {
    const char *model = SOURCE_FOLDER "/examples/fashion/model.onnx";
    const char *plan = in_folder(test, "plan");
    struct host host = {random_array(test, DIMS(10, 28, 28), 0, 1), true};
    qrt_options *options = options_of(test, "compile", "threads 1");
    qrt_options_on_sample(options, 10, give_sample, &host);
    qrt_options_on_progress(options, allow, &host);
    assert_ok(test, qrt_options_set(options, "output", plan, test->error));
    char *result = NULL;
    assert_refused(test, qrt_compile(model, options, &result, test->error), "cancelled");
    assert_true(test->error->status == QRT_CANCELLED && !result && access(plan, F_OK) != 0);
    host.cancel = false;
    assert_true(qrt_compile(model, options, NULL, NULL));

    options = options_of(test, "eval", "threads 1");
    qrt_options_on_sample(options, 10, give_sample, &host);
    assert_ok(test, qrt_evaluate(plan, options, &result, test->error));
    assert_mentions(result, "\"samples\": 10", "\"top5\": 0.", "\"agreement\": null");
    free(result);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(values_reach_the_request),           TEST(bad_options_say_what_was_expected),
        TEST(config_files_hold_the_same_options), TEST(faults_in_config_files_name_the_line),
        TEST(presets_adapt_to_the_input),         TEST(preprocessing_that_does_not_fit_is_refused),
        TEST(any_name_makes_valid_json),          TEST(compiles_and_scores_samples_from_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* examples/densenet-tfrecord, with its own configs, on a DenseNet in miniature. */
#include "tests/cli/script.h"
#include "tests/jobs/photographs.h"
#include "tests/support/fixtures.h"

#include <unistd.h>

#define COMPILE "qrt compile " FIXTURE("keras_jobs/densenet") " -o p --config "

enum { SMALL_RECORD = 20 }; /* The only one whose image is smaller than the crop. */

static void write_records(const struct test *test, const char *name, int first, int count) {
    struct photographs all = open_photographs(test);
    struct bytes file = {(const uint8_t *)"", 0};
    for (int i = 0; i < count; i++) {
        struct bytes jpeg = i == SMALL_RECORD ? photograph(test, &all, first + i, 196, 200)
                                              : photograph(test, &all, first + i, 224, 224);
        file = concatenate(test, file, image_record(test, jpeg, 0, all.labels[first + i] + 1));
    }
    write_test_file(test, name, file.data, file.size);
}

static void set_up(const struct test *test) {
    write_records(test, "train.tfrecord", 0, 24);
    succeed(test, "cp " SOURCE_FOLDER "/examples/densenet-tfrecord/*.yaml .");
}

static void a_crop_that_does_not_fit_is_refused(const struct test *test) {
    set_up(test);
    struct outcome outcome = script(test, COMPILE "bad-crop.yaml");
    assert_int_equal(outcome.status, 1);
    assert_mentions(outcome.errors, "train.tfrecord", "record 20", "196x200", "224x224", "resize");
    assert_int_not_equal(access(in_folder(test, "p"), F_OK), 0);
}

static void with_a_resize_it_keeps_its_accuracy_and_exports(const struct test *test) {
    set_up(test);
    write_records(test, "validation.tfrecord", 100, 150);
    json_t *summary = json_of(test, COMPILE "config.yaml --export int8_model");
    assert_true(number(summary, "int8_mac_share") > 0.99);
    assert_true(number(summary, "eval_samples") == 150 && number(summary, "fp32_score") > 0.6);
    assert_true(number(summary, "score") >= 0.99 * number(summary, "fp32_score"));

    /* Read back, the export is the plan. In float it would round the pooling's ties by chance. */
    summary = json_of(test, "qrt compile int8_model -o q --resize 224 --crop 224 --scale 1/255 "
                            "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225");
    assert_true(number(summary, "int8_mac_share") > 0.99);
    succeed(test, "qrt run p --input train.tfrecord --output p.npy && "
                  "qrt run q --input train.tfrecord --output q.npy && cmp p.npy q.npy");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_crop_that_does_not_fit_is_refused),
        TEST(with_a_resize_it_keeps_its_accuracy_and_exports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

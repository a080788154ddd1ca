/* examples/inception-folders, with its own config, on an Inception in miniature. */
#include "tests/cli/script.h"
#include "tests/jobs/photographs.h"
#include "tests/support/fixtures.h"

#define COMPILE "qrt compile " FIXTURE("keras_jobs/inception") " --samples 10 "

enum { CLASSES = 5, FIRST_LABEL = 5, FEW = 23 };

static const char *const folders[CLASSES] = {"a_sandal", "b_shirt", "c_sneaker", "d_bag", "e_boot"};

/* In class folders, or all in one. Returns their classes. */
static int64_t *write_photos(const struct test *test, int count, bool in_folders) {
    struct photographs all = open_photographs(test);
    int64_t *classes = NEW(test->region, int64_t, count);
    for (int i = 0, next = 0; i < count; i++, next++) {
        while (all.labels[next] < FIRST_LABEL)
            next++;
        classes[i] = all.labels[next] - FIRST_LABEL;
        struct bytes jpeg = photograph(test, &all, next, 140 + i % 7, 280 - i);
        const char *folder = in_folders ? folders[classes[i]] : ".";
        write_test_file(test, qrt_format(test->region, "photos/%s/%03d.jpg", folder, i), jpeg.data,
                        jpeg.size);
    }
    return classes;
}

static void the_goal_is_met_and_the_seed_fixes_the_plan(const struct test *test) {
    write_photos(test, 200, true);
    succeed(test, "cp " SOURCE_FOLDER "/examples/inception-folders/config.yaml .");
    json_t *summary = json_of(test, COMPILE "--config config.yaml -o first");
    assert_true(json_is_true(json_object_get(summary, "goal_met")));
    assert_float_equal(number(summary, "eval_samples"), 40, CLASSES / 2);
    assert_true(number(summary, "fp32_score") > 0.75 && number(summary, "int8_mac_share") > 0.99);
    succeed(test, COMPILE "--config config.yaml -o second && cmp first second");
    succeed(test, COMPILE "--config config.yaml --seed 1 -o other && ! cmp first other");
}

static void labels_come_in_three_shapes(const struct test *test) {
    int64_t *classes = write_photos(test, FEW, false);
    float one_hot[FEW][CLASSES] = {0};
    for (int i = 0; i < FEW; i++)
        one_hot[i][classes[i]] = 1;
    const struct array forms[] = {{QRT_I64, DIMS(FEW), classes},
                                  {QRT_I64, DIMS(FEW, 1), classes},
                                  {QRT_F32, DIMS(FEW, CLASSES), one_hot}};
    succeed(test, COMPILE "--data photos --preprocess tf -o p");
    const char *evaluate = "qrt eval p --data photos --labels labels.npy";
    double scores[COUNT_OF(forms)];
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        write_array(test, "labels.npy", forms[i]);
        scores[i] = number(json_of(test, evaluate), "top1");
        assert_true(scores[i] > 0.75 && scores[i] == scores[0]);
    }

    float wider[FEW][CLASSES + 2] = {0};
    for (int i = 0; i < FEW; i++)
        wider[i][classes[i]] = 1;
    write_array(test, "labels.npy", (struct array){QRT_F32, DIMS(FEW, CLASSES + 2), wider});
    struct outcome outcome = script(test, evaluate);
    assert_int_equal(outcome.status, 1);
    assert_mentions(outcome.errors, "labels.npy", "23x7", "23x5");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_goal_is_met_and_the_seed_fixes_the_plan),
        TEST(labels_come_in_three_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* qrt compile --export: what holds for every format. */
#include "tests/cli/script.h"
#include "tests/support/fixtures.h"
#include "tests/support/onnx.h"

#define COMPILE "qrt compile $F/model.onnx "
#define QUICKLY "--data $F/calibration.npz --samples 8 "

static void an_export_needs_no_plan_and_says_how_it_was_made(const struct test *test) {
    json_t *summary =
        json_of(test, COMPILE QUICKLY "--labels $F/labels.txt --preprocess unit --disable "
                                      "row-ranges --export a.onnx --export b.ONNX");
    json_t *exports = json_object_get(summary, "exports"), *first = json_array_get(exports, 0);
    assert_int_equal(json_array_size(exports), 2);
    assert_string_equal(json_string_value(json_object_get(first, "format")), "ONNX");
    json_t *passes = qrt_json_keep(
        test->region, json_pack("[sss]", "channel-rescaling", "float-bias", "fuse-residuals"));
    assert_true(json_equal(json_object_get(first, "calibrated_without"), passes));
    assert_string_equal(succeed(test, "cmp a.onnx b.ONNX && wc -c <a.onnx"),
                        qrt_format(test->region, "%.0f\n", number(first, "bytes")));
    succeed(
        test,
        "grep -q '\"classes\":.*\"Ankle boot\"' a.onnx && grep -q '\"channels\":\"gray\"' a.onnx");
    assert_true(number(json_of(test, "qrt compile a.onnx -o p"), "int8_mac_share") > 0.99);
}

static void a_tuned_plan_is_exported_as_tuned(const struct test *test) {
    json_t *summary =
        json_of(test, COMPILE QUICKLY
                "--eval $F/test.npz --eval-samples 4 --max-loss 52dB -o p --export a.onnx");
    double share = number(summary, "int8_mac_share");
    assert_true(share < 0.99);
    assert_true(number(json_of(test, "qrt compile a.onnx -o q"), "int8_mac_share") == share);
}

static void a_tflite_export_says_what_it_rounds(const struct test *test) {
    struct outcome outcome = script(test, COMPILE QUICKLY "--exclude dense --export a.tflite");
    assert_int_equal(outcome.status, 0);
    assert_mentions(outcome.errors, "its batch is 1", "keeps in f32: '/head/head.2/Gemm' (");
    assert_mentions(outcome.output, "\n    inputs: name image; shape 1x1x28x28; scale 0.0039216;",
                    "\n    rounded: name /head/head.2/Gemm;");
    assert_true(number(json_of(test, "qrt compile a.tflite -o p"), "int8_mac_share") == 1);
}

static void check_refused(const struct test *test, const char *options, int status,
                          const char *cause) {
    struct outcome outcome = script(test, qrt_format(test->region, "qrt compile %s", options));
    assert_int_equal(outcome.status, status);
    assert_mentions(outcome.errors, cause);
}

/* The data is missing, so each of these is found before it is read. */
static void bad_targets_are_refused_at_once(const struct test *test) {
    succeed(test, "cp $F/model.onnx m.onnx && ln -s m.onnx link.onnx && mkdir d.onnx");
    check_refused(test, "m.onnx --data none --export m.xml", 2, "ends in .onnx or .tflite");
    check_refused(test, "m.onnx --data none --export link.onnx", 1, "is also an input");
    check_refused(test, "m.onnx --data none --export a.onnx -o a.onnx", 1, "both name");
    check_refused(test, "m.onnx --data none --export a.onnx -o ./a.onnx", 1, "both name");
    check_refused(test, "m.onnx --data none --export no/a.onnx", 1, "cannot write 'no/a.onnx'");
    check_refused(test, "m.onnx --data none --export d.onnx", 1, "Is a directory");
    assert_string_equal(succeed(test, "cmp m.onnx $F/model.onnx && ls -A | grep 'onnx\\|tmp'"),
                        "d.onnx\nlink.onnx\nm.onnx\n");
}

static void a_folder_is_new_empty_or_an_earlier_export(const struct test *test) {
    succeed(test, "mkdir empty mine && echo notes >mine/README && cp -r " FIXTURE(
                      "tensorflow/keras") " own");
    check_refused(test, "own --data none --export mine", 1, "it holds 'mine/README'");
    check_refused(test, "own --data none --export own/", 1, "is also an input");
    succeed(test, "qrt compile own --precision fp32 --export empty --export new && " COMPILE QUICKLY
                  "--labels $F/labels.txt --export new/");
    assert_string_equal(
        succeed(test, "find new | sort"),
        "new\nnew/assets.extra\nnew/assets.extra/qrt.json\nnew/saved_model.pb\nnew/variables\n");
    assert_mentions(succeed(test, "cat new/assets.extra/qrt.json"), "Ankle boot");
    check_refused(test, "new --export new", 1, "is also an input");
}

static void a_failure_leaves_every_output_as_it_was(const struct test *test) {
    save_onnx(test, write_onnx(test, 26, "input x 4; y = CumProd x 0"), "m.onnx");
    succeed(test, "mkdir o && echo old >o/p && echo old >o/a.onnx && ln -s /dev/full full.onnx");
    check_refused(test, "m.onnx --precision fp32 -o o/p --export o/a.onnx", 1, "running product");
    check_refused(test, FIXTURE("tflite/detection.tflite") " --precision fp32 --export o/a.tflite",
                  1, "non-maximum suppression");
    check_refused(test,
                  "$F/model.onnx --precision fp32 -o o/p --export o/a.onnx --export full.onnx", 1,
                  "No space left");
    assert_string_equal(succeed(test, "ls -A o && cat o/*"), "a.onnx\np\nold\nold\n");
}

static void statistics_alone_are_not_quantized(const struct test *test) {
    json_t *summary = json_of(test, COMPILE QUICKLY "--save-statistics s");
    assert_true(number(summary, "samples") == 8);
    assert_null(json_object_get(summary, "plan_bytes"));
    succeed(test, COMPILE "--statistics s --export a.onnx && " COMPILE QUICKLY
                          "--export b.onnx && cmp a.onnx b.onnx");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_export_needs_no_plan_and_says_how_it_was_made),
        TEST(a_tuned_plan_is_exported_as_tuned),
        TEST(a_tflite_export_says_what_it_rounds),
        TEST(bad_targets_are_refused_at_once),
        TEST(a_folder_is_new_empty_or_an_earlier_export),
        TEST(a_failure_leaves_every_output_as_it_was),
        TEST(statistics_alone_are_not_quantized),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

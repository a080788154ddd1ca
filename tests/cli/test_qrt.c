/* The qrt command, on the Fashion-MNIST example. */
#include "importers/data/npz.h"
#include "tests/cli/script.h"
#include "tests/importers/data_files.h"
#include "tests/support/fixtures.h"
#include "tests/support/onnx.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define COMPILE "qrt compile $F/model.onnx "
#define QUICKLY "--data $F/calibration.npz --samples 24 "

static void the_main_job_from_start_to_end(const struct test *test) {
    json_t *summary = json_of(
        test, COMPILE "--data=$F/calibration.npz --labels $F/labels.txt --preprocess unit -o p");
    assert_true(number(summary, "int8_mac_share") > 0.99);
    assert_mentions(succeed(test, "qrt run p --input $F/sample.png"), "Ankle boot");
    json_t *top = json_object_get(json_of(test, "qrt run p --input $F/sample.png"), "top");
    assert_true(json_array_size(top) == 5 && number(json_array_get(top, 0), "class") == 9);

    json_t *score = json_of(test, "qrt eval p --data $F/test.npz --baseline $F/model.onnx");
    assert_true(number(score, "samples") == 500 && number(score, "fp32_top1") == 0.924);
    assert_true(fabs(number(score, "top1") - 0.924) < 0.01 && number(score, "top5") > 0.99);
    assert_true(number(score, "agreement") > 0.98 && number(score, "sqnr_db") > 30);

    json_t *facts = json_of(test, "\"$QRT\" inspect p");
    json_t *model = json_of(test, "\"$QRT\" inspect $F/model.onnx");
    assert_true(number(facts, "arena_bytes") > 0 && number(facts, "int8_mac_share") > 0.99);
    assert_true(number(model, "int8_mac_share") == 0 &&
                number(model, "macs") == number(facts, "macs"));
    assert_true(json_equal(json_object_get(model, "outputs"), json_object_get(facts, "outputs")));
    assert_mentions(succeed(test, "\"$QRT\" inspect p"), "64x1x28x28", "weight bound", "gray");
}

static void a_quantized_plan_tells_what_its_integers_mean(const struct test *test) {
    succeed(test, "qrt compile " FIXTURE("tflite/network_int8.tflite") " -o p");
    json_t *facts = json_of(test, "\"$QRT\" inspect p");
    json_t *input = json_array_get(json_object_get(facts, "inputs"), 0);
    json_t *output = json_array_get(json_object_get(facts, "outputs"), 0);
    assert_float_equal(number(input, "scale"), 0.007010832, 1e-7);
    assert_float_equal(number(output, "scale"), 0.01591361, 1e-7);
    assert_true(number(input, "zero_point") == -1 && number(output, "zero_point") == -58);
}

#define RUN_IMAGE "qrt run p --input $F/sample.png "

static void an_s8_input_is_told_how_to_take_images(const struct test *test) {
    succeed(test, "qrt compile " FIXTURE("tflite/network_int8.tflite") " -o p");
    assert_mentions(script(test, RUN_IMAGE).errors, "such as --preprocess raw --mean 128");
    assert_mentions(script(test, RUN_IMAGE "--preprocess unit").errors, "levels", "--mean 128");
    assert_mentions(script(test, RUN_IMAGE "--preprocess raw").errors, "0..255", "saturate");
    json_t *result = json_of(test, RUN_IMAGE "--preprocess raw --mean 128");
    assert_int_equal(json_array_size(json_object_get(result, "warnings")), 0);
}

static void a_past_may_be_empty(const struct test *test) {
    save_onnx(test, write_onnx(test, 18, "input x 1,past; y = Pad x 0,0,0,1 7."), "m.onnx");
    write_array(test, "none.npy", qrt_array_create(test->region, QRT_F32, DIMS(1, 0)));
    succeed(test, "qrt compile m.onnx --dim past=0..9 --precision fp32 -o p");
    json_t *outputs = json_object_get(json_of(test, "qrt run p --input none.npy"), "outputs");
    assert_true(number(json_array_get(outputs, 0), "mean") == 7);
}

static void a_plan_depends_only_on_its_inputs_and_options(const struct test *test) {
    write_text(test, "c/q.yaml", "data: ../fashion/calibration.npz\nsamples: 24\nseed: 3\n");
    succeed(test, COMPILE QUICKLY
            "--seed 3 -o a && " COMPILE "--config c/q.yaml -o b && cmp a b && " COMPILE QUICKLY
            "--save-statistics s && " COMPILE "--statistics s --statistics s -o b");
    assert_true(number(json_of(test, "qrt eval b --data $F/test.npz --samples 50"), "top1") > 0.8);
}

static struct stored array_in(const struct test *test, const char *name, int index) {
    struct npz npz;
    struct stored array;
    assert_ok(test, qrt_npz_open(test->region, read_bytes(test, in_folder(test, name)), &npz,
                                 test->error));
    assert_ok(test, qrt_npz_read(&npz, index, &array, test->error));
    return array;
}

static void run_stacks_samples_as_they_came(const struct test *test) {
    struct array images = random_array(test, DIMS(5, 1, 28, 28), 0, 1);
    write_array(test, "rows.npy", images);
    images.shape = DIMS(5, 1, 1, 28, 28);
    write_array(test, "items.npy", images);
    succeed(test,
            "for batch in 1 2 5; do " COMPILE
            "--precision fp32 --shape image=${batch}x1x28x28 -o p$batch && "
            "qrt run p$batch --input image=rows.npy --output $batch.npz || exit; done && "
            "cmp 1.npz 2.npz && cmp 1.npz 5.npz && qrt run p1 --input items.npy -o items.npz");
    struct stored rows = array_in(test, "1.npz", 0);
    struct stored items = array_in(test, "items.npz", 0);
    assert_true(rows.shape.rank == 2 && rows.shape.dims[0] == 5 && items.shape.rank == 3);
    assert_memory_equal(rows.data, items.data, sizeof(float[5][10]));
    assert_memory_not_equal(rows.data, rows.data + sizeof(float[10]), sizeof(float[10]));
    json_t *score =
        json_of(test, "qrt eval p2 --data $F/test.npz --samples 21 --baseline $F/model.onnx");
    assert_true(number(score, "samples") == 21 && number(score, "sqnr_db") > 100);
}

static void a_score_near_chance_names_its_cause(const struct test *test) {
    succeed(test, COMPILE "--precision fp32 -o p");
    struct stored labels = array_in(test, "fashion/test.npz", 1);
    const char *lines = "";
    for (size_t i = 0; i < 500; i++)
        lines = qrt_format(test->region, "%s%d\n", lines, (labels.data[8 * i] + 1) % 10);
    write_text(test, "shifted", lines);
    assert_mentions(
        script(test, "qrt eval p --data $F/test.npz --labels shifted --samples 40").errors,
        "near chance", "--label-offset -1");
}

static void failures_name_their_cause_and_keep_the_output(const struct test *test) {
    static const struct {
        int status;
        const char *script, *cause;
    } cases[] = {
        {1, "qrt compile gone.onnx " QUICKLY "-o old", "gone.onnx"},
        {1, "head -c 9000 $F/model.onnx >cut.onnx; qrt compile cut.onnx " QUICKLY "-o old",
         "cut.onnx"},
        {1, "mkdir empty; " COMPILE "--data empty -o old", "'empty': the folder is empty"},
        {1, COMPILE "--data gone -o old", "'gone'"},
        {1, COMPILE "--data wrong.npy -o old",
         "shape 2x3x28x28, but input 'image' takes 1..64x1x28x28"},
        {1, COMPILE "--data $F/sample.png -o old", "--preprocess"},
        {1, COMPILE "-o old", "--data"},
        {1, COMPILE QUICKLY "--exclude nothing -o old", "nothing"},
        {1, COMPILE "--data gone -o no/folder/p", "cannot write 'no/folder/p'"},
        {1, COMPILE QUICKLY "-o .", "cannot write '.'"},
        {1, COMPILE "--labels old -o ./old", "also an input"},
        {1, "ulimit -f 8; " COMPILE "--precision fp32 -o old", "cannot write 'old'"},
        {1, "qrt run gone.qplan --input wrong.npy -o old", "gone.qplan"},
        {1, "head -c 999 p >cut.qplan; \"$QRT\" inspect cut.qplan", "cut.qplan"},
        {1, "qrt run p --input wrong.npy -o old", "2x3x28x28"},
        {1, "cp p q; echo 'output: q' >c.yaml; qrt run p --input $F/test.npz --config c.yaml",
         "names a plan"},
        {1, "qrt run p --input x=wrong.npy -o old", "no input 'x', only 'image'"},
        {1, "head -c 200 $F/sample.png >cut.png; qrt run p --input cut.png --preprocess unit",
         "truncated"},
        {1, "qrt eval p --data $F/sample.png --preprocess unit", "no labels"},
        {1, "qrt eval p --data $F/test.npz --label-offset 1", "its label is 10"},
        {1, "\"$QRT\" inspect p >/dev/full", "standard output"},
        {2, "\"$QRT\"", "Usage"},
        {2, "qrt complie", "complie"},
        {2, "qrt compile -o old", "MODEL is missing"},
        {2, COMPILE QUICKLY, "-o PLAN"},
        {2, COMPILE QUICKLY "--eval-samples 3 -o old", "--eval-samples needs data"},
        {2, COMPILE "--sample 3 -o old", "did you mean 'samples'"},
        {2, COMPILE "-o old --data", "'data'"},
        {2, "qrt run p", "--input"},
        {2, "qrt eval p q --data x", "'p' and 'q'"},
    };
    write_array(test, "wrong.npy", random_array(test, DIMS(2, 3, 28, 28), 0, 1));
    const char *old = write_text(test, "old", "earlier");
    succeed(test, COMPILE "--precision fp32 -o p");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = script(test, cases[i].script);
        assert_mentions(outcome.errors, cases[i].cause);
        assert_int_equal(outcome.status, cases[i].status);
        assert_string_equal(outcome.output, "");
    }
    assert_string_equal(read_bytes(test, old).data, "earlier");
    assert_null(strstr(succeed(test, "ls -A"), ".tmp"));
    assert_mentions(script(test, "\"$QRT\" inspect gone --json").output,
                    "{\"error\": \"cannot read 'gone'");
}

/* The command waits on a full pipe with its warnings, so the signal arrives in mid-work. */
static void a_signal_leaves_no_file(const struct test *test) {
    for (int i = 0; i < 500; i++)
        write_text(test, qrt_format(test->region, "d/%0200d.png", i), "");
    write_grey_png(test, "d/good.png", 28, 9);
    struct outcome outcome = script(
        test, "mkfifo pipe; \"$QRT\" compile $F/model.onnx --data d --skip-bad --preprocess unit "
              "-o plan 2>pipe & { read -r line; kill $!; tail -n 1; } <pipe; wait $!");
    assert_int_equal(outcome.status, 128 + SIGTERM);
    assert_mentions(outcome.output, "cancelled");
    assert_string_equal(succeed(test, "ls -A"), "d\nerr\nfashion\nout\npipe\n");
}

static void output_goes_through_links_and_devices(const struct test *test) {
    succeed(test,
            "echo >target && chmod 640 target && ln -s target link && " COMPILE
            "--precision fp32 -o link && test -L link && \"$QRT\" inspect target && mkfifo pipe && "
            "{ cat pipe >copy & " COMPILE
            "--precision fp32 -o pipe; wait; } && test -p pipe && cmp copy target");
    assert_string_equal(succeed(test, "stat -c %a target"), "640\n");
}

static void control_characters_stay_harmless(const struct test *test) {
    write_text(test, "names", "a\nb\nc\nd\ne\nf\ng\nh\ni\n\033[2J\xC2\x9B\xC3\xA9\n");
    const char *output =
        succeed(test, COMPILE "--precision fp32 --labels names --preprocess unit -o p && "
                              "qrt run p --input $F/sample.png");
    assert_mentions(output, "\\x1B[2J\\xC2\\x9B\xC3\xA9");
    assert_mentions(script(test, "qrt run '\033\xFF' --input x").errors, "\\x1B\\xFF");
}

static void help_and_version(const struct test *test) {
    assert_mentions(succeed(test, "\"$QRT\" --help"), "compile", "run", "eval", "inspect");
    assert_mentions(succeed(test, "\"$QRT\" --version"), qrt_version());
    assert_mentions(succeed(test, "qrt compile --help"), "--precision int8|fp32", "--json");
    assert_null(strstr(succeed(test, "qrt run -h"), "--precision"));
}

static void a_compile_ends_with_a_summary(const struct test *test) {
    json_t *summary =
        json_of(test, COMPILE "--data $F/calibration.npz --samples 64 --report r.html -o p");
    assert_string_equal(json_string_value(json_object_get(summary, "compared_on")),
                        "16 samples held aside");
    assert_true(number(summary, "sqnr_db") > 28 && number(summary, "agreement") > 0.9);
    assert_int_equal(json_array_size(json_object_get(summary, "worst_layers")), 3);
    assert_int_equal(json_array_size(json_object_get(summary, "warnings")), 0);
    assert_mentions(succeed(test, "cat r.html"), "<h1>model.onnx", "Time by layer");
    json_t *score = json_of(test, "qrt eval p --data $F/test.npz --samples 20 --metric top5");
    assert_true(number(score, "score") == number(score, "top5"));
    summary = json_of(test, COMPILE QUICKLY "--split 80% --eval-samples 10 -o p");
    assert_true(number(summary, "eval_samples") == 10);

    assert_mentions(script(test, COMPILE "--data $F/sample.png --preprocess raw -o p").errors,
                    "0..255, which seems too large");
    assert_mentions(script(test, COMPILE QUICKLY "--label-offset 1 -o p").errors, "near chance",
                    "--label-offset 0");
}

#define TUNE COMPILE QUICKLY "--eval $F/test.npz --eval-samples 20 "

static void only_a_missed_goal_has_status_3(const struct test *test) {
    json_t *met = json_of(test, TUNE "--max-loss 10% -o met");
    assert_true(json_is_true(json_object_get(met, "goal_met")));
    assert_float_equal(number(met, "goal"), 0.9 * number(met, "fp32_score"), 1e-6);

    struct outcome missed = script(test, TUNE "--max-loss 70dB --max-trials 2 -o best --json");
    assert_int_equal(missed.status, 3);
    assert_mentions(missed.output, "\"goal_met\": false", "\"trials\": 2", "blocked_by");
    assert_mentions(missed.errors, "at least 70.00 dB", "--max-trials");
    succeed(test, "qrt run best --input $F/sample.png --preprocess unit");

    assert_int_equal(script(test, TUNE "--max-loss 1% --label-offset 5 -o p").status, 1);
    assert_int_equal(script(test, TUNE "--max-loss 70dB --max-trials 1 -o /dev/full").status, 1);
    assert_int_equal(script(test, TUNE "--max-loss much -o p").status, 2);
    assert_int_equal(script(test, COMPILE QUICKLY "--max-loss 1% -o p").status, 2);
    succeed(test, "test ! -e p");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_main_job_from_start_to_end),
        TEST(a_quantized_plan_tells_what_its_integers_mean),
        TEST(an_s8_input_is_told_how_to_take_images),
        TEST(a_past_may_be_empty),
        TEST(a_plan_depends_only_on_its_inputs_and_options),
        TEST(run_stacks_samples_as_they_came),
        TEST(a_score_near_chance_names_its_cause),
        TEST(failures_name_their_cause_and_keep_the_output),
        TEST(a_signal_leaves_no_file),
        TEST(output_goes_through_links_and_devices),
        TEST(control_characters_stay_harmless),
        TEST(help_and_version),
        TEST(a_compile_ends_with_a_summary),
        TEST(only_a_missed_goal_has_status_3),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

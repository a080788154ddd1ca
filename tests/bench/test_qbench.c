/* The qbench command, on the Fashion-MNIST example. No test depends on how long anything took. */
#include "bench/qbench/files.h"
#include "bench/qbench/options.h"
#include "bench/qbench/result.h"
#include "tests/cli/script.h"
#include "tests/importers/data_files.h"

#include <math.h>
#include <string.h>

#define COMPILE "qrt compile $F/model.onnx --data $F/calibration.npz --samples 4 -o p >&2 && "
#define QUICKLY " --runs 4 --threads 1 "

static json_t *row_of(const json_t *result, const char *table, size_t index) {
    json_t *row = json_array_get(json_object_get(result, table), index);
    assert_non_null(row);
    return row;
}

static size_t rows_in(const json_t *result, const char *table) {
    return json_array_size(json_object_get(result, table));
}

static const char *text_of(const struct test *test, const char *name) {
    return (const char *)read_bytes(test, in_folder(test, name)).data;
}

static void expect_failure(const struct test *test, const char *text, int status, const char *why) {
    struct outcome outcome = script(test, text);
    assert_mentions(outcome.errors, why);
    assert_int_equal(outcome.status, status);
}

static void latency_and_accuracy_beside_fp32(const struct test *test) {
#define SCORED " p --baseline $F/model.onnx --data $F/test.npz --samples 20 --metric cosine"
    json_t *result = json_of(test, COMPILE "qbench" SCORED QUICKLY);
    json_t *scored = json_of(test, "qrt eval" SCORED);
    static const char *const scores[] = {"samples",   "top1",    "fp32_top1",
                                         "agreement", "sqnr_db", "score"};
    for (size_t i = 0; i < COUNT_OF(scores); i++)
        assert_true(number(result, scores[i]) == number(scored, scores[i]));
    static const char *const facts[] = {"cpu", "isa", "compiler", "version", "onednn"};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        assert_string_not_equal(text_at(result, facts[i]), "");
    assert_true(json_is_false(json_object_get(result, "synthetic")));
    assert_true(number(result, "runs") == 4 && number(result, "threads") == 1);
    assert_true(number(result, "min_ms") <= number(result, "p50_ms"));
    assert_true(number(result, "p90_ms") <= number(result, "p99_ms"));
    assert_true(number(result, "ready_ms") < number(result, "first_result_ms"));
    double speedup = number(result, "fp32_p50_ms") / number(result, "p50_ms");
    assert_true(fabs(number(result, "speedup") / speedup - 1) < 1e-6);
    assert_non_null(json_object_get(result, "prepare_ms"));
    assert_null(json_object_get(json_of(test, "qbench p --no-prepare" QUICKLY), "prepare_ms"));
    assert_mentions(succeed(test, "qbench" SCORED QUICKLY), "\n  fp32 ", "\n  int8 ", "speedup");
}

static void a_model_is_swept_on_synthetic_input(const struct test *test) {
    json_t *result = json_of(test, "qbench $F/model.onnx --batch 1,3 --threads 1,2 --runs 2");
    assert_true(json_is_true(json_object_get(result, "synthetic")));
    assert_null(json_object_get(result, "sqnr_db"));
    assert_true(number(result, "int8_mac_share") > 0.5);
    assert_int_equal(rows_in(result, "sweep"), 4);
    for (size_t i = 0; i < 4; i++) {
        const json_t *row = row_of(result, "sweep", i);
        assert_int_equal(number(row, "batch"), i % 2 ? 3 : 1);
        assert_int_equal(number(row, "threads"), i / 2 + 1);
        assert_true(number(row, "fp32_p50_ms") > 0 && number(row, "rebind_ms") > 0);
    }
    assert_true(number(row_of(result, "sweep", 1), "arena_bytes") > number(result, "arena_bytes"));
}

static void a_profile_accounts_for_all_the_work(const struct test *test) {
    json_t *result = json_of(test, COMPILE "qbench p --trace t --html h --csv c -o j" QUICKLY);
    double share = 0, macs = 0;
    for (size_t i = 0; i < rows_in(result, "kinds"); i++) {
        share += number(row_of(result, "kinds", i), "time_share");
        macs += number(row_of(result, "kinds", i), "macs");
        assert_true(number(row_of(result, "kinds", i), "limit_share") > 0);
    }
    assert_true(fabs(share - 1) < 1e-6 && macs == number(result, "macs"));
    json_t *trace = qrt_json_keep(test->region, json_loads(text_of(test, "t"), 0, NULL));
    assert_int_equal(rows_in(trace, "traceEvents"), rows_in(result, "steps"));
    assert_true(
        json_equal(result, qrt_json_keep(test->region, json_loads(text_of(test, "j"), 0, NULL))));
    assert_mentions(text_of(test, "h"), "<svg", "<circle class=conv", "int8 gemm");
    assert_null(strstr(text_of(test, "h"), "=nan"));
    assert_mentions(text_of(test, "c"), "file,cpu,compiler,version,isa,threads,", "\"conv\"");
    assert_mentions(succeed(test, "qbench compare j j"), "same");
}

static void names_stay_text(const struct test *test) {
    struct bench_options options = {.csv = in_folder(test, "c"), .html = in_folder(test, "h")};
    json_t *result = json_loads("{\"file\": \"</title><b>\", \"limits\": [{\"gb_per_s\": 9}, "
                                "{\"gmac_per_s\": 9}], \"steps\": "
                                "[{\"name\": \"=1+<i>,\\\"\", \"kind\": \"conv\", \"macs\": 8, "
                                "\"bytes\": 2, \"gmac_per_s\": 3}]}",
                                0, NULL);
    struct job job = {test->region, .request.extra = &options,
                      .reporter = &(struct reporter){.region = test->region},
                      .result = qrt_json_keep(test->region, result)};
    assert_ok(test, qrt_write_results(&job, test->error));
    assert_string_equal(text_of(test, "c"), "file,name,kind,macs,bytes,gmac_per_s\r\n"
                                            "\"</title><b>\",\"'=1+<i>,\"\"\",\"conv\",8,2,3\r\n");
    assert_mentions(text_of(test, "h"), "<circle", "=1+&#60;i&#62;");
    assert_null(strstr(text_of(test, "h"), "<i>"));
    assert_null(strstr(text_of(test, "h"), "<b>"));
}

static void throughput_counts_every_instance(const struct test *test) {
    json_t *result =
        json_of(test, COMPILE "qbench p --instances 0 --baseline $F/model.onnx" QUICKLY);
    assert_int_equal(rows_in(result, "placement"), number(result, "instances"));
    assert_int_equal(number(result, "runs"), 4 * number(result, "instances"));
    assert_true(number(result, "samples_per_s") > 0 && number(result, "fp32_samples_per_s") > 0);
    result = json_of(test, "qbench p --instances 1 --runs 4");
    assert_int_equal(rows_in(row_of(result, "placement", 0), "cpus"), number(result, "threads"));
}

static void expect_agreement(const json_t *result) {
    assert_true(rows_in(result, "layers") > 0);
    for (size_t i = 0; i < rows_in(result, "layers"); i++) {
        const json_t *row = row_of(result, "layers", i);
        bool floats = strcmp(text_at(row, "family"), "fp32 matmul") == 0;
        if (floats ? number_at(row, "difference") > 1e-3 : number(row, "difference") > 1)
            fail_msg("%s differs from %s", text_at(row, "layer"), text_at(row, "peer"));
    }
}

static void the_peers_compute_what_the_kernels_do(const struct test *test) {
    static const char *const filters[] = {"'7x7x512 to 2048'", "'depthwise 14x14x576'",
                                          "'matmul 1x2048'", "'pooling 14x14'", "'resize 16x9x64'"};
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        expect_agreement(
            json_of(test, qrt_format(test->region, "qbench kernels %s --runs 1", filters[i])));
    json_t *result = json_of(test, "qbench kernels '28x28x32 192' --bound 2 --runs 1");
    assert_int_equal(number(row_of(result, "layers", 0), "weight_bound"), 2);
    assert_string_equal(text_at(row_of(result, "families", 0), "family"), "conv");
    result = json_of(test, COMPILE "qbench kernels --plan p --bound 4 --runs 1");
    expect_agreement(result);
    assert_mentions(text_at(row_of(result, "layers", 0), "layer"), "30x30x1 to 16, 3x3/1");
}

static void tuning_is_saved_and_taken_up(const struct test *test) {
    assert_string_equal(text_at(json_of(test, COMPILE "qbench tune p" QUICKLY), "tuning"),
                        "p.tuning");
    assert_string_equal(text_at(json_of(test, "qbench p" QUICKLY), "tuning"), "p.tuning");
    json_t *stale = json_of(test, "qrt compile $F/model.onnx --precision fp32 -o p >&2 && "
                                  "qbench p --profile" QUICKLY);
    assert_null(json_object_get(stale, "tuning"));
    assert_mentions(text_of(test, "err"), "another plan");
}

static void check_reports_the_harness(const struct test *test) {
    write_text(test, "good", "#!/bin/sh\necho \"$1 is fine\"; [ \"$1\" = scalar ] || exit 77\n");
    write_text(test, "bad", "#!/bin/sh\necho 'case 3: FAILED' >&2; kill -KILL $$\n");
    json_t *result = json_of(test, "chmod +x good bad && "
                                   "qbench check 16x9x64 --harness ./good --runs 1 -o r");
    assert_string_equal(text_at(row_of(result, "checks", 0), "verdict"), "passed");
    assert_mentions(text_of(test, "r"), "scalar is fine", "geometric_mean_speedup");
    expect_failure(test, "qbench check --harness ./bad -o r", QRT_FAILED, "'scalar'");
    assert_mentions(text_of(test, "r"), "\"failed\"", "case 3: FAILED");
    expect_failure(test, "qbench check --harness ./absent -o r", QRT_FAILED,
                   "cannot run './absent'");
}

/* Against a median of 10 ms and a minimum of 9, at the same spread. */
static int verdict(const struct test *test, double p50, double min, double spread) {
#define RESULT "{\"isa\": \"amx\", \"p50_ms\": %g, \"min_ms\": %g, \"spread\": %g}"
    write_text(test, "old", qrt_format(test->region, RESULT, 10.0, 9.0, spread));
    write_text(test, "new", qrt_format(test->region, RESULT, p50, min, spread));
    return script(test, "qbench compare old new").status;
}

static void compare_tells_a_regression_from_noise(const struct test *test) {
    assert_int_equal(verdict(test, 10.3, 9.3, 0.01), 0);
    assert_int_equal(verdict(test, 5, 4, 0.01), 0);
    assert_int_equal(verdict(test, 13, 9.1, 0.01), 0);
    assert_int_equal(verdict(test, 11.5, 10.35, 0.3), 0);
    assert_mentions(text_of(test, "err"), "too noisy");
    assert_int_equal(verdict(test, 11.5, 10.35, 0.1), QRT_FAILED);
    assert_mentions(text_of(test, "out"), "15.00%", "slower");
    succeed(test, "qbench compare old new --tolerance 20%");
    expect_failure(test, "sed -i s/amx/neon/ new; qbench compare old new", 1,
                   "nothing was measured");
    expect_failure(test, "echo {} >new; qbench compare old new", 1, "'new' holds no times");
    expect_failure(test, "echo { >new; qbench compare old new", 1, "'new' is not JSON");
    expect_failure(test, "qbench compare old", 2, "NEW.json is missing");
}

static void failures_name_their_cause(const struct test *test) {
    expect_failure(test, COMPILE "qbench absent.qplan", 1, "absent.qplan");
    expect_failure(test, "qbench p --threads 1,x", 2, "found 'x'");
    expect_failure(test, "qbench p --run 3", 2, "did you mean 'runs'");
    expect_failure(test, "qbench p --isa sse", 1, "sse");
    expect_failure(test, "qbench p --batch 100000", 1, "not 100000");
    expect_failure(test, "qbench p --shape 1x1x9x9", 1, "sizes from 1x1x28x28");
    expect_failure(test, "qbench p --instances 1024 --threads 1024", 1, "needs 1048576 cores");
    expect_failure(test, "qbench p --instances 1 --profile", 2, "leave out --instances");
    expect_failure(test, "qbench p --csv p", 1, "would be lost");
    expect_failure(test, "qbench kernels nonesuch", 1, "no layer matches 'nonesuch'");
    expect_failure(test, "qrt eval p --runs 3", 2, "unknown option 'runs'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(latency_and_accuracy_beside_fp32),      TEST(a_model_is_swept_on_synthetic_input),
        TEST(a_profile_accounts_for_all_the_work),   TEST(names_stay_text),
        TEST(throughput_counts_every_instance),      TEST(the_peers_compute_what_the_kernels_do),
        TEST(tuning_is_saved_and_taken_up),          TEST(check_reports_the_harness),
        TEST(compare_tells_a_regression_from_noise), TEST(failures_name_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

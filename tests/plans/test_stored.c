/* The stored files cover their formats, and the manual says what the runtime does. */
#include "qrt/compile.h"
#include "tests/importers/data_files.h"
#include "tests/runtime/draft.h"
#include "tests/support/fixtures.h"
#include "tests/support/plan.h"

#include <glob.h>
#include <jansson.h>
#include <stdlib.h>

static void the_stored_plans_hold_every_step(const struct test *test) {
    int steps[STEP_CODE_COUNT] = {0};
    glob_t found;
    assert_int_equal(glob(SOURCE_FOLDER "/tests/plans/v*/*.qplan", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        qrt_plan *plan = qrt_plan_open(found.gl_pathv[i], test->error);
        assert_ok(test, plan);
        for (enum step_code code = 0; code < STEP_CODE_COUNT; code++)
            steps[code] += count_steps(plan, code);
        qrt_plan_close(plan);
    }
    globfree(&found);
    for (enum step_code code = 0; code < STEP_CODE_COUNT; code++)
        if (steps[code] == 0)
            fail_msg("no stored plan has a %s step", qrt_step_kind(code)->name);
}

static void the_manual_lists_every_step(const struct test *test) {
    const char *page = (const char *)read_bytes(test, SOURCE_FOLDER "/docs/plan-steps.md").data;
    for (int code = 0; code < STEP_CODE_COUNT; code++) {
        const struct step_kind *kind = qrt_step_kind((uint32_t)code);
        assert_mentions(page, qrt_format(test->region, "\n| %d | `%s` | %zu | %d..%d | %s |", code,
                                         kind->name, kind->params_bytes, kind->required_inputs,
                                         kind->max_inputs, kind->reads_exactly ? "yes" : "no"));
    }
    assert_mentions(page, qrt_format(test->region, "..%d | 1 real |", COMPUTE_FUNCTION_COUNT - 1));
}

/* They name the simplified graph, so a change to a pass can orphan them as well. */
static void the_stored_statistics_still_calibrate(const struct test *test) {
    qrt_options *options = qrt_options_create("compile", test->error);
    char *text = NULL;
    assert_ok(test, options && qrt_options_set(options, "threads", "1", test->error) &&
                        qrt_options_set(options, "output", in_folder(test, "plan"), test->error) &&
                        qrt_options_set(options, "statistics", FIXTURE("statistics/v1.stats"),
                                        test->error) &&
                        qrt_compile(FIXTURE("statistics/model.onnx"), options, &text, test->error));
    json_t *result = json_loads(text, 0, NULL);
    assert_int_equal(json_integer_value(json_object_get(result, "samples")), 24);
    assert_true(json_number_value(json_object_get(result, "int8_mac_share")) == 1);
    assert_true(json_number_value(json_object_get(result, "sqnr_db")) > 30);
    json_decref(result);
    free(text);
    qrt_options_destroy(options);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_stored_plans_hold_every_step),
        TEST(the_manual_lists_every_step),
        TEST(the_stored_statistics_still_calibrate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

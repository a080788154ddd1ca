/* Keras models, against Keras 2 and 3. QRT_KERAS_MODELS names a folder to take in place of the
 * fixtures, as make_keras.py writes with --all or --large. */
#include "calib/simplify/simplify.h"
#include "importers/common/archive.h"
#include "tests/support/fixtures.h"
#include "tests/support/plan.h"

#include <stdlib.h>
#include <string.h>

static const char *const members[] = {"metadata.json", "config.json", "model.weights.h5"};
enum { CONFIG = 1 };

static void each_layer_matches(const struct test *test) {
    const char *folder = getenv("QRT_KERAS_MODELS");
    check_fixtures(test, folder ? folder : FIXTURE("keras"));
}

/* Into the test's folder. Returns the description. */
static char *unpack(const struct test *test, const char *path) {
    struct bytes file, parts[COUNT_OF(members)];
    assert_ok(test, qrt_file_map(test->region, path, &file, test->error));
    struct zip *zip = qrt_archive_open(test->region, file);
    assert_non_null(zip);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        assert_ok(test, qrt_archive_read(test->region, zip, members[i], &parts[i], test->error));
        write_test_file(test, members[i], parts[i].data, parts[i].size);
    }
    return qrt_format(test->region, "%.*s", (int)parts[CONFIG].size,
                      (const char *)parts[CONFIG].data);
}

static struct graph *import(const struct test *test, const char *path) {
    return qrt_import_model(test->region, &(struct import_request){.path = path}, test->error);
}

/* The unpacked model, with the first `old` in its description replaced. */
static struct graph *import_edited(const struct test *test, const char *config, const char *old,
                                   const char *new) {
    const char *at = strstr(config, old);
    assert_non_null(at);
    const char *edited =
        qrt_format(test->region, "%.*s%s%s", (int)(at - config), config, new, at + strlen(old));
    write_test_file(test, members[CONFIG], edited, strlen(edited));
    return import(test, test->folder);
}

static void what_is_not_understood_is_refused(const struct test *test) {
    const char *config = unpack(test, FIXTURE("keras/sequential3.keras"));
    assert_ok(test, import_edited(test, config, "\"units\"", "\"novelty\": false, \"units\""));
    assert_refused(test, import_edited(test, config, "\"units\"", "\"novelty\": 3, \"units\""),
                   "Dense layer 'dense'", "'novelty' = 3");
    assert_refused(test, import_edited(test, config, "\"units\": 4", "\"units\": 5"),
                   "'units' = 5");
    assert_refused(test, import_edited(test, config, "\"relu\"", "\"mine\""), "'mine'",
                   "model.export");
    assert_refused(test, import_edited(test, config, "\"use_bias\": true", "\"use_bias\": false"),
                   "weights");
    assert_refused(test,
                   import_edited(test, config, "\"keras.layers\", \"class_name\": \"Dense\"",
                                 "\"mine\", \"class_name\": \"Dense\""),
                   "Dense, 1 node", "custom layer");
    assert_refused(test, import_edited(test, config, "\"Sequential\"", "\"MyModel\""), "MyModel",
                   "SavedModel");
}

static void a_model_can_be_cut_at_both_ends(const struct test *test) {
    struct shape_request shape = {"dense", 2, {{.size = 1}, {.size = 4}}};
    struct import_request request = {FIXTURE("keras/sequential3.h5"), &shape, 1,
                                     .inputs = (const char *[]){"dense"}, .input_count = 1};
    const struct graph *graph = qrt_import_model(test->region, &request, test->error);
    assert_ok(test, graph);
    assert_int_equal(graph->input_count, 1);
    assert_ptr_equal(graph->first, graph->last);
    assert_string_equal(graph->first->name, "dense_1");
}

static void damaged_files_are_refused(const struct test *test) {
    const char *const paths[] = {FIXTURE("keras/sequential3.keras"),
                                 FIXTURE("keras/sequential3.h5")};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_true(check_damage(test, paths[i], paths[i], 20) >= 20);
}

/* A zip file's checksums keep damage from its description, so this one is unpacked. */
static void damaged_descriptions_do_no_harm(const struct test *test) {
    char *config = unpack(test, FIXTURE("keras/operations3.keras"));
    struct test inner = *test;
    inner.region = qrt_region_child(test->region);
    int refused = 0;
    for (int trial = 0; trial < 60; trial++) {
        char *digit = strpbrk(config + random_between(test->random, 0, (int64_t)strlen(config) - 1),
                              "0123456789");
        if (!digit)
            continue;
        char kept = *digit;
        *digit = (char)random_between(test->random, '1', '9');
        struct graph *graph = import_edited(&inner, config, "", "");
        refused += !graph || !qrt_simplify(graph, &(struct settings){0}, test->error);
        *digit = kept;
        qrt_region_clear(inner.region);
    }
    assert_true(refused > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_layer_matches),
        TEST(what_is_not_understood_is_refused),
        TEST(a_model_can_be_cut_at_both_ends),
        TEST(damaged_files_are_refused),
        TEST(damaged_descriptions_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

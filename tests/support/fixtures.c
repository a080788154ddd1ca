#include "tests/support/fixtures.h"

#include "calib/simplify/simplify.h"
#include "importers/api/request.h"
#include "importers/data/npz.h"
#include "tests/support/onnx.h"
#include "tests/support/plan.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void free_glob(void *found) {
    globfree(found);
}

static struct texts list_paths(const struct test *test, const char *stem, const char *pattern) {
    glob_t *found = NEW(test->region, glob_t, 1);
    struct texts paths = {0};
    if (glob(qrt_format(test->region, "%s%s", stem, pattern), 0, NULL, found) != 0)
        return paths;
    qrt_region_defer(test->region, free_glob, found);
    for (size_t i = 0; i < found->gl_pathc; i++)
        APPEND(test->region, paths.items, paths.count, found->gl_pathv[i]);
    return paths;
}

static const char *without_extension(const struct test *test, const char *path) {
    const char *dot = strrchr(strrchr(path, '/'), '.');
    return dot ? qrt_format(test->region, "%.*s", (int)(dot - path), path) : path;
}

/* Reading a fixture. */

struct fixture {
    const struct test *test;
    struct npz npz;
};

/* The array of this name, as `type`; its data is NULL if there is none. */
static struct array read_array(const struct fixture *fixture, const char *name, qrt_type type) {
    const struct test *test = fixture->test;
    for (size_t i = 0; i < fixture->npz.names.count; i++) {
        if (strcmp(fixture->npz.names.items[i], name) != 0)
            continue;
        struct stored stored;
        assert_ok(test, qrt_npz_read(&fixture->npz, (int)i, &stored, test->error));
        struct array array = qrt_array_create(test->region, type, stored.shape);
        assert_ok(test, qrt_stored_convert(&stored, type, array.data, test->error));
        return array;
    }
    return (struct array){0};
}

static char *read_text(const struct fixture *fixture, const char *name) {
    struct array text = read_array(fixture, name, QRT_U8);
    return qrt_format(fixture->test->region, "%.*s", text.data ? (int)text.shape.dims[0] : 0,
                      text.data ? (const char *)text.data : "");
}

static float read_number(const struct fixture *fixture, const char *name) {
    struct array number = read_array(fixture, name, QRT_F32);
    assert_ok(fixture->test, number.data);
    return *(const float *)number.data;
}

static struct array read_port(const struct fixture *fixture, const char *role, const char *name,
                              qrt_type type) {
    const struct test *test = fixture->test;
    struct array array = read_array(fixture, qrt_format(test->region, "%s:%s", role, name), type);
    if (!array.data)
        qrt_error_set(test->error, QRT_FAILED, "it has an unexpected %sput '%s'", role, name);
    return array;
}

static struct graph *import_fixture(const struct fixture *fixture, const char *path) {
    const struct test *test = fixture->test;
    struct request *request = NEW(test->region, struct request, 1);
    char *options = read_text(fixture, "options");
    for (char *name; (name = strsep(&options, " ")) && options;) {
        const struct option_row *row =
            qrt_option_find(test->region, FOR_COMPILE, name + strlen("--"), test->error);
        assert_ok(test, row && qrt_option_parse(test->region, row, strsep(&options, " "), request,
                                                test->error));
    }
    request->model.path = path;
    request->model.reporter = NEW(test->region, struct reporter, 1);
    request->model.reporter->region = test->region;
    return qrt_import_model(test->region, &request->model, test->error);
}

/* Checking it. */

/* Indices and counts must be exact in fp32, and may be anything in int8. */
static bool compare(const struct fixture *fixture, const char *name, struct array found,
                    bool fp32) {
    const struct test *test = fixture->test;
    struct array expected = read_port(fixture, "out", name, QRT_F32);
    float least = read_number(fixture, fp32 ? "fp32_db" : "int8_db");
    bool exact = found.type != QRT_F32 && found.type != QRT_U8 && found.type != QRT_S8;
    if (!expected.data || least == 0 || (exact && !fp32))
        return expected.data;
    struct array real = as_reals(test, found);
    if (!arrays_alike(&expected, &real))
        return qrt_fail(test->error, "output '%s' has the wrong shape", name);
    double sqnr = sqnr_db(expected.data, real.data, qrt_array_elements(&real));
    return sqnr >= (exact ? INFINITY : least) ||
           qrt_fail(test->error, "output '%s' has %.1f dB", name, sqnr);
}

static bool check_plan(const struct fixture *fixture, const struct graph *graph,
                       struct array *inputs, bool fp32) {
    const struct test *test = fixture->test;
    struct samples samples =
        qrt_samples_listed(&(struct sample){"fixture", inputs, NO_LABEL, false}, 1);
    struct compile_job job = {.graph = qrt_graph_clone(test->region, graph),
                              .samples = fp32 ? NULL : &samples,
                              .settings = {.fp32 = fp32, .threads = 1},
                              .reporter = &(struct reporter){.region = test->region}};
    struct compile_result result;
    const struct array *outputs =
        qrt_compile_graph(&job, &result, test->error)
            ? run_on_inputs(test, open_plan_bytes(test, result.plan), inputs)
            : NULL;
    bool right = outputs;
    for (int i = 0; right && i < graph->output_count; i++)
        right = compare(fixture, graph->outputs[i].name, outputs[i], fp32);
    return right || qrt_with_context(test->error, fp32 ? "in fp32" : "in int8");
}

static bool check_fixture(const struct test *test, const char *path, fixture_visitor *visit,
                          const void *user) {
    struct fixture fixture = {.test = test};
    struct bytes bytes;
    assert_ok(test, qrt_file_map(test->region, path, &bytes, test->error) &&
                        qrt_npz_open(test->region, bytes, &fixture.npz, test->error));
    const char *model = read_text(&fixture, "model");
    const struct graph *graph =
        import_fixture(&fixture, strchr(model, '/') ? qrt_format(test->region, "%s/%s",
                                                                 getenv("QRT_CORPUS"), model)
                                                    : qrt_path_beside(test->region, path, model));
    const char *refusal = read_text(&fixture, "refusal");
    if (*refusal)
        return graph ? qrt_fail(test->error, "it was not refused")
                     : strstr(test->error->message, refusal) != NULL;
    if (!graph)
        return false;
    int ports = 0;
    for (size_t i = 0; i < fixture.npz.names.count; i++)
        ports += strchr(fixture.npz.names.items[i], ':') != NULL;
    if (ports != graph->input_count + graph->output_count)
        return qrt_fail(test->error, "it has %d inputs and %d outputs, not %d in all",
                        graph->input_count, graph->output_count, ports);
    struct array *inputs = NEW(test->region, struct array, graph->input_count);
    for (int i = 0; i < graph->input_count; i++) {
        inputs[i] = read_port(&fixture, "in", graph->inputs[i]->name, graph->inputs[i]->type);
        if (!inputs[i].data)
            return false;
    }
    if (visit)
        return visit(test, graph, inputs, user);
    return check_plan(&fixture, graph, inputs, true) && check_plan(&fixture, graph, inputs, false);
}

void visit_fixtures(const struct test *test, const char *folder, fixture_visitor *visit,
                    const void *user) {
    const char *chosen = getenv("QRT_FIXTURE");
    struct texts paths =
        list_paths(test, folder, qrt_format(test->region, "/%s.npz", chosen ? chosen : "*"));
    struct test inner = *test;
    inner.region = qrt_region_child(test->region);
    int failures = 0;
    for (size_t i = 0; i < paths.count; i++) {
        if (!check_fixture(&inner, paths.items[i], visit, user)) {
            print_error("%s: %s\n", strrchr(paths.items[i], '/') + 1, test->error->message);
            failures++;
        }
        qrt_region_clear(inner.region);
    }
    assert_int_not_equal(paths.count, 0);
    assert_int_equal(failures, 0);
}

void check_fixtures(const struct test *test, const char *folder) {
    visit_fixtures(test, folder, NULL, NULL);
}

/* Damage. */

/* Copies files and folders to the test's folder, leaving out the first `skip` characters. */
static void copy_paths(const struct test *test, struct texts paths, size_t skip) {
    for (size_t i = 0; i < paths.count; i++) {
        struct stat status;
        struct bytes bytes;
        if (stat(paths.items[i], &status) == 0 && S_ISDIR(status.st_mode)) {
            copy_paths(test, list_paths(test, paths.items[i], "/*"), skip);
            continue;
        }
        assert_ok(test, qrt_file_map(test->region, paths.items[i], &bytes, test->error));
        write_test_file(test, paths.items[i] + skip, bytes.data, bytes.size);
    }
}

int check_damage(const struct test *test, const char *model, const char *file, int trials) {
    size_t skip = (size_t)(strrchr(model, '/') + 1 - model);
    copy_paths(test, list_paths(test, without_extension(test, model), "*"), skip);
    struct import_request request = {
        .path = qrt_format(test->region, "%s/%s", test->folder, model + skip)};
    struct bytes whole;
    assert_ok(test, qrt_import_model(test->region, &request, test->error) &&
                        qrt_file_map(test->region, file, &whole, test->error));
    struct region *region = qrt_region_child(test->region);
    int refused = 0;
    for (int trial = 0; trial < 2 * trials; trial++) {
        uint8_t *bytes = qrt_duplicate(region, whole.data, whole.size);
        size_t place = (size_t)random_between(test->random, 0, (int64_t)whole.size - 1);
        bytes[place] ^= (uint8_t)(1 << random_between(test->random, 0, 7));
        write_test_file(test, file + skip, bytes, trial < trials ? place : whole.size);
        struct graph *graph = qrt_import_model(region, &request, test->error);
        if (graph)
            (void)qrt_simplify(graph, &(struct settings){0}, test->error);
        else
            assert_mentions(test->error->message, without_extension(test, request.path));
        refused += !graph;
        qrt_region_clear(region);
    }
    write_test_file(test, file + skip, whole.data, whole.size);
    return refused;
}

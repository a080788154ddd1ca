#include "tests/support/export.h"

#include "calib/graph/blocks.h"
#include "calib/quantize/given.h"
#include "importers/api/json.h"
#include "importers/export/targets.h"
#include "importers/tflite/write/cost.h"
#include "tests/support/fixtures.h"
#include "tests/support/networks.h"
#include "tests/support/onnx.h"
#include "tests/support/random_graph.h"

enum { FP32_DB = 80, SAMPLES = 8 };

/* Such a file has no fp32 form, a batch of 1, and int8 in place of its inputs' and outputs' types.
 */
static bool is_full_integer(const struct round_trip *trip) {
    return strstr(trip->file, ".tflite");
}

static bool check_format(const void *format, const struct graph *graph, qrt_error *error) {
    return qrt_export_check(format, graph, error);
}

static bool export_graph(const struct test *test, const struct round_trip *trip,
                         const struct export_target *target, struct round_trip_result *result) {
    result->reporter = (struct reporter){.region = test->region};
    result->summary = qrt_json_keep(test->region, json_object());
    struct compile_job job = {.graph = qrt_graph_clone(test->region, trip->graph),
                              .samples = trip->samples,
                              .settings = trip->settings,
                              .reporter = &result->reporter,
                              .check = check_format,
                              .check_user = target->format};
    job.settings.threads = 1;
    qrt_export_plan(target->format, &job.settings);
    struct export_model model = {.settings = &job.settings,
                                 .diagnosis = &result->planned.diagnosis,
                                 .reporter = &result->reporter,
                                 .summary = result->summary};
    return qrt_compile_graph(&job, &result->planned, test->error) &&
           qrt_export_fill(target, model, test->error) &&
           qrt_outputs_write(test->region, target->files, target->file_count, test->error);
}

/* A SavedModel's ports are a map, so they come back in the order of their names. */
static void restore_order(const struct graph *original, struct graph *graph) {
    for (int i = 0; i < original->input_count; i++)
        for (int k = i + 1; k < graph->input_count; k++)
            if (strcmp(graph->inputs[k]->name, original->inputs[i]->name) == 0) {
                struct value *other = graph->inputs[i];
                graph->inputs[i] = graph->inputs[k];
                graph->inputs[k] = other;
            }
    for (int i = 0; i < original->output_count; i++)
        for (int k = i + 1; k < graph->output_count; k++)
            if (strcmp(graph->outputs[k].name, original->outputs[i].name) == 0) {
                struct graph_output one = graph->outputs[k], other = graph->outputs[i];
                graph->outputs[i].name = one.name;
                graph->outputs[k].name = other.name;
                qrt_node_set_input(graph, NULL, i, one.value);
                qrt_node_set_input(graph, NULL, k, other.value);
            }
}

/* With the bounds that the graph has for its inputs' sizes and its loops. */
static struct graph *import_export(const struct test *test, const struct graph *graph,
                                   const char *path) {
    struct import_request request = {.path = path,
                                     .reporter = &(struct reporter){.region = test->region}};
    if (graph->max_trips)
        APPEND(test->region, request.bounds, request.bound_count,
               (struct symbol){"trips", 1, graph->max_trips});
    for (int i = 0; i < graph->input_count; i++) {
        const struct shape *shape = &graph->inputs[i]->shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            const struct dim_entry *dim = &graph->dims->entries[shape->dims[axis]];
            if (dim->op == DIM_SYMBOL)
                APPEND(test->region, request.bounds, request.bound_count,
                       graph->dims->symbols[dim->symbol]);
        }
    }
    struct graph *imported = qrt_import_model(test->region, &request, test->error);
    if (imported && imported->signature)
        restore_order(graph, imported);
    return imported;
}

static bool compare_signatures(const struct test *test, const struct round_trip *trip,
                               const struct graph *b) {
    const struct graph *a = trip->graph;
    bool same = a->input_count == b->input_count && a->output_count == b->output_count;
    for (int i = 0; same && i < a->input_count; i++)
        same = strcmp(a->inputs[i]->name, b->inputs[i]->name) == 0 &&
               a->inputs[i]->type == b->inputs[i]->type &&
               (is_full_integer(trip) || strcmp(qrt_shape_name(a, &a->inputs[i]->shape),
                                                qrt_shape_name(b, &b->inputs[i]->shape)) == 0);
    for (int i = 0; same && i < a->output_count; i++)
        same = strcmp(a->outputs[i].name, b->outputs[i].name) == 0;
    return same || qrt_fail(test->error, "the export has another signature");
}

static bool compare_output(const struct test *test, const struct round_trip *trip, const char *name,
                           struct array expected, struct array found) {
    bool exact = found.type != QRT_F32 && found.type != QRT_U8 && found.type != QRT_S8;
    if (exact && !trip->settings.fp32)
        return true;
    if (!arrays_alike(&expected, &found))
        return qrt_fail(test->error, "output '%s' has another type or shape", name);
    double sqnr = sqnr_db(as_reals(test, expected).data, as_reals(test, found).data,
                          qrt_array_elements(&found));
    return sqnr >= (exact ? INFINITY : trip->least_db) ||
           qrt_fail(test->error, "output '%s' has %.1f dB", name, sqnr);
}

bool try_round_trip(const struct test *test, struct round_trip trip,
                    struct round_trip_result *result) {
    struct round_trip_result own;
    struct export_target target;
    result = result ? result : &own;
    const char *path = qrt_format(test->region, "%s/%s", test->folder, trip.file);
    if (!qrt_export_target(test->region, path, &target, test->error) ||
        !export_graph(test, &trip, &target, result))
        return false;
    result->graph = is_full_integer(&trip) ? qrt_lite_read_back(test->region, target.files[0].bytes,
                                                                trip.graph, test->error)
                                           : import_export(test, trip.graph, path);
    if (!result->graph || !compare_signatures(test, &trip, result->graph))
        return qrt_with_context(test->error, "importing it");
    bool in_float = trip.settings.fp32 || !qrt_count_given(result->graph).quantized;
    struct compile_job job = {.graph = qrt_graph_clone(test->region, result->graph),
                              .settings = {.fp32 = in_float, .threads = 1},
                              .reporter = &(struct reporter){.region = test->region}};
    if (!qrt_compile_graph(&job, &result->imported, test->error))
        return qrt_with_context(test->error, "compiling it again");
    const struct array *expected =
        run_on_inputs(test, open_plan_bytes(test, result->planned.plan), trip.inputs);
    const struct array *found =
        run_on_inputs(test, open_plan_bytes(test, result->imported.plan), trip.inputs);
    bool same = expected && found;
    for (int i = 0; same && i < trip.graph->output_count; i++)
        same = compare_output(test, &trip, trip.graph->outputs[i].name, expected[i], found[i]);
    return same;
}

static bool try_fp32(const struct test *test, struct round_trip trip) {
    trip.samples = NULL;
    trip.settings.fp32 = true;
    trip.least_db = FP32_DB;
    return is_full_integer(&trip) || try_round_trip(test, trip, NULL) ||
           qrt_with_context(test->error, "in fp32");
}

/* Runs a batch of two, where the format has one. */
static bool try_random_data(const struct test *test, struct round_trip trip, qrt_shape shape,
                            struct round_trip_result *result) {
    trip.samples = random_samples(test, shape, SAMPLES);
    shape.dims[0] = is_full_integer(&trip) ? 1 : 2;
    struct array input = random_array(test, shape, -1, 1);
    trip.inputs = &input;
    return try_fp32(test, trip) && try_round_trip(test, trip, result);
}

static double int8_share(const struct compile_result *result) {
    return result->diagnosis.build->findings.int8_mac_share;
}

void check_exported_networks(const struct test *test, const char *file, double least_db) {
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        struct round_trip trip = {
            .file = file, .graph = build_network(test, family), .least_db = least_db};
        struct round_trip_result result;
        if (!try_random_data(test, trip, NETWORK_SAMPLE, &result))
            fail_msg("%s: %s", family_names[family], test->error->message);
        else if (int8_share(&result.imported) < int8_share(&result.planned) - 1e-9)
            fail_msg("%s: %.3f of it comes back in int8", family_names[family],
                     int8_share(&result.imported));
    }
}

void check_exported_random_graphs(const struct test *test, const char *file, int count,
                                  double least_db) {
    struct test own = *test;
    own.region = qrt_region_child(test->region);
    for (int seed = 0; seed < count; seed++) {
        own.random = &(struct random){(uint64_t)seed};
        qrt_shape shape;
        struct round_trip trip = {
            .file = file, .graph = random_graph(&own, &shape), .least_db = least_db};
        bool possible = strstr(file, ".onnx") || !qrt_has_control(trip.graph, OPENS_BLOCK);
        if (possible && !try_random_data(&own, trip, shape, NULL))
            fail_msg("graph %d: %s", seed, test->error->message);
        qrt_region_clear(own.region);
    }
}

static bool try_fixture(const struct test *test, const struct graph *graph, struct array *inputs,
                        const void *user) {
    const struct fixture_exports *exports = user;
    struct samples samples =
        qrt_samples_listed(&(struct sample){"fixture", inputs, NO_LABEL, false}, 1);
    struct round_trip trip = {exports->file, graph, &samples, .inputs = inputs,
                              .least_db = exports->least_db};
    if (is_full_integer(&trip)) /* One sample would leave the other methods much headroom. */
        trip.settings.ranges = RANGES_MINMAX;
    for (int i = 0; is_full_integer(&trip) && i < graph->input_count; i++)
        if (inputs[i].shape.rank > 1 && qrt_value_dim(graph, graph->inputs[i], 0) < 0)
            inputs[i].shape.dims[0] = 1; /* The first of the batch. */
    if (try_fp32(test, trip) && try_round_trip(test, trip, NULL))
        return true;
    for (const char *const *reason = exports->refusals; *reason; reason++)
        if (strstr(test->error->message, *reason))
            return true;
    return false;
}

void check_exported_fixtures(const struct test *test, const char *folder,
                             const struct fixture_exports *exports) {
    visit_fixtures(test, folder, try_fixture, exports);
}

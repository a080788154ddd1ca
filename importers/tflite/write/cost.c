#include "importers/tflite/write/cost.h"

#include "calib/compile.h"
#include "calib/quantize/probe.h"
#include "calib/quantize/range.h"
#include "calib/tune/reserve.h"
#include "importers/api/json.h"
#include "importers/tflite/tflite.h"
#include "importers/tflite/translate.h"
#include "runtime/context.h"

#include <stdlib.h>

/* The file draws a warning if it is this far behind the plan, and below the second figure. */
#define NOTABLE_LOSS_DB 3.0
#define AMPLE_DB 30.0
/* The multiply-adds that the samples of the comparison may take. */
#define WORK_BUDGET 2e12

enum { NAMED_TENSORS = 4 };

/* Each tensor alone. */

struct rounded_tensor {
    const struct value *value;
    double sqnr_db; /* Of the outputs; NaN if no loss was measured. */
};

struct rounded_tensors {
    struct rounded_tensor *items; /* Worst first. */
    size_t count;
};

static bool rounds_beyond_plan(const struct lite_writer *writer, const struct value *value) {
    const struct lite_value *state = &writer->values[value->id];
    const struct node *node = value->producer;
    if (!state->written || state->planned || state->known.data || value->type != QRT_F32)
        return false;
    if (qrt_given_grid(value) || (node && qrt_only_moves(node)))
        return false;
    /* It may only have made early the rounding that the plan makes further on. */
    for (node = qrt_lite_heir(writer, value); node; node = qrt_lite_heir(writer, node->outputs[0]))
        if (writer->values[node->outputs[0]->id].planned || node->op == &qrt_op_quantize)
            return !grids_equal(writer->values[node->outputs[0]->id].grid, state->tensor.grid);
    return true;
}

static int compare_tensors(const void *a, const void *b) {
    const struct rounded_tensor *left = a, *right = b;
    if (left->sqnr_db < right->sqnr_db || left->sqnr_db > right->sqnr_db)
        return left->sqnr_db < right->sqnr_db ? -1 : 1;
    return left->value->id < right->value->id ? -1 : 1;
}

static bool probe_tensors(const struct lite_writer *writer, struct rounded_tensors *tensors,
                          struct reporter *reporter, qrt_error *error) {
    const struct statistics *statistics =
        writer->spelled_statistics ? writer->spelled_statistics : writer->statistics;
    if (!statistics || tensors->count == 0)
        return true;
    struct region *scratch = qrt_region_child(writer->region);
    struct probe *probes = NEW(scratch, struct probe, writer->graph->value_count);
    for (size_t i = 0; i < tensors->count; i++) {
        uint32_t id = tensors->items[i].value->id;
        probes[id].grid = qrt_given_quantization(scratch, writer->values[id].tensor.grid);
    }
    struct prober *prober =
        qrt_prober_create(scratch, statistics, writer->settings, reporter, error);
    const double *noises = prober ? qrt_probe_each(prober, probes, error) : NULL;
    if (!noises)
        return false;
    for (size_t i = 0; i < tensors->count; i++)
        tensors->items[i].sqnr_db = qrt_decibels(1, noises[tensors->items[i].value->id]);
    qsort(tensors->items, tensors->count, sizeof *tensors->items, compare_tensors);
    for (size_t i = 0; i < tensors->count; i++)
        if (noises[tensors->items[i].value->id] == 0)
            tensors->items[i].sqnr_db = NAN;
    qrt_region_clear(scratch);
    return true;
}

static struct rounded_tensors list_tensors(const struct lite_writer *writer) {
    const struct graph *graph = writer->graph;
    struct rounded_tensors tensors = {
        NEW(writer->region, struct rounded_tensor, graph->value_count), 0};
    for (int i = 0; i < graph->input_count; i++)
        if (rounds_beyond_plan(writer, graph->inputs[i]))
            tensors.items[tensors.count++] = (struct rounded_tensor){graph->inputs[i], NAN};
    for (const struct node *node = graph->first; node; node = node->next)
        if (rounds_beyond_plan(writer, node->outputs[0]))
            tensors.items[tensors.count++] = (struct rounded_tensor){node->outputs[0], NAN};
    return tensors;
}

/* The whole file. */

struct graph *qrt_lite_read_back(struct region *region, struct bytes file,
                                 const struct graph *original, qrt_error *error) {
    struct graph *graph =
        qrt_import_tflite(region, &(struct import_request){.path = "the export"}, file, error);
    struct tflite_model model;
    if (!graph || !qrt_tflite_parse(region, file, &model))
        return NULL;
    for (int i = 0; i < graph->input_count; i++) {
        struct value *input = graph->inputs[i];
        input->type = original->inputs[i]->type;
        /* Its one use dequantizes it, on a grid that says nothing of the type. */
        if (input->type == QRT_F32 && input->use_count > 0)
            input->uses[0].node->op = &qrt_op_fake_quantize;
    }
    for (int i = 0; i < graph->output_count; i++) {
        const struct tflite_subgraph *subgraph = model.subgraphs;
        struct tflite_tensor tensor = subgraph->tensors[subgraph->outputs.items[i]];
        struct value *output = qrt_tflite_real(graph, &tensor, graph->outputs[i].value);
        qrt_type type = original->outputs[i].value->type;
        if (type == QRT_U8) {
            tensor.type = TFLITE_U8;
            int32_t zero_point = tensor.grid.zero_points[0] + S8_OFFSET;
            tensor.grid = (struct model_grid){1, .scales = tensor.grid.scales,
                                              .zero_points = &zero_point, .high = UINT8_MAX};
            output = qrt_tflite_stored(graph, &tensor, output);
        }
        if (!output)
            return NULL;
        if (type != QRT_S8)
            qrt_node_set_input(graph, NULL, i, output);
    }
    return graph;
}

/* Those that have the file's shapes, as many as the budget pays for. */
static const struct samples *choose_samples(const struct lite_writer *writer, struct region *region,
                                            qrt_error *error) {
    const struct graph *graph = writer->graph;
    struct samples *all = NEW(region, struct samples, 1);
    *all = qrt_samples_to_compare(writer->statistics);
    double macs = 0;
    for (const struct node *node = graph->first; node; node = node->next)
        macs += (double)qrt_node_macs(graph, node, writer->dims);
    int64_t *chosen = NEW(region, int64_t, all->count), count = 0;
    for (int64_t i = 0; i < all->count && (double)count * macs < WORK_BUDGET; i++) {
        struct sample sample;
        if (!all->read(all, i, region, &sample, error))
            return NULL;
        bool fits = true;
        for (int k = 0; k < graph->input_count; k++)
            fits &=
                qrt_lite_same_shape(sample.inputs[k].shape, lite_shape(writer, graph->inputs[k]));
        if (fits)
            chosen[count++] = i;
    }
    return qrt_samples_subset(region, all, chosen, count);
}

static bool score_build(struct region *region, const struct build *build, struct scoring scoring,
                        const struct settings *settings, double *sqnr_db, qrt_error *error) {
    struct score score;
    scoring.context =
        qrt_build_context(region, &(struct workshop){.settings = settings}, build, error);
    if (!scoring.context)
        return false;
    scoring.plan = scoring.context->binding.plan;
    if (!qrt_score(&scoring, &score, error))
        return false;
    *sqnr_db = score.sqnr_db;
    return true;
}

/* Of the worst output, on the same samples. */
struct comparison {
    double file_db, plan_db;
};

/* The file is imported again, and runs on qrt's own kernels. */
static bool compare(const struct lite_writer *writer, const struct export_model *model,
                    struct bytes file, struct comparison *comparison, qrt_error *error) {
    if (!writer->statistics)
        return true;
    struct region *region = qrt_region_child(writer->region);
    const struct graph *original = writer->statistics->graph;
    const struct samples *samples = choose_samples(writer, region, error);
    if (!samples || samples->count == 0)
        return samples;
    struct compile_job job = {.graph = qrt_lite_read_back(region, file, original, error),
                              .settings.threads = model->settings->threads,
                              .reporter = &(struct reporter){.region = region}};
    struct compile_result again;
    if (!job.graph || !qrt_compile_graph(&job, &again, error))
        return false;
    struct scoring scoring = {
        .fp32 = qrt_engine_create(region, original, job.settings.threads),
        .samples = samples,
        .reporter = model->reporter,
        .cache = qrt_output_cache_create(region, samples->count, (size_t)256 << 20),
        .any_label = true};
    bool done = score_build(region, again.diagnosis.build, scoring, &job.settings,
                            &comparison->file_db, error) &&
                score_build(region, model->diagnosis->build, scoring, &job.settings,
                            &comparison->plan_db, error);
    qrt_region_clear(region);
    return done;
}

/* Telling. */

/* Whether the plan has a node in float to save its precision, or because the user said so. */
static bool plan_spares_nodes(const struct findings *findings) {
    for (size_t i = 0; i < findings->node_count; i++) {
        enum precision precision = findings->nodes[i].precision;
        if (precision == FLOAT_EXCLUDED || precision == FLOAT_OVERRIDDEN ||
            precision == FLOAT_WIDENED || precision == FLOAT_NO_RANGE)
            return true;
    }
    return false;
}

static const char *name_worst(struct region *region, const struct rounded_tensors *tensors) {
    const char *text = "";
    for (size_t i = 0; i < tensors->count && i < NAMED_TENSORS; i++) {
        const struct rounded_tensor *tensor = &tensors->items[i];
        text = qrt_format(region, "%s%s'%s'", text, i ? ", " : "", tensor->value->name);
        if (!isnan(tensor->sqnr_db))
            text = qrt_format(region, "%s (%.1f dB%s)", text, tensor->sqnr_db,
                              i ? "" : " at the outputs by itself");
    }
    return tensors->count > NAMED_TENSORS
               ? qrt_format(region, "%s and %zu more", text, tensors->count - NAMED_TENSORS)
               : text;
}

static void warn(const struct lite_writer *writer, const struct export_model *model,
                 const struct rounded_tensors *tensors, struct comparison comparison) {
    struct region *region = writer->region;
    bool behind = comparison.file_db < fmin(comparison.plan_db - NOTABLE_LOSS_DB, AMPLE_DB);
    if (writer->own_layers.count > 0)
        qrt_warn(model->reporter,
                 "the TFLite file needs symmetric int8 weights, so those of %s were rounded for it "
                 "and are not the plan's",
                 qrt_name_list_text(region, &writer->own_layers));
    if (!behind && (tensors->count == 0 || !plan_spares_nodes(&model->diagnosis->build->findings)))
        return;
    const char *cause = tensors->count == 0
                            ? "rounds between ops that the plan fuses"
                            : qrt_format(region, "rounds what the plan keeps in f32: %s",
                                         name_worst(region, tensors));
    const char *cost = isnan(comparison.file_db)
                           ? "there is no sample to measure that on"
                           : qrt_format(region, "its SQNR is %.1f dB, and the plan's %.1f dB",
                                        comparison.file_db, comparison.plan_db);
    qrt_warn(model->reporter,
             "the TFLite file is int8 throughout, and %s; %s; --outputs can end the file earlier, "
             "and leave the rest to its caller",
             cause, cost);
}

/* Each output that has been given headroom. */
static void warn_of_ceilings(const struct lite_writer *writer, struct reporter *reporter) {
    for (int i = 0; i < writer->graph->output_count; i++) {
        const struct graph_output *output = &writer->graph->outputs[i];
        const struct lite_value *state = &writer->values[output->value->id];
        if (state->headroom == 0 || !writer->statistics)
            continue;
        struct grid grid = state->tensor.grid;
        qrt_warn(reporter,
                 "output '%s' is a squared difference, which faults drive far above the %.3g that "
                 "calibration saw; the TFLite file spends precision on holding up to %.3g; "
                 "calibrate on some faulty samples to raise that",
                 output->name, qrt_tensor_extremes(qrt_lite_statistics(writer, output->value)).high,
                 (float)(UINT8_MAX - grid.zero_point) * grid.scale);
    }
}

bool qrt_lite_report_cost(const struct lite_writer *writer, const struct export_model *model,
                          struct bytes file, qrt_error *error) {
    struct rounded_tensors tensors = list_tensors(writer);
    struct comparison comparison = {NAN, NAN};
    if (!probe_tensors(writer, &tensors, model->reporter, error) ||
        !compare(writer, model, file, &comparison, error))
        return qrt_with_context(error, "measuring the file");
    json_t *list = json_array();
    for (size_t i = 0; i < tensors.count; i++)
        json_array_append_new(
            list, json_pack("{so so}", "name", qrt_json_text(tensors.items[i].value->name),
                            "sqnr_db", qrt_json_number(tensors.items[i].sqnr_db)));
    json_object_set_new(model->summary, "rounded", list);
    json_object_set_new(model->summary, "sqnr_db", qrt_json_number(comparison.file_db));
    json_object_set_new(model->summary, "plan_sqnr_db", qrt_json_number(comparison.plan_db));
    warn(writer, model, &tensors, comparison);
    warn_of_ceilings(writer, model->reporter);
    return true;
}

/* `qbench kernels`: single layers on each path, beside the peers. */
#include "bench/qbench/commands.h"
#include "bench/qbench/entrants.h"
#include "bench/qbench/files.h"
#include "bench/qbench/host.h"
#include "bench/qbench/options.h"
#include "bench/qbench/result.h"

#include <stdlib.h>
#include <string.h>

enum { RACE_MILLISECONDS = 60, DEFAULT_BOUND = 4 };

/* A check that both did the same work. For u8, 1 is a tie that they round differently. */
static double largest_difference(const struct trial_layer *trial, const struct entrant *ours,
                                 const struct entrant *peer) {
    const struct bench_layer *layer = trial->layer;
    struct array left = {trial->data.input.type, .data = (void *)ours->output};
    struct array right = {left.type, .data = (void *)peer->output};
    double largest = 0;
    for (int64_t i = layer->batch * layer->output[0] * layer->output[1] * layer->outputs;
         i-- > 0;) {
        double difference = fabs(qrt_array_number(&left, i) - qrt_array_number(&right, i));
        largest = difference > largest ? difference : largest;
    }
    return largest;
}

static void put_entrant(json_t *row, const struct trial_layer *trial, const struct entrant *ours,
                        const struct entrant *peer) {
    struct times times = ours->contender.times;
    if (ours->bound >= 0)
        put_integer(row, "weight_bound", ours->bound);
    if (ours->name)
        put_text(row, "variant", ours->name);
    put_number(row, "p50_us", 1e3 * times.p50);
    put_number(row, "min_us", 1e3 * times.min);
    put_number(row, "spread", times.spread);
    if (ours->macs > 0)
        put_number(row, "gmac_per_s", 1e-6 * (double)ours->macs / times.p50);
    if (!peer)
        return;
    put_text(row, "peer", peer->name);
    put_number(row, "peer_p50_us", 1e3 * peer->contender.times.p50);
    put_number(row, "peer_min_us", 1e3 * peer->contender.times.min);
    put_number(row, "speedup", peer->contender.times.p50 / times.p50);
    put_number(row, "min_speedup", peer->contender.times.min / times.min);
    put_number(row, "difference", largest_difference(trial, ours, peer));
}

/* qrt's entrants come first, one for each ISA. They are compared with the fastest of the others. */
static bool race_layer(const struct job *job, struct trial_layer *trial, struct texts isas,
                       json_t *rows, qrt_error *error) {
    for (size_t i = 0; i < isas.count; i++)
        if (!qrt_enter_step(trial, isas.items[i], error))
            return false;
    if (trial->layer->op == LAYER_FLOAT_MATMUL)
        qrt_enter_xsmm(trial);
    else if (!qrt_enter_onednn(trial, error))
        return false;

    struct entrant *entrants = trial->entrants.items, *peer = NULL;
    struct race race = {NEW(trial->region, struct contender, trial->entrants.count),
                        trial->entrants.count, bench_options_of(job)->runs, RACE_MILLISECONDS,
                        NULL};
    for (size_t i = 0; i < race.count; i++)
        race.contenders[i] = entrants[i].contender;
    if (!qrt_race(trial->region, &race, error))
        return false;
    for (size_t i = 0; i < race.count; i++) {
        entrants[i].contender = race.contenders[i];
        if (i >= isas.count && (!peer || race.contenders[i].times.p50 < peer->contender.times.p50))
            peer = &entrants[i];
    }
    for (size_t i = 0; i < isas.count; i++) {
        json_t *row = add_row(rows);
        put_text(row, "family", qrt_layer_family(trial->layer));
        put_text(row, "source", trial->layer->source);
        put_text(row, "layer", qrt_layer_text(trial->region, trial->layer));
        put_text(row, "isa", isas.items[i]);
        put_entrant(row, trial, &entrants[i], peer);
    }
    return true;
}

static void add_family(json_t *families, json_t *rows, const char *family, const char *isa) {
    double medians = 0, minima = 0;
    int64_t count = 0, wins = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (strcmp(text_at(row, "family"), family) != 0 || strcmp(text_at(row, "isa"), isa) != 0 ||
            !json_object_get(row, "peer"))
            continue;
        medians += log(number_at(row, "speedup"));
        minima += log(number_at(row, "min_speedup"));
        wins += number_at(row, "speedup") > 1;
        count++;
    }
    if (count > 0)
        json_array_append_new(families,
                              json_pack("{ss ss sI sI sf sf}", "family", family, "isa", isa,
                                        "layers", (json_int_t)count, "wins", (json_int_t)wins,
                                        "geometric_mean_speedup", exp(medians / (double)count),
                                        "min_speedup", exp(minima / (double)count)));
}

static void summarize(const struct job *job, json_t *rows, struct texts isas) {
    struct texts names = {0};
    size_t count = json_array_size(rows);
    double *spreads = NEW(job->region, double, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = text_at(json_array_get(rows, i), "family");
        spreads[i] = number_at(json_array_get(rows, i), "spread");
        if (qrt_text_find(names, name) < 0)
            APPEND(job->region, names.items, names.count, name);
    }
    json_t *families = put_list(job->result, "families");
    for (size_t i = 0; i < names.count; i++)
        for (size_t j = 0; j < isas.count; j++)
            add_family(families, rows, names.items[i], isas.items[j]);
    qrt_warn_of_noise(job->reporter, qrt_times_of(spreads, (int64_t)count).p50);
}

static bool gather_layers(const struct job *job, struct bench_layers *layers, qrt_error *error) {
    static const int bounds[] = {DEFAULT_BOUND, 8, 4, 2, 0};
    const struct bench_options *options = bench_options_of(job);
    if (!options->plan) {
        *layers = qrt_built_in_layers(job->region, bounds[options->bound]);
        return true;
    }
    struct job opening = *job;
    opening.path = options->plan;
    const qrt_plan *plan = qrt_job_open_plan(&opening, error);
    const qrt_context *context = plan ? qrt_job_context(job, plan, error) : NULL;
    if (!context)
        return false;
    put_text(job->result, "file", options->plan);
    *layers = qrt_layers_of(job->region, context);
    for (size_t i = 0; options->bound && i < layers->count; i++)
        layers->items[i].bound = bounds[options->bound];
    return true;
}

/* A layer stays if its family, source and text together hold every word of the filter. */
static bool keep_matching(const struct job *job, struct bench_layers *layers, qrt_error *error) {
    struct texts words = qrt_text_fields(job->region, job->path, ' ');
    size_t kept = 0;
    for (size_t i = 0; i < layers->count; i++) {
        const struct bench_layer *layer = &layers->items[i];
        const char *text = qrt_format(job->region, "%s %s %s", qrt_layer_family(layer),
                                      layer->source, qrt_layer_text(job->region, layer));
        size_t found = 0;
        while (found < words.count && strcasestr(text, words.items[found]))
            found++;
        if (found == words.count)
            layers->items[kept++] = *layer;
    }
    layers->count = kept;
    return kept > 0 ||
           qrt_fail(error,
                    "no layer matches '%s'; name a family (conv, depthwise, matmul, pooling, "
                    "resize), a model, or a part of a shape",
                    job->path);
}

/* Left to itself it takes every tuned path, or the one that QRT_ISA names. */
static bool choose_isas(const struct job *job, struct texts *isas, qrt_error *error) {
    struct texts names = bench_options_of(job)->isas;
    const char *variable = getenv("QRT_ISA");
    if (names.count == 0 && !(variable && *variable))
        *isas = qrt_host_tuned_isas(job->region);
    else if (!qrt_host_isas(job->region, names, isas, error))
        return false;
    const char *best = isas->items[isas->count - 1];
    qrt_limit_onednn(best);
    qrt_limit_xsmm(best);
    put_text(job->result, "isa", best);
    return true;
}

bool qrt_bench_kernels(struct job *job, qrt_error *error) {
    struct texts isas = {0};
    struct bench_layers layers;
    if (!qrt_host_describe(job, error) || !choose_isas(job, &isas, error) ||
        !gather_layers(job, &layers, error) || !keep_matching(job, &layers, error))
        return false;
    if (qrt_xsmm_version())
        put_text(job->result, "libxsmm", qrt_xsmm_version());
    put_integer(job->result, "threads", 1);
    qrt_use_threads(job->region, 1);
    json_t *rows = put_list(job->result, "layers");
    struct region *region = qrt_region_child(job->region);
    for (size_t i = 0; i < layers.count; i++) {
        const struct bench_layer *layer = &layers.items[i];
        if (!qrt_progress(job->reporter, "timing", (int64_t)i, (int64_t)layers.count, error))
            return false;
        struct trial_layer trial = {region, layer, .data = qrt_layer_data(region, layer)};
        if (!race_layer(job, &trial, isas, rows, error))
            return qrt_with_context(error, "%s %s", qrt_layer_family(layer),
                                    qrt_layer_text(region, layer));
        qrt_region_clear(region);
    }
    summarize(job, rows, isas);
    return qrt_write_results(job, error);
}

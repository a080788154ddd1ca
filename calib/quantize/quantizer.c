/* The measured choices: which values and layers need float, and each layer's weight bound. */
#include "calib/quantize/quantizer.h"

#include "calib/graph/blocks.h"
#include "calib/graph/quantization.h"
#include "calib/observe/engine.h"
#include "calib/ops/ops.h"
#include "calib/quantize/drift.h"
#include "calib/quantize/embeddings.h"
#include "calib/quantize/rows.h"
#include "calib/quantize/tables.h"

/* A single rounding is undone if by itself it leaves the outputs less SQNR than this; or, where
 * that takes more than a small share of the model out of int8, than the second figure. */
#define CHEAP_WIDENING_DB 20.0
#define COSTLY_WIDENING_DB 10.0
#define CHEAP_SHARE 0.002

/* Widening a value moves the rounding to its neighbours, which may need it in turn. */
enum { WIDENING_ROUNDS = 5 };

enum { FILTER_BANK_TAPS = 64 };

/* Drift is measured where the activations leave less SQNR than this, on as many witnesses as the
 * multiply-adds pay for. */
#define DRIFT_DB 30.0
#define DRIFT_BUDGET 5e11
enum { FEWEST_FOR_DRIFT = 8 };

struct analysis {
    struct quantizer *quantizer;
    struct region *region;
    struct prober *prober;
    struct reporter *reporter;
    struct scheme scheme;
    int64_t macs, weights;
    double other_noise; /* All but that of the weights that can have a bound. */
};

struct scheme qrt_quantizer_scheme(const struct quantizer *quantizer, struct region *region,
                                   const struct override *overrides) {
    struct scheme scheme = {.region = region,
                            .statistics = quantizer->statistics,
                            .settings = quantizer->settings,
                            .needs = quantizer->needs,
                            .overrides = overrides};
    qrt_choose_precisions(&scheme);
    qrt_choose_grids(&scheme);
    return scheme;
}

/* Rounded weights. */

static const struct quantization *copy_grid(struct region *region,
                                            const struct quantization *grid) {
    size_t count = (size_t)grid->count;
    struct quantization copy = {
        grid->count, qrt_duplicate(region, grid->scales, count * sizeof(float)),
        qrt_duplicate(region, grid->zero_points, count * sizeof(int32_t)), grid->given};
    return qrt_duplicate(region, &copy, sizeof copy);
}

/* What a node's weights are multiplied by. A recurrent state has one scale for all its units. */
static const struct quantization *input_grid(const struct scheme *scheme, const struct node *node) {
    static float scale = 1;
    static int32_t zero_point;
    static const struct quantization even = {1, &scale, &zero_point, false};
    return node->op->rule == RULE_RECURRENT ? &even
                                            : scheme->values[node->inputs[WEIGHTED_INPUT]->id].grid;
}

/* Remembers a rounding whose weights the caller fills in. */
static struct rounding *add_rounding(struct quantizer *quantizer, const struct scheme *scheme,
                                     const struct node *node) {
    struct weighted_layer *layer = &quantizer->layers[node->outputs[0]->id];
    struct rounding *rounding = NEW(quantizer->region, struct rounding, 1);
    rounding->problem = (struct rounding_problem){
        .layout = node->op->weight_layout(quantizer->statistics->graph, node),
        .exact = {node->inputs[WEIGHTED_WEIGHTS]->data, node->inputs[WEIGHTED_BIAS]->data},
        .patches = quantizer->statistics->layers[node->outputs[0]->id],
        .input = copy_grid(quantizer->region, input_grid(scheme, node)),
        .settings = quantizer->settings,
    };
    rounding->earlier = layer->latest;
    layer->latest = rounding;
    return rounding;
}

const struct rounded_weights *qrt_quantizer_weights(struct quantizer *quantizer,
                                                    const struct scheme *scheme,
                                                    const struct node *node) {
    const struct weighted_layer *layer = &quantizer->layers[node->outputs[0]->id];
    const struct quantization *input = input_grid(scheme, node);
    int bound = override_of(scheme, node->outputs[0]).unbounded ? 0 : bound_of(layer->choice.level);
    for (const struct rounding *known = layer->latest; known; known = known->earlier)
        if (known->weights.bound == bound && qrt_quantizations_equal(known->problem.input, input))
            return &known->weights;

    struct region *scratch = qrt_region_child(scheme->region);
    struct rounding *rounding = add_rounding(quantizer, scheme, node);
    rounding->weights = qrt_round_weights(qrt_rounder_create(scratch, &rounding->problem), bound,
                                          quantizer->region);
    qrt_region_clear(scratch);
    return &rounding->weights;
}

/* Precision by need. */

static bool is_int8_layer(const struct scheme *scheme, const struct node *node) {
    return node && node->op->weight_layout &&
           scheme->values[node->outputs[0]->id].precision == PRECISION_INT8;
}

/* A node's share of the multiply-adds, or of the weights, which are four times larger in float. */
static double share_of(const struct analysis *analysis, const struct node *node) {
    const struct bound_choice *layer = &analysis->quantizer->layers[node->outputs[0]->id].choice;
    return fmax((double)layer->macs / (double)max_i64(analysis->macs, 1),
                (double)layer->weights / (double)max_i64(analysis->weights, 1));
}

static bool needs_widening(const struct analysis *analysis, double noise, double share) {
    return !analysis->scheme.settings->disabled[PASS_WIDEN] &&
           noise > pow(10, -(share <= CHEAP_SHARE ? CHEAP_WIDENING_DB : COSTLY_WIDENING_DB) / 10);
}

/* The share of the model that leaves int8 if a value is never rounded. */
static double widening_cost(const struct analysis *analysis, const struct value *value) {
    const struct scheme *scheme = &analysis->scheme;
    const struct node *producer = value->producer;
    double share = 0;
    if (is_int8_layer(scheme, producer) &&
        producer->op->weight_layout(scheme->statistics->graph, producer).depthwise)
        share += share_of(analysis, producer);
    for (int i = 0; i < value->use_count; i++)
        if (runs_in_int8(scheme, value->uses[i].node))
            share += share_of(analysis, value->uses[i].node);
    return share;
}

static bool has_finite_constants(const struct graph *graph, const struct node *node) {
    for (int i = WEIGHTED_WEIGHTS; i < WEIGHTED_OPERAND_COUNT; i++) {
        struct array constant = qrt_value_array(graph, node->inputs[i]);
        for (int64_t k = 0, count = qrt_array_elements(&constant); k < count; k++)
            if (!isfinite(((const float *)constant.data)[k]))
                return false;
    }
    return true;
}

/* Long filters over one waveform, such as an STFT. Quiet passages and weak bands matter as much as
 * loud ones, and lie below one step of any 8-bit grid. No probe shows the cost in full: it builds
 * up in the state that a stream carries from run to run. */
static bool is_filter_bank(const struct graph *graph, const struct node *node) {
    if (node->op != &qrt_op_conv)
        return false;
    const struct value *signal = node->inputs[WEIGHTED_INPUT];
    return qrt_value_dim(graph, signal, 1) == 1 && qrt_value_dim(graph, signal, 3) == 1 &&
           qrt_value_dim(graph, node->inputs[WEIGHTED_WEIGHTS], 2) >= FILTER_BANK_TAPS;
}

static bool widen_once(struct analysis *analysis, bool *changed, qrt_error *error) {
    const struct scheme *scheme = &analysis->scheme;
    struct need *needs = analysis->quantizer->needs;
    struct probe *probes =
        NEW(analysis->region, struct probe, scheme->statistics->graph->value_count);
    for (size_t i = 0; i < scheme->activation_count; i++) {
        uint32_t id = scheme->activations[i]->id;
        if (!needs[id].wide_value)
            probes[id] = qrt_storage_probe(&scheme->values[id]);
    }
    const double *noises = qrt_probe_each(analysis->prober, probes, error);
    *changed = false;
    for (size_t i = 0; noises && i < scheme->activation_count; i++) {
        const struct value *value = scheme->activations[i];
        if (needs_widening(analysis, noises[value->id], widening_cost(analysis, value)))
            *changed = needs[value->id].wide_value = true;
    }
    return noises;
}

/* Brings `scheme` and `other_noise` up to date with the needs. */
static bool measure_scheme(struct analysis *analysis, qrt_error *error) {
    analysis->scheme = qrt_quantizer_scheme(analysis->quantizer, analysis->region, NULL);
    return qrt_probe_scheme(analysis->prober, &analysis->scheme, NULL, &analysis->other_noise,
                            error);
}

/* Row ranges and computed functions come first, as they keep the layers in int8. No rounding can be
 * worse than all together, so most models need no closer look. */
static bool widen_values(struct analysis *analysis, qrt_error *error) {
    static bool (*const choosers[])(struct prober *, const struct scheme *, double, struct need *,
                                    bool *, qrt_error *) = {qrt_choose_row_ranges,
                                                            qrt_choose_computed_functions};
    if (!measure_scheme(analysis, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(choosers); i++) {
        bool changed = false;
        if (!choosers[i](analysis->prober, &analysis->scheme, analysis->other_noise,
                         analysis->quantizer->needs, &changed, error) ||
            (changed && !measure_scheme(analysis, error)))
            return false;
    }
    for (int round = 0; round < WIDENING_ROUNDS; round++) {
        bool changed = needs_widening(analysis, analysis->other_noise, 0);
        if (changed && !widen_once(analysis, &changed, error))
            return false;
        if (!changed)
            break;
        if (!measure_scheme(analysis, error))
            return false;
    }
    return true;
}

static bool correct_drift(struct analysis *analysis, qrt_error *error) {
    struct quantizer *quantizer = analysis->quantizer;
    const struct graph *graph = quantizer->statistics->graph;
    int64_t convolved = 0;
    for (const struct node *node = graph->first; node; node = node->next)
        if (node->op == &qrt_op_conv)
            convolved += quantizer->layers[node->outputs[0]->id].choice.macs;
    int witnesses = (int)fmin(DRIFT_BUDGET / (double)max_i64(analysis->macs, 1),
                              quantizer->statistics->witness_count);
    if (quantizer->settings->disabled[PASS_CORRECT_BIAS] ||
        analysis->other_noise < pow(10, -DRIFT_DB / 10) || 2 * convolved <= analysis->macs ||
        witnesses < FEWEST_FOR_DRIFT || qrt_has_control(graph, REPEATS))
        return true;
    float *const *shifts =
        qrt_measure_drift(quantizer->region, &analysis->scheme, witnesses, error);
    double corrected = 0;
    if (!shifts ||
        !qrt_probe_scheme(analysis->prober, &analysis->scheme, shifts, &corrected, error))
        return false;
    if (corrected < analysis->other_noise)
        quantizer->bias_shifts = shifts;
    return true;
}

/* Weight bounds. A layer is rounded in full, and probed, at the fastest bound that it can have.
 * Its noise at the others follows from a few of its rows. */

static struct probe prepare_layer(struct analysis *analysis, const struct node *node) {
    struct quantizer *quantizer = analysis->quantizer;
    struct bound_choice *choice = &quantizer->layers[node->outputs[0]->id].choice;
    struct rounding *rounding = add_rounding(quantizer, &analysis->scheme, node);
    const struct weight_layout *layout = &rounding->problem.layout;
    choice->level = layout->depthwise || quantizer->settings->unbounded ? LEVEL_UNBOUNDED
                                                                        : qrt_fastest_level(choice);
    struct region *scratch = qrt_region_child(analysis->region);
    const struct rounder *rounder = qrt_rounder_create(scratch, &rounding->problem);
    rounding->weights = qrt_round_weights(rounder, bound_of(choice->level), quantizer->region);
    double probed = qrt_sample_noise(rounder, bound_of(choice->level));
    choice->noises[choice->level] = 1;
    for (enum bound_level level = LEVEL_UNBOUNDED; level < choice->level; level++)
        choice->noises[level] =
            probed > 0 ? qrt_sample_noise(rounder, bound_of(level)) / probed : 1;
    qrt_region_clear(scratch);
    return (struct probe){.problem = &rounding->problem, .weights = &rounding->weights};
}

static const double *probe_layers(struct analysis *analysis, qrt_error *error) {
    const struct graph *graph = analysis->quantizer->statistics->graph;
    struct probe *probes = NEW(analysis->region, struct probe, graph->value_count);
    int64_t total = 0, done = 0;
    for (const struct node *node = graph->first; node; node = node->next)
        total += is_int8_layer(&analysis->scheme, node);
    for (const struct node *node = graph->first; node; node = node->next) {
        if (!is_int8_layer(&analysis->scheme, node))
            continue;
        probes[node->outputs[0]->id] = prepare_layer(analysis, node);
        if (!qrt_progress(analysis->reporter, "rounding", ++done, total, error))
            return NULL;
    }
    return qrt_probe_each(analysis->prober, probes, error);
}

static void choose_bounds(struct analysis *analysis, const double *noises) {
    struct quantizer *quantizer = analysis->quantizer;
    struct bound_choice **open = NULL;
    size_t count = 0;
    for (const struct node *node = quantizer->statistics->graph->first; node; node = node->next) {
        if (!is_int8_layer(&analysis->scheme, node))
            continue;
        uint32_t id = node->outputs[0]->id;
        struct weighted_layer *layer = &quantizer->layers[id];
        struct bound_choice *choice = &layer->choice;
        double own_noise = layer->latest->weights.noise;
        layer->gain = own_noise > 0 ? noises[id] / own_noise : 0;
        for (int level = 0; level < LEVEL_COUNT; level++)
            choice->noises[level] *= noises[id];
        if (needs_widening(analysis, choice->noises[LEVEL_UNBOUNDED], share_of(analysis, node)) &&
            !qrt_is_forced(quantizer->settings, node))
            quantizer->needs[id].wide_weights = true;
        else if (choice->level == LEVEL_UNBOUNDED)
            analysis->other_noise += noises[id];
        else
            APPEND(analysis->region, open, count, choice);
    }
    qrt_choose_bounds(open, count, analysis->other_noise);
}

/* Every later tensor may be silent for the same cause, so only the first is named. */
static void warn_of_silence(const struct analysis *analysis) {
    const struct scheme *scheme = &analysis->scheme;
    for (size_t i = 0; i < scheme->activation_count; i++) {
        const struct value *value = scheme->activations[i];
        if (value->type != QRT_F32 || (value->producer && !scheme->values[value->id].rounded))
            continue;
        const struct tensor_statistics *tensor = qrt_statistics_of(scheme->statistics, value);
        if (histogram_count(tensor->histogram, FIRST_NONZERO_BIN, SIDE_BINS) == 0) {
            qrt_warn(analysis->reporter,
                     "tensor '%s' was zero in all %lld samples, so its range is a guess; calibrate "
                     "on data like that in use, and check its preprocessing",
                     value->name, (long long)scheme->statistics->samples);
            return;
        }
    }
}

static void count_layer(struct analysis *analysis, const struct node *node) {
    struct quantizer *quantizer = analysis->quantizer;
    const struct graph *graph = quantizer->statistics->graph;
    struct bound_choice *choice = &quantizer->layers[node->outputs[0]->id].choice;
    struct array weights = qrt_value_array(graph, node->inputs[WEIGHTED_WEIGHTS]);
    choice->macs = qrt_probe_macs(analysis->prober, node);
    choice->weights = qrt_array_elements(&weights);
    choice->stepwise = node->op->rule == RULE_RECURRENT;
    analysis->macs += choice->macs;
    analysis->weights += choice->weights;
    quantizer->needs[node->outputs[0]->id].wide_weights =
        !has_finite_constants(graph, node) || is_filter_bank(graph, node);
}

static bool analyse(struct analysis *analysis, qrt_error *error) {
    struct quantizer *quantizer = analysis->quantizer;
    analysis->prober = qrt_prober_create(analysis->region, quantizer->statistics,
                                         quantizer->settings, analysis->reporter, error);
    if (!analysis->prober)
        return false;
    for (const struct node *node = quantizer->statistics->graph->first; node; node = node->next)
        if (node->op->weight_layout)
            count_layer(analysis, node);
        else
            quantizer->layers[node->outputs[0]->id].choice.macs =
                qrt_probe_macs(analysis->prober, node);
    if (!widen_values(analysis, error) || !correct_drift(analysis, error) ||
        !qrt_choose_embeddings(analysis->prober, &analysis->scheme, quantizer->needs,
                               &analysis->other_noise, error))
        return false;
    const double *noises = probe_layers(analysis, error);
    if (!noises)
        return false;
    choose_bounds(analysis, noises);
    warn_of_silence(analysis);
    return true;
}

struct quantizer *qrt_quantizer_create(struct region *region, const struct statistics *statistics,
                                       const struct settings *settings, struct reporter *reporter,
                                       qrt_error *error) {
    if (!qrt_statistics_check(statistics, error))
        return NULL;
    qrt_use_threads(region, settings->threads);
    uint32_t value_count = statistics->graph->value_count;
    struct quantizer *quantizer = NEW(region, struct quantizer, 1);
    *quantizer =
        (struct quantizer){region, statistics, settings, NEW(region, struct need, value_count),
                           .layers = NEW(region, struct weighted_layer, value_count)};
    struct analysis analysis = {quantizer, qrt_region_child(region), .reporter = reporter};
    bool done = analyse(&analysis, error);
    qrt_region_clear(analysis.region);
    return done ? quantizer : NULL;
}

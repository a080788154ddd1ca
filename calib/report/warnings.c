#include "calib/report/warnings.h"

#include "calib/ops/ops.h"
#include "calib/quantize/range.h"
#include "calib/quantize/scheme.h"

#define POOR_FIDELITY_DB 10.0 /* Against the output's spread. */
#define IMPRECISE_DB 20.0     /* Likewise. */
#define GOOD_AGREEMENT 0.9
#define HEAVY_CLIPPING_DB 15.0
enum { FEWEST_FOR_CONSTANT = 4, MAX_CLIPPING_WARNINGS = 3, MAX_INQUIRIES = 128 };

#define CHECK_DATA "check that every calibration sample is like those in use"

typedef bool symptom(const struct difference *difference);

static bool is_not_finite(const struct difference *difference) {
    return difference->fp32_non_finite > 0;
}

static bool is_spoiled(const struct difference *difference) {
    return difference->spoiled > 0;
}

static bool is_constant(const struct difference *difference) {
    return difference->rows > 1 && difference->fp32_detail <= CONSTANT_DETAIL * difference->signal;
}

/* The odd sample that has stretched the ranges also outweighs all others in the sums. */
static bool has_collapsed(const struct difference *difference) {
    return 2 * difference->collapsed_samples > difference->detailed_samples ||
           (difference->rows > 1 && !is_constant(difference) &&
            difference->plan_detail < COLLAPSED_DETAIL * difference->fp32_detail);
}

static bool is_drowned(const struct difference *difference) {
    return 2 * difference->drowned_samples > difference->detailed_samples;
}

static double noise_share(const struct difference *difference) {
    double size = is_constant(difference) || difference->spread <= 0 ? difference->signal
                                                                     : difference->spread;
    return size > 0 ? difference->noise / size : 0;
}

/* One output of the fused graph, and what it depends on. */
struct inquiry {
    const struct trace *trace;
    const struct value *output;
    bool *feeds; /* By value id. */
};

static struct inquiry inquire(const struct trace *trace, const struct value *output) {
    const struct graph *graph = trace->build->graph;
    struct inquiry inquiry = {trace, output, NEW(graph->region, bool, graph->value_count)};
    inquiry.feeds[output->id] = true;
    for (const struct node *node = graph->last; node; node = node->previous)
        for (int i = 0; i < node->input_count && inquiry.feeds[node->outputs[0]->id]; i++)
            inquiry.feeds[node->inputs[i]->id] = true;
    return inquiry;
}

/* The first layer on the way to the output that shows a symptom; or else the last. */
static const struct node *first_with(const struct inquiry *inquiry, symptom *shows) {
    for (size_t i = 0; i < inquiry->trace->layer_count; i++) {
        const struct layer_trace *layer = &inquiry->trace->layers[i];
        if (inquiry->feeds[layer->node->outputs[0]->id] && shows(&layer->difference))
            return layer->node;
    }
    return inquiry->output->producer;
}

/* Whether each path from an input to the output runs through a collapsed layer. The output then
 * has only what the model adds after those, such as a border. */
static bool is_cut_off(const struct inquiry *inquiry) {
    const struct graph *graph = inquiry->trace->build->graph;
    enum { UNREACHED, CUT, REACHED };
    int64_t *states = NEW(graph->region, int64_t, graph->value_count);
    for (int i = 0; i < graph->input_count; i++)
        states[graph->inputs[i]->id] = REACHED;
    for (const struct node *node = graph->first; node; node = node->next) {
        const struct layer_trace *layer = inquiry->trace->layer_of[node->outputs[0]->id];
        int64_t state = UNREACHED;
        for (int i = 0; i < node->input_count; i++)
            state = max_i64(state, states[node->inputs[i]->id]);
        for (int i = 0; i < node->output_count; i++)
            states[node->outputs[i]->id] = layer && has_collapsed(&layer->difference) ? CUT : state;
    }
    return states[inquiry->output->id] == CUT;
}

/* The first layer that multiplies its inputs' share of noise nearly as much as any does. Shares
 * below a floor count as the floor, so that the first rounding of exact values is not blamed. */
static const struct node *steepest_layer(const struct inquiry *inquiry) {
    const double least_share = 1e-3;
    const struct graph *graph = inquiry->trace->build->graph;
    double *shares = NEW(graph->region, double, graph->value_count), steepest = 0;
    const struct node *culprit = inquiry->output->producer;
    for (const struct node *node = graph->first; node; node = node->next) {
        uint32_t id = node->outputs[0]->id;
        const struct layer_trace *layer = inquiry->trace->layer_of[id];
        double before = least_share;
        for (int i = 0; i < node->input_count; i++)
            before = fmax(before, shares[node->inputs[i]->id]);
        bool compared = layer && layer->difference.rows > 0;
        shares[id] = compared ? fmin(noise_share(&layer->difference), 1) : before;
        if (compared && inquiry->feeds[id] && shares[id] / before > 1.1 * steepest) {
            steepest = shares[id] / before;
            culprit = node;
        }
    }
    return culprit;
}

bool qrt_takes_logits(const struct node *node) {
    return node->op == &qrt_op_softmax ||
           (node->op == &qrt_op_unary &&
            ((const struct unary_params *)node->attributes)->function == UNARY_SIGMOID);
}

/* Probabilities magnify the errors of a few close calls, so their logits may vouch for them. So may
 * a classifier's answers. */
static bool is_imprecise(const struct inquiry *inquiry, const struct difference *difference) {
    const struct trace *trace = inquiry->trace;
    const struct node *node = inquiry->output->producer;
    while (node && node->op->rule == RULE_KEEPS)
        node = node->inputs[0]->producer;
    const struct value *logits = node && qrt_takes_logits(node) ? node->inputs[0] : NULL;
    while (logits && logits->producer && logits->producer->op->rule == RULE_KEEPS)
        logits = logits->producer->inputs[0];
    const struct layer_trace *layer = logits ? trace->layer_of[logits->id] : NULL;
    double share = noise_share(difference);
    if (layer && layer->difference.rows > 0)
        share = fmin(share, noise_share(&layer->difference));
    bool agrees = trace->build->graph->output_count == 1 && trace->agreement >= GOOD_AGREEMENT;
    return qrt_decibels(1, share) < IMPRECISE_DB && !agrees;
}

static const char *remedy(const struct workshop *workshop, const struct node *layer) {
    if (qrt_is_forced(workshop->settings, layer))
        return "take it out of --force";
    return "let --max-loss 1% --eval DATA find the layers that need float, or --exclude this one "
           "and its neighbours";
}

static void warn_of_output(const struct workshop *workshop, const struct trace *trace, int index,
                           bool has_goal) {
    struct reporter *reporter = workshop->reporter;
    const struct graph_output *output = &trace->build->graph->outputs[index];
    const struct difference *difference = &trace->outputs[index];
    struct inquiry inquiry = inquire(trace, output->value);
    double fidelity = qrt_decibels(1, noise_share(difference));
    bool far = fidelity < POOR_FIDELITY_DB;
    if (is_not_finite(difference))
        qrt_warn(reporter,
                 "output '%s' holds NaN or infinity even in fp32, from layer '%s' on; check the "
                 "data and its preprocessing",
                 output->name, first_with(&inquiry, is_not_finite)->name);
    if (is_spoiled(difference)) {
        const struct node *layer = first_with(&inquiry, is_spoiled);
        qrt_warn(reporter,
                 "output '%s' holds NaN or infinity where fp32 does not, from layer '%s' on; %s",
                 output->name, layer->name, remedy(workshop, layer));
    } else if (has_collapsed(difference) ||
               ((far || is_drowned(difference)) && is_cut_off(&inquiry))) {
        const struct node *layer = first_with(&inquiry, has_collapsed);
        qrt_warn(
            reporter,
            "output '%s' has collapsed to a constant; the first layer at fault is '%s'; " CHECK_DATA
            ", or %s",
            output->name, layer->name, remedy(workshop, layer));
    } else if (far) {
        const struct node *layer = steepest_layer(&inquiry);
        qrt_warn(reporter,
                 "output '%s' is far from fp32, with its variation only %.1f dB above the error, "
                 "which grows most at layer '%s'; " CHECK_DATA ", or %s",
                 output->name, fidelity, layer->name, remedy(workshop, layer));
    } else if (is_drowned(difference)) {
        const struct node *layer = first_with(&inquiry, is_drowned);
        qrt_warn(reporter,
                 "output '%s' is far from fp32 in %lld of %lld samples, with more error than "
                 "variation from layer '%s' on; " CHECK_DATA ", or %s",
                 output->name, (long long)difference->drowned_samples, (long long)trace->samples,
                 layer->name, remedy(workshop, layer));
    } else if (is_constant(difference) && !is_not_finite(difference) &&
               trace->samples >= FEWEST_FOR_CONSTANT) {
        qrt_warn(reporter,
                 "output '%s' is constant even in fp32, from layer '%s' on; check that the samples "
                 "differ, and their preprocessing",
                 output->name, first_with(&inquiry, is_constant)->name);
    } else if (workshop->quantizer && !has_goal && is_imprecise(&inquiry, difference)) {
        qrt_warn(reporter,
                 "output '%s' is imprecise, with its variation only %.1f dB above the error, which "
                 "grows most at layer '%s'; score the plan before relying on it, or let "
                 "--max-loss 25dB --eval DATA find the layers that need float",
                 output->name, fidelity, steepest_layer(&inquiry)->name);
    }
}

static bool is_suspect(const struct trace *trace, const struct difference *difference) {
    return is_not_finite(difference) || is_spoiled(difference) || has_collapsed(difference) ||
           is_drowned(difference) ||
           (is_constant(difference) && trace->samples >= FEWEST_FOR_CONSTANT) ||
           qrt_decibels(1, noise_share(difference)) < IMPRECISE_DB;
}

/* Each inquiry walks the whole graph. */
void qrt_warn_of_outputs(const struct workshop *workshop, const struct trace *trace,
                         bool has_goal) {
    const struct graph *graph = trace->build->graph;
    int suspects = 0;
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i].value->producer && is_suspect(trace, &trace->outputs[i]) &&
            ++suspects <= MAX_INQUIRIES)
            warn_of_output(workshop, trace, i, has_goal);
    if (suspects > MAX_INQUIRIES)
        qrt_warn(workshop->reporter,
                 "%d more outputs look wrong or imprecise; name some with --outputs to learn why",
                 suspects - MAX_INQUIRIES);
}

/* A range may end where all of its readers saturate, and that loses nothing. */
static bool feeds_only_curves(const struct value *value) {
    for (int i = 0; i < value->use_count; i++)
        if (!value->uses[i].node || !value->uses[i].node->op->scalar)
            return false;
    return true;
}

void qrt_warn_of_clipping(const struct workshop *workshop, const struct findings *findings) {
    int warned = 0;
    for (size_t i = 0; i < findings->tensor_count && warned < MAX_CLIPPING_WARNINGS; i++) {
        const struct tensor_finding *tensor = &findings->tensors[i];
        struct clamp seen =
            qrt_tensor_extremes(qrt_statistics_of(workshop->statistics, tensor->value));
        bool cut = seen.high - seen.low > 2 * (tensor->range.high - tensor->range.low);
        if (!cut || tensor->sqnr_db >= HEAVY_CLIPPING_DB || feeds_only_curves(tensor->value))
            continue;
        warned++;
        qrt_warn(workshop->reporter,
                 "tensor '%s' is heavily clipped: %.2g%% of its values, which span %.4g..%.4g, lie "
                 "outside its range of %.4g..%.4g; look for outliers in the data, try --ranges "
                 "minmax, or --exclude the layers that read it",
                 tensor->value->name, 100 * tensor->clipped_share, seen.low, seen.high,
                 tensor->range.low, tensor->range.high);
    }
}

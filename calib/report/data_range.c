/* Whether the data has the scale that the model was trained on.
 *
 * Training, and a folded BatchNorm above all, leaves a first layer's outputs at a size near 1, and
 * logits below a few tens. A model that does want 0..255 may lack the first mark, but then still
 * has the second; so large inputs are blamed only where both are missing. */
#include "calib/ops/ops.h"
#include "calib/report/warnings.h"
#include "calib/tune/score.h"

#define LARGE_INPUT 32.0F
#define LARGE_ACTIVATION 15.0
#define LARGE_LOGIT 30.0
#define SATURATED_SHARE 0.25
#define SMALL_ACTIVATION 0.01
#define PIXEL_SCALE 255

struct moments {
    double size;      /* The root mean square. */
    double deviation; /* Likewise, about each channel's mean. */
};

static struct moments moments_of(const struct statistics *statistics, const struct value *value) {
    const struct tensor_statistics *tensor = qrt_statistics_of(statistics, value);
    double rows = (double)max_i64(qrt_tensor_rows(tensor), 1), power = 0, offset = 0;
    for (int64_t c = 0; c < tensor->channels; c++) {
        power += tensor->squares[c] / rows;
        offset += pow(tensor->sums[c] / rows, 2);
    }
    double channels = (double)tensor->channels;
    return (struct moments){sqrt(power / channels), sqrt(fmax(power - offset, 0) / channels)};
}

/* The first weighted node that a value leads to, by way of its first readers. */
static const struct node *first_layer(const struct value *value) {
    const struct node *node = value->use_count ? value->uses[0].node : NULL;
    return !node || node->op->rule == RULE_WEIGHTED ? node : first_layer(node->outputs[0]);
}

/* The share of a clamp, such as ReLU6, that is at its ceiling. `node` may be NULL. */
static double saturated_share(const struct statistics *statistics, const struct node *node) {
    if (!node)
        return 0;
    float ceiling = ((const struct clamp *)node->attributes)->high;
    if (!(ceiling > 0) || isinf(ceiling))
        return 0;
    const struct histogram *histogram = qrt_statistics_of(statistics, node->outputs[0])->histogram;
    int64_t count = 0;
    for (int bin = 0; bin < FIRST_HUGE_BIN; bin++)
        count += bin_edge(bin + 1) > ceiling ? histogram->counts[bin] : 0;
    return (double)count / (double)max_i64(histogram_count(histogram, 0, SIDE_BINS), 1);
}

static bool takes_logits(const struct node *node) {
    return node->op == &qrt_op_softmax ||
           (node->op == &qrt_op_unary &&
            ((const struct unary_params *)node->attributes)->function == UNARY_SIGMOID);
}

/* The largest of what look like logits: rows of class scores, and what a softmax or sigmoid reads.
 */
static double logit_size(const struct statistics *statistics) {
    const struct graph *graph = statistics->graph;
    double size = 0;
    for (const struct node *node = graph->first; node; node = node->next)
        if (takes_logits(node) && !node->inputs[0]->data)
            size = fmax(size, moments_of(statistics, node->inputs[0]).size);
    for (int i = 0; i < graph->output_count; i++) {
        const struct value *output = graph->outputs[i].value;
        qrt_port port = qrt_value_port(graph, output->name, output);
        if (output->type == QRT_F32 && !output->data && qrt_class_count(&port.max) > 0)
            size = fmax(size, moments_of(statistics, output).size);
    }
    return size;
}

/* What shows that the layer's input is too large, or NULL. */
static const char *excess_evidence(const struct statistics *statistics, const struct node *layer) {
    double saturated = saturated_share(statistics, qrt_sole_clamp(layer->outputs[0]));
    if (saturated > SATURATED_SHARE)
        return qrt_format(statistics->region, "%.0f%% of the activations of layer '%s' saturate",
                          100 * saturated, layer->name);
    double size = moments_of(statistics, layer->outputs[0]).size, logits = logit_size(statistics);
    if (size > LARGE_ACTIVATION && logits > LARGE_LOGIT)
        return qrt_format(statistics->region,
                          "layer '%s' gives values of about %.0f, and the logits are about %.0f",
                          layer->name, size, logits);
    return NULL;
}

static void check_input(const struct statistics *statistics, const struct value *input,
                        struct reporter *reporter) {
    const struct node *layer = input->type == QRT_F32 ? first_layer(input) : NULL;
    if (!layer)
        return;
    struct clamp seen = qrt_tensor_extremes(qrt_statistics_of(statistics, input));
    float extent = fmaxf(-seen.low, seen.high);
    const char *evidence = extent > LARGE_INPUT ? excess_evidence(statistics, layer) : NULL;
    if (evidence)
        qrt_warn(
            reporter,
            "input '%s' spans %.4g..%.4g, which seems too large for the model: %s; if it wants "
            "0..1 and not 0..255, scale the data, as with --preprocess unit or imagenet",
            input->name, seen.low, seen.high, evidence);

    /* The reverse: an image that varies, into a layer that would be of ordinary size with pixels.
     */
    double deviation = moments_of(statistics, layer->outputs[0]).deviation;
    if (layer->op == &qrt_op_conv && extent < LARGE_INPUT / 8 && deviation < SMALL_ACTIVATION &&
        deviation * PIXEL_SCALE > 0.1 && moments_of(statistics, input).deviation > 0.1)
        qrt_warn(reporter,
                 "input '%s' spans %.4g..%.4g, which seems too small for the model: layer '%s' "
                 "varies by only %.2g; if it wants 0..255, use --preprocess raw or caffe",
                 input->name, seen.low, seen.high, layer->name, deviation);
}

void qrt_warn_of_data_range(const struct statistics *statistics, struct reporter *reporter) {
    for (int i = 0; i < statistics->graph->input_count; i++)
        check_input(statistics, statistics->graph->inputs[i], reporter);
}

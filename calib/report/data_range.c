/* Whether the data has the scale that the model was trained on.
 *
 * Training, and a folded BatchNorm above all, leaves a first layer's outputs at a size near 1, and
 * logits below a few tens. A model that does want 0..255 may lack the first mark, but then still
 * has the second; so large inputs are blamed only where both are missing, or where the first is and
 * a classifier becomes more decided on smaller ones. */
#include "calib/ops/ops.h"
#include "calib/report/warnings.h"
#include "calib/tune/score.h"

#define LARGE_INPUT 32.0F
#define LARGE_ACTIVATION 15.0
#define LARGE_LOGIT 30.0
#define SATURATED_SHARE 0.25
#define SMALL_ACTIVATION 0.01
#define PIXEL_SCALE 255
#define MORE_DECIDED 1.5
enum { FEWEST_TO_COMPARE = 4 };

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

/* The largest of what look like logits: rows of class scores, and what a softmax or sigmoid reads.
 */
static double logit_size(const struct statistics *statistics) {
    const struct graph *graph = statistics->graph;
    double size = 0;
    for (const struct node *node = graph->first; node; node = node->next)
        if (qrt_takes_logits(node) && !node->inputs[0]->data)
            size = fmax(size, moments_of(statistics, node->inputs[0]).size);
    for (int i = 0; i < graph->output_count; i++) {
        const struct value *output = graph->outputs[i].value;
        qrt_port port = qrt_value_port(graph, output->name, output);
        if (output->type == QRT_F32 && !output->data && qrt_class_count(&port.max) > 0)
            size = fmax(size, moments_of(statistics, output).size);
    }
    return size;
}

/* How many deviations the best class stands above the mean, in a sample's first row. */
static double prominence(const struct array *scores) {
    int64_t classes = min_i64(qrt_class_count(&scores->shape), qrt_array_elements(scores));
    double sum = 0, squares = 0, best = -INFINITY;
    for (int64_t i = 0; i < classes; i++) {
        double score = qrt_array_number(scores, i);
        sum += score;
        squares += score * score;
        best = fmax(best, score);
    }
    double mean = sum / (double)max_i64(classes, 1);
    double variance = squares / (double)max_i64(classes, 1) - mean * mean;
    return variance > 0 ? (best - mean) / sqrt(variance) : 0;
}

static void shrink_input(void *input, const struct value *value, const struct array *array) {
    for (int64_t i = 0, count = value == input ? qrt_array_elements(array) : 0; i < count; i++)
        ((float *)array->data)[i] /= PIXEL_SCALE;
}

/* Sums the prominences on the witnesses: as they are, and with `input` shrunk. */
static bool try_shrinking(const struct workshop *workshop, const struct value *input,
                          double sums[2], qrt_error *error) {
    const struct statistics *statistics = workshop->statistics;
    struct region *scratch = qrt_region_child(statistics->region);
    struct engine *engine =
        qrt_engine_create(scratch, workshop->graph, workshop->settings->threads);
    for (int run = 0; run < 2 * statistics->witness_count; run++) {
        struct observer shrinker = {shrink_input, (void *)input};
        const struct array *outputs = qrt_engine_run(engine, statistics->witnesses[run / 2].inputs,
                                                     run % 2 ? &shrinker : NULL, error);
        if (!outputs)
            return false;
        sums[run % 2] += prominence(outputs);
    }
    qrt_region_clear(scratch);
    return true;
}

/* Sets `evidence` to what shows that a large input is too large, if anything does. */
static bool find_excess(const struct workshop *workshop, const struct value *input,
                        const char **evidence, qrt_error *error) {
    const struct statistics *statistics = workshop->statistics;
    struct region *region = statistics->region;
    const struct node *layer = first_layer(input);
    double saturated = saturated_share(statistics, qrt_sole_clamp(layer->outputs[0]));
    double size = moments_of(statistics, layer->outputs[0]).size, logits = logit_size(statistics);
    const char *large =
        qrt_format(region, "layer '%s' gives values of about %.0f", layer->name, size);
    if (saturated > SATURATED_SHARE) {
        *evidence = qrt_format(region, "%.0f%% of the activations of layer '%s' saturate",
                               100 * saturated, layer->name);
    } else if (size > LARGE_ACTIVATION && logits > LARGE_LOGIT) {
        *evidence = qrt_format(region, "%s, and the logits are about %.0f", large, logits);
    } else if (size > LARGE_ACTIVATION && logits > 0 &&
               statistics->witness_count >= FEWEST_TO_COMPARE) {
        double prominences[2] = {0};
        if (!try_shrinking(workshop, input, prominences, error))
            return false;
        if (prominences[1] > MORE_DECIDED * prominences[0])
            *evidence = qrt_format(
                region, "%s, and the best class stands out more once the input is divided by 255",
                large);
    }
    return true;
}

static bool check_input(const struct workshop *workshop, const struct value *input,
                        qrt_error *error) {
    const struct statistics *statistics = workshop->statistics;
    struct reporter *reporter = workshop->reporter;
    const struct node *layer = input->type == QRT_F32 ? first_layer(input) : NULL;
    if (!layer)
        return true;
    struct clamp seen = qrt_tensor_extremes(qrt_statistics_of(statistics, input));
    float extent = fmaxf(-seen.low, seen.high);
    const char *evidence = NULL;
    if (extent > LARGE_INPUT && !find_excess(workshop, input, &evidence, error))
        return false;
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
    return true;
}

bool qrt_warn_of_data_range(const struct workshop *workshop, qrt_error *error) {
    for (int i = 0; i < workshop->graph->input_count; i++)
        if (!check_input(workshop, workshop->graph->inputs[i], error))
            return false;
    return true;
}

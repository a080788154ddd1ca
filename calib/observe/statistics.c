#include "calib/observe/statistics.h"

#include "calib/observe/tally.h"
#include "calib/ops/ops.h"

enum { MAX_CHANNELS = 1 << 16 };

const struct node *qrt_sole_clamp(const struct value *value) {
    const struct node *consumer = qrt_sole_consumer(value);
    return consumer && consumer->op == &qrt_op_clamp ? consumer : NULL;
}

bool qrt_opens_branch(const struct node *node) {
    return node && (node->op == &qrt_op_if || node->op == &qrt_op_else);
}

static void add_tensor(struct statistics *statistics, const struct value *value) {
    if ((value->type != QRT_F32 && !qrt_opens_branch(value->producer)) || qrt_sole_clamp(value))
        return;
    int64_t channels = value->shape.rank ? qrt_value_dim(statistics->graph, value, -1) : 1;
    if (channels < 1 || channels > MAX_CHANNELS)
        channels = 1;
    statistics->tensors[value->id] = qrt_tensor_statistics_create(statistics->region, channels);
}

struct statistics *qrt_statistics_create(struct region *region, const struct graph *graph) {
    struct statistics *statistics = NEW(region, struct statistics, 1);
    *statistics = (struct statistics){
        .region = region,
        .graph = graph,
        .tensors = NEW(region, struct tensor_statistics *, graph->value_count),
        .layers = NEW(region, struct patch_statistics *, graph->value_count),
        .unseen_region = qrt_region_child(region),
    };
    for (int i = 0; i < graph->input_count; i++)
        add_tensor(statistics, graph->inputs[i]);
    for (const struct node *node = graph->first; node; node = node->next) {
        for (int i = 0; i < node->output_count; i++)
            add_tensor(statistics, node->outputs[i]);
        if (node->op->weight_layout)
            statistics->layers[node->outputs[0]->id] =
                qrt_patches_create(region, node->op->weight_layout(graph, node));
    }
    return statistics;
}

const struct tensor_statistics *qrt_statistics_of(const struct statistics *statistics,
                                                  const struct value *value) {
    while (!statistics->tensors[value->id])
        value = qrt_sole_clamp(value)->outputs[0];
    return statistics->tensors[value->id];
}

struct clamp qrt_tensor_extremes(const struct tensor_statistics *tensor) {
    struct clamp all = {0, 0};
    for (int64_t c = 0; c < tensor->channels; c++)
        all = (struct clamp){fminf(all.low, tensor->low[c]), fmaxf(all.high, tensor->high[c])};
    return all;
}

int64_t qrt_tensor_rows(const struct tensor_statistics *tensor) {
    return histogram_count(tensor->histogram, 0, SIDE_BINS) / tensor->channels;
}

void qrt_statistics_offer(struct statistics *statistics, uint32_t hash,
                          const struct array *inputs) {
    struct witness *witnesses = statistics->witnesses;
    int place = 0;
    while (place < statistics->witness_count && witnesses[place].hash < hash)
        place++;
    if (place == MAX_WITNESSES ||
        (place < statistics->witness_count && witnesses[place].hash == hash))
        return;
    if (statistics->witness_count < MAX_WITNESSES)
        witnesses[statistics->witness_count++].region = qrt_region_child(statistics->region);

    int last = statistics->witness_count - 1, input_count = statistics->graph->input_count;
    struct region *region = witnesses[last].region;
    qrt_region_clear(region);
    memmove(&witnesses[place + 1], &witnesses[place], (size_t)(last - place) * sizeof *witnesses);
    witnesses[place] =
        (struct witness){hash, qrt_arrays_copy(region, inputs, (size_t)input_count), region};
}

static bool check_finite(const struct statistics *statistics, const struct value *value,
                         qrt_error *error) {
    const struct tensor_statistics *tensor = statistics->tensors[value->id];
    if (!tensor || histogram_count(tensor->histogram, 0, FIRST_NON_FINITE_BIN) > 0 ||
        qrt_tensor_rows(tensor) == 0)
        return true;
    return qrt_fail(error,
                    "tensor '%s': expected finite values, found only NaN or infinity in all %lld "
                    "samples; check the data and its preprocessing",
                    value->name, (long long)statistics->samples);
}

bool qrt_statistics_check(const struct statistics *statistics, qrt_error *error) {
    const struct graph *graph = statistics->graph;
    if (statistics->samples == 0)
        return qrt_fail(error, "calibration needs at least one sample and has none; give --data, "
                               "or --precision fp32");
    for (int i = 0; i < graph->input_count; i++)
        if (!check_finite(statistics, graph->inputs[i], error))
            return false;
    for (const struct node *node = graph->first; node; node = node->next)
        for (int i = 0; i < node->output_count; i++)
            if (!check_finite(statistics, node->outputs[i], error))
                return false;
    return true;
}

/* A witness is run twice: exactly, and with the scheme's roundings. The second run takes each
 * layer's drift out as it goes, so that the next layer shows only its own.
 *
 * Only what passes a layer's clamp counts. To cancel errors that a ReLU hides would move them onto
 * the values that it lets through, and that grows from layer to layer. */
#include "calib/quantize/drift.h"

#include "calib/graph/quantization.h"
#include "calib/observe/engine.h"
#include "calib/ops/ops.h"
#include "calib/quantize/probe.h"

/* Of one channel in one run. */
struct level {
    double mean;  /* After the clamp. */
    double share; /* Of its values, those inside the clamp: how far a shift would move the mean. */
};

/* Sums over the witnesses, each weighted by its share. */
struct channel_drift {
    double weights, squared_weights, drifts, squares;
};

struct layer_drift {
    int64_t channels;
    struct clamp clamp;
    const struct level *exact; /* In this witness; NULL if the layer did not run. */
    struct channel_drift *sums;
};

struct measurement {
    const struct scheme *scheme;
    struct layer_drift *layers; /* By value id. */
    struct region *witness, *scratch;
};

/* NULL for a value that is not measured. */
static struct level *measure_levels(const struct measurement *measurement,
                                    const struct value *value, const struct array *array) {
    const struct layer_drift *layer = &measurement->layers[value->id];
    int64_t channels = layer->channels, rows = channels ? qrt_array_elements(array) / channels : 0;
    if (rows == 0)
        return NULL;
    struct level *levels = NEW(measurement->witness, struct level, channels);
    const struct clamp clamp = layer->clamp;
    const float *row = array->data;
    for (int64_t y = 0; y < rows; y++, row += channels) {
        for (int64_t c = 0; c < channels; c++) {
            float x = ordinary_part(row[c]), passed = clamp_float(x, clamp);
            levels[c].mean += passed;
            levels[c].share += passed == x;
        }
    }
    for (int64_t c = 0; c < channels; c++)
        levels[c] = (struct level){levels[c].mean / (double)rows, levels[c].share / (double)rows};
    return levels;
}

static void record(void *user, const struct value *value, const struct array *array) {
    const struct measurement *measurement = user;
    measurement->layers[value->id].exact = measure_levels(measurement, value, array);
}

static void correct_and_round(void *user, const struct value *value, const struct array *array) {
    const struct measurement *measurement = user;
    struct layer_drift *layer = &measurement->layers[value->id];
    const struct level *found = layer->exact ? measure_levels(measurement, value, array) : NULL;
    if (found) {
        float *shifts = NEW(measurement->witness, float, layer->channels);
        for (int64_t c = 0; c < layer->channels; c++) {
            double weight = fmax(found[c].share, layer->exact[c].share);
            double drift = weight > 0 ? (found[c].mean - layer->exact[c].mean) / weight : 0;
            layer->sums[c].weights += weight;
            layer->sums[c].squared_weights += weight * weight;
            layer->sums[c].drifts += weight * drift;
            layer->sums[c].squares += weight * drift * drift;
            shifts[c] = (float)-drift;
        }
        qrt_shift_channels(array, shifts);
    }
    qrt_round_as_stored(&measurement->scheme->values[value->id], array, measurement->scratch);
}

/* A mean is shrunk by its own uncertainty, to nothing where the witnesses disagree. */
static float correction(struct channel_drift sums) {
    double witnesses = sums.weights > 0 ? sums.weights * sums.weights / sums.squared_weights : 0;
    if (witnesses < 2)
        return 0;
    double mean = sums.drifts / sums.weights;
    double doubt = (sums.squares / sums.weights - mean * mean) / (witnesses - 1);
    return mean * mean > fabs(doubt) ? (float)(doubt / mean - mean) : 0;
}

static bool run_witness(struct measurement *measurement, struct engine *engine,
                        const struct array *inputs, qrt_error *error) {
    for (uint32_t id = 0; id < measurement->scheme->statistics->graph->value_count; id++)
        measurement->layers[id].exact = NULL;
    qrt_region_clear(measurement->witness);
    return qrt_engine_run(engine, inputs, &(struct observer){record, measurement}, error) &&
           qrt_engine_run(engine, inputs, &(struct observer){correct_and_round, measurement},
                          error);
}

float *const *qrt_measure_drift(struct region *region, const struct scheme *scheme,
                                int witness_count, qrt_error *error) {
    const struct graph *graph = scheme->statistics->graph;
    struct region *work = qrt_region_child(scheme->region);
    struct measurement measurement = {scheme, NEW(work, struct layer_drift, graph->value_count),
                                      qrt_region_child(work), qrt_region_child(work)};
    for (const struct node *node = graph->first; node; node = node->next) {
        if (node->op != &qrt_op_conv || !runs_in_int8(scheme, node))
            continue;
        int64_t channels = qrt_value_dim(graph, node->outputs[0], -1);
        const struct node *clamp = qrt_sole_clamp(node->outputs[0]);
        measurement.layers[node->outputs[0]->id] = (struct layer_drift){
            channels, clamp ? *(const struct clamp *)clamp->attributes : NO_CLAMP,
            .sums = NEW(work, struct channel_drift, channels)};
    }
    struct engine *engine = qrt_engine_create(work, graph, scheme->settings->threads);
    for (int i = 0; i < witness_count; i++)
        if (!run_witness(&measurement, engine, scheme->statistics->witnesses[i].inputs, error))
            return NULL;
    float **shifts = NEW(region, float *, graph->value_count);
    for (uint32_t id = 0; id < graph->value_count; id++) {
        const struct layer_drift *layer = &measurement.layers[id];
        shifts[id] = layer->channels ? NEW(region, float, layer->channels) : NULL;
        for (int64_t c = 0; c < layer->channels; c++)
            shifts[id][c] = correction(layer->sums[c]);
    }
    qrt_region_clear(work);
    return shifts;
}

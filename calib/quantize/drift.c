/* A witness is run twice: exactly, and with the scheme's roundings. The second run takes each
 * layer's drift out as it goes, so that the next layer shows only its own. */
#include "calib/quantize/drift.h"

#include "calib/observe/engine.h"
#include "calib/ops/ops.h"
#include "calib/quantize/probe.h"

struct layer_drift {
    int64_t channels;
    const double *exact; /* Each channel's mean in this witness; NULL if the layer did not run. */
    double *sums, *squares; /* Of the witnesses' drifts. */
    int witnesses;
};

struct measurement {
    const struct scheme *scheme;
    struct layer_drift *layers; /* By value id. */
    struct region *witness, *scratch;
};

/* NULL for a value that is not measured. */
static double *channel_means(const struct measurement *measurement, const struct value *value,
                             const struct array *array) {
    int64_t channels = measurement->layers[value->id].channels;
    int64_t rows = channels ? qrt_array_elements(array) / channels : 0;
    if (rows == 0)
        return NULL;
    double *means = NEW(measurement->witness, double, channels);
    const float *row = array->data;
    for (int64_t y = 0; y < rows; y++, row += channels)
        for (int64_t c = 0; c < channels; c++)
            means[c] += ordinary_part(row[c]);
    for (int64_t c = 0; c < channels; c++)
        means[c] /= (double)rows;
    return means;
}

static void record(void *user, const struct value *value, const struct array *array) {
    const struct measurement *measurement = user;
    measurement->layers[value->id].exact = channel_means(measurement, value, array);
}

static void correct_and_round(void *user, const struct value *value, const struct array *array) {
    const struct measurement *measurement = user;
    struct layer_drift *layer = &measurement->layers[value->id];
    double *drifts = layer->exact ? channel_means(measurement, value, array) : NULL;
    if (drifts) {
        layer->witnesses++;
        for (int64_t c = 0; c < layer->channels; c++) {
            drifts[c] -= layer->exact[c];
            layer->sums[c] += drifts[c];
            layer->squares[c] += drifts[c] * drifts[c];
        }
        float *end = (float *)array->data + qrt_array_elements(array);
        for (float *row = array->data; row < end; row += layer->channels)
            for (int64_t c = 0; c < layer->channels; c++)
                row[c] -= (float)drifts[c];
    }
    qrt_round_as_stored(&measurement->scheme->values[value->id], array, measurement->scratch);
}

/* A mean is shrunk by its own uncertainty, to nothing where the witnesses disagree. */
static float *corrections(struct region *region, const struct layer_drift *layer) {
    float *shifts = NEW(region, float, layer->channels);
    for (int64_t c = 0; c < layer->channels; c++) {
        double mean = layer->sums[c] / layer->witnesses;
        double doubt =
            (layer->squares[c] / layer->witnesses - mean * mean) / (layer->witnesses - 1);
        shifts[c] = mean * mean > fabs(doubt) ? (float)(doubt / mean - mean) : 0;
    }
    return shifts;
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
        measurement.layers[node->outputs[0]->id] = (struct layer_drift){
            channels, .sums = NEW(work, double, channels), .squares = NEW(work, double, channels)};
    }
    struct engine *engine = qrt_engine_create(work, graph, scheme->settings->threads);
    for (int i = 0; i < witness_count; i++)
        if (!run_witness(&measurement, engine, scheme->statistics->witnesses[i].inputs, error))
            return NULL;
    float **shifts = NEW(region, float *, graph->value_count);
    for (uint32_t id = 0; id < graph->value_count; id++)
        if (measurement.layers[id].witnesses > 1)
            shifts[id] = corrections(region, &measurement.layers[id]);
    qrt_region_clear(work);
    return shifts;
}

#include "calib/quantize/probe.h"

#include "calib/graph/blocks.h"
#include "calib/graph/quantization.h"
#include "calib/observe/engine.h"
#include "calib/ops/picks.h"
#include "calib/ops/transformer.h"
#include "calib/quantize/scales.h"

/* A probe runs the rest of the graph, so as many witnesses are used as this many multiply-adds pay
 * for. Writing one element costs about as much as ELEMENT_COST of them. */
#define WORK_BUDGET 6e11
#define ELEMENT_COST 50.0

/* The probes that run, times the graph's nodes, stay below this; but so many always run. */
enum { MOST_NODE_RUNS = 1 << 21, FEWEST_RUN = 128 };

struct prober {
    struct region *region, *scratch;
    const struct statistics *statistics;
    struct reporter *reporter;
    const struct graph *graph; /* Has logits, deciders and candidates as outputs. */
    const bool *picked;        /* By value id. */
    struct engine *engine;
    const int64_t *dims; /* Of the first witness. */
    int witness_count;
    struct array *exact; /* [witness][output], with no data for one that is not f32. */
    double *energies;    /* For each output, its squared deviations over all witnesses. */
};

/* Noise is held to the variance of the logits, not to the far smaller one of the probabilities. */
static struct value *before_softmax(struct value *value) {
    const struct node *node = value->producer;
    while (node && node->op->rule == RULE_KEEPS && node->inputs[0]->use_count == 1)
        node = node->inputs[0]->producer;
    return node && node->op == &qrt_op_softmax && node->outputs[0]->use_count == 1 ? node->inputs[0]
                                                                                   : value;
}

/* A clone whose outputs are those on which noise shows. */
static struct graph *judged_graph(struct region *region, const struct graph *whole) {
    struct graph *graph = qrt_graph_clone(region, whole);
    for (int i = 0; i < graph->output_count; i++)
        qrt_node_set_input(graph, NULL, i, before_softmax(graph->outputs[i].value));
    qrt_graph_prune(graph);
    size_t count;
    struct value **deciders = qrt_find_deciders(region, graph, &count);
    for (size_t i = 0; i < count; i++)
        qrt_graph_output(graph, deciders[i]->name, before_softmax(deciders[i]));
    return graph;
}

int64_t qrt_probe_macs(const struct prober *prober, const struct node *node) {
    return qrt_node_macs(prober->statistics->graph, node, prober->dims) +
           qrt_product_macs(node, prober->dims);
}

static int affordable_witnesses(const struct prober *prober) {
    double rest = 0, work = 1;
    for (const struct node *node = prober->graph->last; node; node = node->previous) {
        struct array output = {.shape = qrt_shape_evaluate(&node->outputs[0]->shape, prober->dims)};
        rest += (double)qrt_node_macs(prober->graph, node, prober->dims) +
                ELEMENT_COST * (double)qrt_array_elements(&output);
        work += node->op->weight_layout ? rest : 0;
    }
    return (int)fmax(1, fmin(WORK_BUDGET / work, prober->statistics->witness_count));
}

static double output_variance(const struct prober *prober, const struct value *output) {
    if (output->type != QRT_F32 || output->data)
        return 0;
    const struct tensor_statistics *tensor = qrt_statistics_of(prober->statistics, output);
    double count = (double)max_i64(qrt_tensor_rows(tensor) * tensor->channels, 1);
    double mean = 0, power = 0;
    for (int64_t c = 0; c < tensor->channels; c++) {
        mean += tensor->sums[c] / count;
        power += tensor->squares[c] / count;
    }
    double variance = power - mean * mean;
    return variance > 1e-6 * power ? variance : power; /* A constant is held to its size. */
}

static void note_computed(void *user, const struct value *value, const struct array *array) {
    (void)array;
    ((bool *)user)[value->id] = true;
}

/* Candidates may lie in a branch that this witness does not take. */
static bool record_witness(struct prober *prober, int witness, qrt_error *error) {
    const struct graph *graph = prober->graph;
    bool *computed = NEW(prober->scratch, bool, graph->value_count);
    const struct array *outputs =
        qrt_engine_run(prober->engine, prober->statistics->witnesses[witness].inputs,
                       &(struct observer){note_computed, computed}, error);
    for (int i = 0; outputs && i < graph->output_count; i++) {
        uint32_t id = graph->outputs[i].value->id;
        if (!computed[id] || prober->picked[id])
            continue;
        size_t count = (size_t)qrt_array_elements(&outputs[i]);
        double variance = output_variance(prober, graph->outputs[i].value);
        prober->energies[i] += variance * (double)count;
        if (variance > 0)
            prober->exact[witness * graph->output_count + i] =
                *qrt_arrays_copy(prober->region, &outputs[i], 1);
    }
    return outputs;
}

struct prober *qrt_prober_create(struct region *region, const struct statistics *statistics,
                                 const struct settings *settings, struct reporter *reporter,
                                 qrt_error *error) {
    struct graph *graph = judged_graph(region, statistics->graph);
    struct picks picks = qrt_find_picks(region, graph);
    for (size_t i = 0; i < picks.candidate_count; i++)
        qrt_graph_output(graph, picks.candidates[i]->name, picks.candidates[i]);
    struct prober *prober = NEW(region, struct prober, 1);
    *prober = (struct prober){
        .region = region,
        .scratch = qrt_region_child(region),
        .statistics = statistics,
        .reporter = reporter,
        .graph = graph,
        .picked = picks.picked,
        .engine = qrt_engine_create(region, graph, settings->threads),
        .exact = NEW(region, struct array, MAX_WITNESSES * graph->output_count),
        .energies = NEW(region, double, graph->output_count),
    };
    if (!record_witness(prober, 0, error))
        return NULL;
    prober->dims = qrt_duplicate(region, qrt_engine_dims(prober->engine),
                                 graph->dims->count * sizeof *prober->dims);
    prober->witness_count = affordable_witnesses(prober);
    for (int witness = 1; witness < prober->witness_count; witness++)
        if (!record_witness(prober, witness, error))
            return NULL;
    return prober;
}

ALWAYS_INLINE double squared_error(float found, float exact) {
    double difference = fabsf(exact) < HUGE_MAGNITUDE ? found - exact : 0;
    return difference * difference;
}

/* Where the data decides an output's size, what has gone missing counts as 0. */
static double noise_in(const struct prober *prober, int witness, const struct array *outputs) {
    double noise = 0;
    for (int i = 0; i < prober->graph->output_count; i++) {
        const struct array *recorded = &prober->exact[witness * prober->graph->output_count + i];
        if (!recorded->data)
            continue;
        const float *exact = recorded->data, *found = outputs[i].data;
        int64_t count = qrt_array_elements(recorded);
        int64_t shared = min_i64(count, qrt_array_elements(&outputs[i]));
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t k = 0; k < shared; k++)
            sum += squared_error(ordinary_part(found[k]), exact[k]);
        for (int64_t k = shared; k < count; k++)
            sum += squared_error(0, exact[k]);
        noise += sum > 0 ? sum / prober->energies[i] : 0;
    }
    return noise;
}

/* NaN is left alone: it spoils the exact outputs too, and those are not compared. */
ALWAYS_INLINE float on_grid(float x, float scale, float zero) {
    float stored = round_to_u8(x / scale + zero, (struct clamp){0, UINT8_MAX});
    return isnan(x) ? x : (stored - zero) * scale;
}

static void round_to_grid(const struct quantization *grid, const struct array *array, float *to) {
    const float *from = array->data, *scales = grid->scales;
    const float zero = (float)grid->zero_points[0], scale = scales[0];
    const int64_t count = qrt_array_elements(array), channels = grid->count;
    if (channels == 1) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            to[i] = on_grid(from[i], scale, zero);
        return;
    }
    for (int64_t row = 0; row < count; row += channels) {
#pragma omp simd
        for (int64_t c = 0; c < channels; c++)
            to[row + c] = on_grid(from[row + c], scales[c], zero);
    }
}

static void round_rows(const struct quantization *grid, const struct array *array, float *to,
                       struct region *scratch) {
    struct row_range_block block = qrt_round_rows(scratch, array, grid);
    for (int64_t y = 0, i = 0; y < block.rows; y++)
        for (int64_t c = 0; c < block.width; c++, i++)
            to[i] = (float)(block.output[i] - block.zero_points[y]) * block.scales[y] /
                    block.multipliers[c];
}

static void round_value(const struct probe *probe, const struct array *array, float *to,
                        struct region *scratch) {
    if (probe->per_row)
        round_rows(probe->grid, array, to, scratch);
    else
        round_to_grid(probe->grid, array, to);
}

struct probe qrt_storage_probe(const struct storage *storage) {
    return (struct probe){storage->rounded ? storage->grid : NULL, .per_row = storage->per_row};
}

void qrt_round_as_stored(const struct storage *storage, const struct array *array,
                         struct region *scratch) {
    struct probe probe = qrt_storage_probe(storage);
    qrt_region_clear(scratch);
    if (probe.grid)
        round_value(&probe, array, array->data, scratch);
}

void qrt_shift_channels(const struct array *image, const float *shifts) {
    int64_t channels = image->shape.dims[image->shape.rank - 1];
    float *end = (float *)image->data + qrt_array_elements(image);
    for (float *row = image->data; row < end; row += channels)
        for (int64_t c = 0; c < channels; c++)
            row[c] += shifts[c];
}

struct rounding_run {
    const struct scheme *scheme;
    float *const *bias_shifts;
    struct region *scratch;
};

static void round_in_place(void *user, const struct value *value, const struct array *array) {
    const struct rounding_run *run = user;
    if (run->bias_shifts && run->bias_shifts[value->id])
        qrt_shift_channels(array, run->bias_shifts[value->id]);
    qrt_round_as_stored(&run->scheme->values[value->id], array, run->scratch);
}

bool qrt_probe_scheme(struct prober *prober, const struct scheme *scheme, float *const *bias_shifts,
                      double *noise, qrt_error *error) {
    struct rounding_run run = {scheme, bias_shifts, prober->scratch};
    *noise = 0;
    for (int witness = 0; witness < prober->witness_count; witness++) {
        const struct array *outputs =
            qrt_engine_run(prober->engine, prober->statistics->witnesses[witness].inputs,
                           &(struct observer){round_in_place, &run}, error);
        if (!outputs)
            return false;
        *noise += noise_in(prober, witness, outputs);
    }
    return true;
}

struct survey {
    struct prober *prober;
    const struct probe *probes;
    double *noises;
    struct powers *powers; /* Of each value and its own error, where not all probes run. */
    int witness;
    uint32_t replayed; /* The id of the value that a replay changes. */
    int64_t done, total;
    bool failed;
    qrt_error *error;
};

static void add_powers(struct powers *powers, const struct array *exact, const float *rounded) {
    for (int64_t i = 0, count = qrt_array_elements(exact); i < count; i++) {
        double x = ordinary_part(((const float *)exact->data)[i]);
        double error = ordinary_part(rounded[i]) - x;
        powers->signal += x * x;
        powers->noise += error * error;
    }
}

/* What the value holds under its probe; or NULL. */
static const float *apply_probe(struct survey *survey, const struct value *value,
                                const struct array *array) {
    struct prober *prober = survey->prober;
    const struct probe *probe = &survey->probes[value->id];
    qrt_region_clear(prober->scratch);
    float *contents = NEW(prober->scratch, float, qrt_array_elements(array));
    if (!probe->weights) {
        round_value(probe, array, contents, prober->scratch);
        if (probe->own)
            add_powers(probe->own, array, contents);
    } else {
        struct layer_weights weights = {
            qrt_restore_weights(probe->problem, probe->weights, prober->scratch),
            probe->weights->bias};
        if (!qrt_engine_try_weights(prober->engine, value, weights, contents, survey->error))
            return NULL;
    }
    return contents;
}

static bool add_noise(struct survey *survey, uint32_t id, const struct array *outputs) {
    struct prober *prober = survey->prober;
    if (!outputs)
        return false;
    survey->noises[id] += noise_in(prober, survey->witness, outputs);
    return qrt_progress(prober->reporter, "measuring", ++survey->done, survey->total,
                        survey->error);
}

static bool is_set(const struct probe *probe) {
    return probe->grid || probe->per_row || probe->weights;
}

static void fork_at_value(void *user, const struct value *value, const struct array *array) {
    struct survey *survey = user;
    if (survey->failed || !is_set(&survey->probes[value->id]))
        return;
    const float *contents = apply_probe(survey, value, array);
    survey->failed = !contents || !add_noise(survey, value->id,
                                             qrt_engine_fork(survey->prober->engine, value,
                                                             contents, survey->error));
}

static void change_value(void *user, const struct value *value, const struct array *array) {
    struct survey *survey = user;
    if (survey->failed || value->id != survey->replayed)
        return;
    const float *contents = apply_probe(survey, value, array);
    survey->failed = !contents;
    if (contents)
        memcpy(array->data, contents, qrt_tensor_bytes(array->type, &array->shape));
}

/* In a loop the error recurs on every trip, which no fork shows. So each probe gets a whole run. */
static bool survey_witness(struct survey *survey) {
    const struct prober *prober = survey->prober;
    const struct array *inputs = prober->statistics->witnesses[survey->witness].inputs;
    if (!qrt_has_control(prober->graph, REPEATS))
        return qrt_engine_run(prober->engine, inputs, &(struct observer){fork_at_value, survey},
                              survey->error) &&
               !survey->failed;
    for (uint32_t id = 0; id < prober->statistics->graph->value_count; id++) {
        if (!is_set(&survey->probes[id]))
            continue;
        survey->replayed = id;
        const struct array *outputs = qrt_engine_run(
            prober->engine, inputs, &(struct observer){change_value, survey}, survey->error);
        if (survey->failed || !add_noise(survey, id, outputs))
            return false;
    }
    return true;
}

/* Running every probe takes the square of the graph's size. In a very large graph only every so
 * many run, and each of the others is taken to reach the outputs as the last of those before it
 * did. */

static int64_t probe_stride(const struct prober *prober, int64_t probes) {
    int64_t nodes = 1;
    for (const struct node *node = prober->graph->first; node; node = node->next)
        nodes++;
    return divide_up(probes, max_i64(MOST_NODE_RUNS / nodes, FEWEST_RUN));
}

static void measure_own(void *user, const struct value *value, const struct array *array) {
    struct survey *survey = user;
    if (survey->failed || !is_set(&survey->probes[value->id]))
        return;
    const float *contents = apply_probe(survey, value, array);
    survey->failed = !contents;
    if (contents)
        add_powers(&survey->powers[value->id], array, contents);
}

static bool extrapolate(struct survey *survey, const struct probe *all) {
    const struct prober *prober = survey->prober;
    const struct probe *run = survey->probes;
    uint32_t value_count = prober->statistics->graph->value_count;
    survey->probes = all;
    survey->powers = NEW(prober->region, struct powers, value_count);
    for (int witness = 0; witness < prober->witness_count; witness++)
        if (!qrt_engine_run(prober->engine, prober->statistics->witnesses[witness].inputs,
                            &(struct observer){measure_own, survey}, survey->error) ||
            survey->failed)
            return false;
    double gain = 1;
    for (uint32_t id = 0; id < value_count; id++) {
        struct powers own = survey->powers[id];
        double share = own.signal > 0 ? own.noise / own.signal : 0;
        if (!is_set(&run[id]))
            survey->noises[id] = gain * share;
        else if (share > 0)
            gain = survey->noises[id] / share;
    }
    return true;
}

const double *qrt_probe_each(struct prober *prober, const struct probe *probes, qrt_error *error) {
    uint32_t value_count = prober->statistics->graph->value_count;
    int64_t count = 0;
    for (uint32_t id = 0; id < value_count; id++)
        count += is_set(&probes[id]);
    int64_t stride = max_i64(probe_stride(prober, count), 1), seen = 0;
    struct survey survey = {prober, probes, NEW(prober->region, double, value_count),
                            .total = divide_up(count, stride) * prober->witness_count,
                            .error = error};
    if (stride > 1) {
        struct probe *some = NEW(prober->region, struct probe, value_count);
        for (uint32_t id = 0; id < value_count; id++)
            if (is_set(&probes[id]) && seen++ % stride == 0)
                some[id] = probes[id], some[id].own = NULL;
        survey.probes = some;
    }
    for (; survey.witness < prober->witness_count; survey.witness++)
        if (!survey_witness(&survey))
            return NULL;
    return stride == 1 || extrapolate(&survey, probes) ? survey.noises : NULL;
}

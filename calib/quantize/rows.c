#include "calib/quantize/rows.h"

#include "calib/ops/ops.h"

/* Values get row ranges, the most noise saved first, as long as the next saves a tenth of all the
 * activations' noise, and these leave the outputs less SQNR than the first figure. Below the
 * second, a fiftieth will do. */
#define GOOD_DB 33.0
#define POOR_DB 23.0
/* Of the multiply-adds. A CNN's classifier has too few to be worth the probes. */
#define LEAST_DENSE_SHARE 0.05

struct candidate {
    const struct value *value;
    double noise, saving;
};

static double least_saving(double noise) {
    double sqnr_db = -10 * log10(noise);
    return sqnr_db >= GOOD_DB ? INFINITY : noise / (sqnr_db >= POOR_DB ? 10 : 50);
}

/* Whether a value is computed only for `reader`, by a node that would follow it into f32. */
static bool follows_into_f32(const struct scheme *scheme, const struct node *reader,
                             const struct value *value) {
    return runs_in_int8(scheme, reader) && reader->op->rule != RULE_WEIGHTED &&
           scheme->values[value->id].written_u8 && value->use_count == 1;
}

/* Whether only elementwise nodes and views would leave int8 for `value` to be written as f32. */
static bool is_cheap_in_f32(const struct scheme *scheme, const struct value *value) {
    const struct node *node = value->producer;
    if (!runs_in_int8(scheme, node) || qrt_can_write_f32(scheme, node))
        return true;
    if (!node->op->scalar && node->op->rule != RULE_KEEPS && node->op != &qrt_op_affine &&
        node->op != &qrt_op_binary)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (follows_into_f32(scheme, node, node->inputs[i]) &&
            !is_cheap_in_f32(scheme, node->inputs[i]))
            return false;
    return true;
}

/* The roundings that row ranges replace are the value's own, and those on its way from the layer
 * before, as into an activation's table. */

static void add_probes(const struct scheme *scheme, const struct value *value,
                       struct probe *probes) {
    probes[value->id] = qrt_storage_probe(&scheme->values[value->id]);
    for (int i = 0; value->producer && i < value->producer->input_count; i++)
        if (follows_into_f32(scheme, value->producer, value->producer->inputs[i]))
            add_probes(scheme, value->producer->inputs[i], probes);
}

static double replaced_noise(const struct scheme *scheme, const struct value *value,
                             const double *noises) {
    double noise = noises[value->id];
    for (int i = 0; value->producer && i < value->producer->input_count; i++)
        if (follows_into_f32(scheme, value->producer, value->producer->inputs[i]))
            noise += replaced_noise(scheme, value->producer->inputs[i], noises);
    return noise;
}

static bool is_mostly_convolution(const struct prober *prober, const struct graph *graph) {
    double dense = 0, all = 0;
    for (const struct node *node = graph->first; node; node = node->next) {
        double macs = (double)qrt_probe_macs(prober, node);
        dense += node->op == &qrt_op_dense ? macs : 0;
        all += node->op->weight_layout ? macs : 0;
    }
    return dense <= LEAST_DENSE_SHARE * all;
}

/* Probes with row ranges only the candidates that have enough noise to save. */
static bool measure_savings(struct prober *prober, const struct scheme *scheme, struct need *needs,
                            struct candidate *candidates, size_t count, qrt_error *error) {
    uint32_t value_count = scheme->statistics->graph->value_count;
    struct probe *probes = NEW(scheme->region, struct probe, value_count);
    for (size_t i = 0; i < count; i++)
        add_probes(scheme, candidates[i].value, probes);
    const double *noises = qrt_probe_each(prober, probes, error);
    if (!noises)
        return false;

    probes = NEW(scheme->region, struct probe, value_count);
    for (struct candidate *c = candidates; c < END_OF(candidates, count); c++) {
        c->noise = c->saving = replaced_noise(scheme, c->value, noises);
        if (c->noise >= pow(10, -GOOD_DB / 10) / 10)
            probes[c->value->id] = (struct probe){qrt_row_grid(scheme, c->value), .per_row = true,
                                                  .own = &needs[c->value->id].with_rows};
        else
            c->saving = 0;
    }
    noises = qrt_probe_each(prober, probes, error);
    for (size_t i = 0; noises && i < count; i++)
        candidates[i].saving -= noises[candidates[i].value->id];
    return noises;
}

bool qrt_choose_row_ranges(struct prober *prober, const struct scheme *scheme, double noise,
                           struct need *needs, bool *changed, qrt_error *error) {
    if (scheme->settings->disabled[PASS_ROW_RANGES] || isinf(least_saving(noise)) ||
        is_mostly_convolution(prober, scheme->statistics->graph))
        return true;
    struct candidate *candidates = NULL;
    size_t count = 0;
    for (size_t i = 0; i < scheme->activation_count; i++) {
        const struct value *value = scheme->activations[i];
        if (qrt_takes_row_ranges(scheme, value) && is_cheap_in_f32(scheme, value))
            APPEND(scheme->region, candidates, count, (struct candidate){.value = value});
    }
    if (count == 0)
        return true;
    if (!measure_savings(prober, scheme, needs, candidates, count, error))
        return false;

    /* Large noises together are less than their sum, as the outputs have only so much to lose. */
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += candidates[i].noise;
    noise = fmax(noise, sum);
    for (size_t round = 0; round < count; round++) {
        struct candidate *best = candidates;
        for (size_t i = 1; i < count; i++)
            best = candidates[i].saving > best->saving ? &candidates[i] : best;
        if (!(best->saving >= least_saving(noise)))
            break;
        *changed = needs[best->value->id].row_ranges = true;
        noise -= best->saving;
        best->saving = 0;
    }
    return true;
}

/* Writing a scheme and its weights into a clone of the graph. */
#include "calib/ops/ops.h"
#include "calib/quantize/embeddings.h"
#include "calib/quantize/quantizer.h"
#include "calib/quantize/range.h"

struct application {
    struct quantizer *quantizer;
    struct scheme scheme;
    struct graph *graph;
    struct findings findings;
    float *const *bias_shifts;
};

/* `shifts` may be NULL. */
static void replace_weights(struct graph *graph, struct node *node,
                            const struct rounded_weights *rounded, const float *shifts) {
    struct array integers = qrt_value_array(graph, node->inputs[WEIGHTED_WEIGHTS]);
    struct array bias = qrt_value_array(graph, node->inputs[WEIGHTED_BIAS]);
    integers.type = QRT_S8;
    integers.data = rounded->integers;
    bias.data = qrt_duplicate(graph->region, rounded->bias, qrt_tensor_bytes(QRT_F32, &bias.shape));
    for (int64_t i = 0; shifts && i < qrt_array_elements(&bias); i++)
        ((float *)bias.data)[i] += shifts[i];
    struct value *weights =
        qrt_graph_constant(graph, qrt_format(graph->region, "%s.weights", node->name), integers);
    weights->quantization = &rounded->grid;
    qrt_node_set_input(graph, node, WEIGHTED_WEIGHTS, weights);
    qrt_node_set_input(
        graph, node, WEIGHTED_BIAS,
        qrt_graph_constant(graph, qrt_format(graph->region, "%s.bias", node->name), bias));
}

static bool has_byte_table(const struct scheme *scheme, const struct value *value) {
    return scheme->needs[value->id].byte_table && !override_of(scheme, value).keep_float;
}

/* `copy` is the clone of `node`. */
static struct node_finding quantize_node(struct application *application, const struct node *node,
                                         struct node *copy) {
    uint32_t id = node->outputs[0]->id;
    const struct weighted_layer *layer = &application->quantizer->layers[id];
    struct node_finding finding = {node, application->scheme.values[id].precision,
                                   .macs = layer->choice.macs};
    if (finding.precision != PRECISION_INT8 || !node->op->weight_layout)
        return finding;
    const struct rounded_weights *rounded =
        qrt_quantizer_weights(application->quantizer, &application->scheme, node);
    replace_weights(application->graph, copy, rounded,
                    application->bias_shifts ? application->bias_shifts[id] : NULL);
    finding.bound = rounded->bound;
    finding.weight_sqnr_db = qrt_decibels(rounded->signal, rounded->noise);
    finding.output_sqnr_db = qrt_decibels(1, layer->gain * rounded->noise);
    return finding;
}

static void put_on_grid(struct value *value, const struct quantization *grid) {
    value->type = QRT_U8;
    value->quantization = grid;
}

/* Gives the readers that need the other type a converted copy, which follows the value at once. */
static void store(const struct scheme *scheme, struct graph *graph, struct value *value) {
    const struct storage *storage = &scheme->values[value->id];
    if (!storage->grid)
        return;
    int use_count = value->use_count, mismatches = 0;
    struct use *uses = qrt_duplicate(graph->region, value->uses, (size_t)use_count * sizeof *uses);
    for (int i = 0; i < use_count; i++)
        mismatches += reads_u8(scheme, uses[i]) != storage->written_u8;
    if (mismatches > 0) {
        graph->insert_before = value->producer ? value->producer->next : graph->first;
        const char *name =
            qrt_format(graph->region, "%s.%s", value->name, storage->written_u8 ? "f32" : "u8");
        const struct op *op = storage->per_row ? &qrt_op_quantize_rows : &qrt_op_convert;
        struct value *converted =
            qrt_graph_add(graph, op, name, &(struct rows_params){0}, INPUTS(value));
        graph->insert_before = NULL;
        if (!storage->written_u8)
            put_on_grid(converted, storage->grid);
        for (int i = 0; i < use_count; i++)
            if (reads_u8(scheme, uses[i]) != storage->written_u8)
                qrt_node_set_input(graph, uses[i].node, uses[i].index, converted);
    }
    if (storage->written_u8)
        put_on_grid(value, storage->grid);
}

static void assess_tensors(struct application *application) {
    const struct scheme *scheme = &application->scheme;
    for (size_t i = 0; i < scheme->activation_count; i++) {
        const struct value *value = scheme->activations[i];
        const struct storage *storage = &scheme->values[value->id];
        if (!storage->rounded)
            continue;
        const struct tensor_statistics *tensor = qrt_statistics_of(scheme->statistics, value);
        struct tensor_finding finding = qrt_assess_grid(tensor, storage->grid);
        if (storage->per_row) {
            struct powers powers = scheme->needs[value->id].with_rows;
            finding = (struct tensor_finding){.channel_scales = finding.channel_scales,
                                              .row_ranges = true,
                                              .range = qrt_tensor_extremes(tensor),
                                              .sqnr_db = qrt_decibels(powers.signal, powers.noise)};
        }
        finding.value = value;
        finding.method = storage->method;
        APPEND(scheme->region, application->findings.tensors, application->findings.tensor_count,
               finding);
    }
}

double qrt_int8_mac_share(const struct findings *findings) {
    double int8 = 0, all = 0;
    for (size_t i = 0; i < findings->node_count; i++) {
        all += (double)findings->nodes[i].macs;
        if (findings->nodes[i].precision == PRECISION_INT8)
            int8 += (double)findings->nodes[i].macs;
    }
    return all > 0 ? int8 / all : 0;
}

/* Other roundings drift in other ways. */
static bool keeps_activations(const struct scheme *scheme) {
    for (size_t i = 0; i < scheme->activation_count; i++) {
        struct override override = override_of(scheme, scheme->activations[i]);
        if (override.keep_float || override.ranges != RANGES_AUTO)
            return false;
    }
    return true;
}

struct findings qrt_quantize(struct quantizer *quantizer, struct graph *graph,
                             const struct override *overrides) {
    struct application application = {
        quantizer, qrt_quantizer_scheme(quantizer, graph->region, overrides), .graph = graph};
    if (keeps_activations(&application.scheme))
        application.bias_shifts = quantizer->bias_shifts;
    struct findings *findings = &application.findings;
    struct value **values = NULL;
    size_t value_count = 0;
    for (int i = 0; i < graph->input_count; i++)
        APPEND(graph->region, values, value_count, graph->inputs[i]);
    const struct node *node = quantizer->statistics->graph->first;
    for (struct node *copy = graph->first; copy; copy = copy->next, node = node->next) {
        struct node_finding finding = quantize_node(&application, node, copy);
        finding.byte_table = has_byte_table(&application.scheme, node->outputs[0]);
        finding.table_noise = application.scheme.needs[node->outputs[0]->id].table_noise;
        APPEND(graph->region, findings->nodes, findings->node_count, finding);
        for (int i = 0; i < copy->output_count; i++)
            APPEND(graph->region, values, value_count, copy->outputs[i]);
    }
    for (size_t i = 0; i < value_count; i++)
        store(&application.scheme, graph, values[i]);
    for (size_t i = 0; i < value_count; i++)
        if (has_byte_table(&application.scheme, values[i]))
            qrt_quantize_embedding(graph, values[i]->producer);
    assess_tensors(&application);
    findings->int8_mac_share = qrt_int8_mac_share(findings);
    return *findings;
}

#include "calib/tune/sensitivity.h"

#include "calib/quantize/probe.h"
#include "calib/quantize/quantizer.h"

/* Even a node without multiply-adds is slower in float: as by this share of them all. */
#define NODE_COST_SHARE 0.002
/* An embedding table in float is no slower, but four times as large. */
#define TABLE_COST_SHARE 0.1

const double *qrt_weight_noises(struct region *region, const struct workshop *workshop,
                                const struct findings *findings) {
    double *noises = NEW(region, double, workshop->graph->value_count);
    for (size_t i = 0; i < findings->node_count; i++) {
        const struct node_finding *finding = &findings->nodes[i];
        if (finding->precision == PRECISION_INT8 && finding->node->op->weight_layout)
            noises[finding->node->outputs[0]->id] = pow(10, -finding->output_sqnr_db / 10);
        else if (finding->byte_table)
            noises[finding->node->outputs[0]->id] = finding->table_noise;
    }
    return noises;
}

const double *qrt_value_noises(struct region *region, const struct workshop *workshop,
                               const struct override *overrides, qrt_error *error) {
    uint32_t count = workshop->graph->value_count;
    struct region *scratch = qrt_region_child(region);
    struct scheme scheme = qrt_quantizer_scheme(workshop->quantizer, scratch, overrides);
    struct probe *probes = NEW(scratch, struct probe, count);
    for (uint32_t id = 0; id < count; id++)
        probes[id].grid = scheme.values[id].rounded ? scheme.values[id].grid : NULL;
    struct prober *prober = qrt_prober_create(scratch, workshop->statistics, workshop->settings,
                                              workshop->reporter, error);
    const double *noises = prober ? qrt_probe_each(prober, probes, error) : NULL;
    noises = noises ? qrt_duplicate(region, noises, count * sizeof *noises) : NULL;
    qrt_region_clear(scratch);
    return noises;
}

struct ranking {
    struct region *region;
    const struct workshop *workshop;
    struct sensitivity sensitivity;
    double *costs; /* By value id: of floating its producer; 0 if that is done, or not allowed. */
};

static double cost_of(const struct ranking *ranking, const struct node *node) {
    return node ? ranking->costs[node->outputs[0]->id] : 0;
}

static bool add_node(const struct ranking *ranking, struct move *move, const struct node *node) {
    for (size_t i = 0; i < move->count; i++)
        if (move->nodes[i] == node)
            return false;
    if (cost_of(ranking, node) > 0)
        APPEND(ranking->region, move->nodes, move->count, node);
    return cost_of(ranking, node) > 0;
}

/* Past a node that only moves values, they would be rounded after all. */
static void add_readers(const struct ranking *ranking, struct move *move,
                        const struct value *value) {
    for (int i = 0; i < value->use_count; i++) {
        const struct node *reader = value->uses[i].node;
        if (add_node(ranking, move, reader) &&
            (reader->op->rule == RULE_KEEPS || reader->op->rule == RULE_JOINS))
            add_readers(ranking, move, reader->outputs[0]);
    }
}

/* Other writers turn to f32 by themselves once nothing reads u8; a depthwise layer cannot. */
static void add_writer(const struct ranking *ranking, struct move *move) {
    const struct node *writer = move->value->producer;
    while (writer && writer->input_count == 1)
        writer = writer->inputs[0]->producer;
    if (writer && writer->op->rule == RULE_WEIGHTED &&
        writer->op->weight_layout(ranking->workshop->graph, writer).depthwise)
        add_node(ranking, move, writer);
}

static struct moves list_moves(const struct ranking *ranking, const struct findings *findings) {
    struct moves moves = {0};
    for (size_t i = 0; i < findings->tensor_count; i++) {
        struct move move = {.value = findings->tensors[i].value};
        add_readers(ranking, &move, move.value);
        add_writer(ranking, &move);
        APPEND(ranking->region, moves.items, moves.count, move);
    }
    for (size_t i = 0; i < findings->node_count; i++) {
        const struct node *node = findings->nodes[i].node;
        struct move move = {node->outputs[0], .weights = true};
        if ((node->op->weight_layout || findings->nodes[i].byte_table) &&
            add_node(ranking, &move, node))
            APPEND(ranking->region, moves.items, moves.count, move);
    }
    return moves;
}

/* Negative for a move that has nothing left to do. */
static double worth(const struct ranking *ranking, const struct move *move) {
    double noise = move->weights ? 0 : ranking->sensitivity.values[move->value->id], cost = 0;
    for (size_t i = 0; i < move->count; i++) {
        const struct node *node = move->nodes[i];
        cost += cost_of(ranking, node);
        if (cost_of(ranking, node) > 0)
            noise += ranking->sensitivity.weights[node->outputs[0]->id];
    }
    return cost > 0 ? fmax(noise, 0) / cost : -1;
}

struct moves qrt_rank_moves(struct region *region, const struct workshop *workshop,
                            const struct findings *findings, struct sensitivity sensitivity) {
    struct ranking ranking = {region, workshop, sensitivity,
                              NEW(region, double, workshop->graph->value_count)};
    double macs = 1;
    for (size_t i = 0; i < findings->node_count; i++)
        macs += (double)findings->nodes[i].macs;
    for (size_t i = 0; i < findings->node_count; i++) {
        const struct node_finding *finding = &findings->nodes[i];
        if (qrt_is_forced(workshop->settings, finding->node))
            continue;
        if (finding->byte_table)
            ranking.costs[finding->node->outputs[0]->id] = TABLE_COST_SHARE;
        else if (finding->precision == PRECISION_INT8)
            ranking.costs[finding->node->outputs[0]->id] =
                (double)finding->macs / macs + NODE_COST_SHARE;
    }

    struct moves all = list_moves(&ranking, findings), ranked = {0};
    for (;;) {
        const struct move *best = NULL;
        double best_worth = -1;
        for (size_t i = 0; i < all.count; i++) {
            double own = worth(&ranking, &all.items[i]);
            best = own > best_worth ? &all.items[i] : best;
            best_worth = fmax(best_worth, own);
        }
        if (!best)
            return ranked;
        APPEND(region, ranked.items, ranked.count, *best);
        for (size_t i = 0; i < best->count; i++)
            ranking.costs[best->nodes[i]->outputs[0]->id] = 0;
    }
}

/* Choosing the activations' grids. Values that must share a grid, or are free if they do, form a
 * family: the two sides of a pool or a view, a clamp and its sole input, a concat and its parts. */
#include "calib/fuse/fuse.h"
#include "calib/graph/quantization.h"
#include "calib/ops/ops.h"
#include "calib/quantize/range.h"
#include "calib/quantize/scales.h"
#include "calib/quantize/scheme.h"

/* A value's place in the tree of its family, whose root has all the channels. */
struct link {
    const struct value *parent;
    int64_t offset; /* Of its channels among its parent's. */
    bool part;      /* Of a concat. */
};

struct member {
    const struct value *value;
    int64_t offset;                         /* Among the root's channels. */
    const struct tensor_statistics *tensor; /* NULL for the sole input of an int8 clamp. */
};

struct family {
    const struct scheme *scheme;
    struct region *scratch;
    const struct value *root;
    struct member *members;
    size_t count;
};

static struct link find_root(const struct link *links, const struct value *value) {
    struct link path = {value, 0, false};
    for (; links[path.parent->id].parent; path.parent = links[path.parent->id].parent) {
        path.offset += links[path.parent->id].offset;
        path.part |= links[path.parent->id].part;
    }
    return path;
}

static bool feeds_int8_clamp(const struct scheme *scheme, const struct value *value) {
    return runs_in_int8(scheme, qrt_sole_clamp(value));
}

/* A value can lie in one concat only. Lowering copies it into any other. */
static void join(const struct graph *graph, struct link *links, const struct node *node) {
    const struct value *output = node->outputs[0];
    bool by_channel =
        ((const struct axis_attributes *)node->attributes)->axis == output->shape.rank - 1;
    int64_t offset = 0;
    for (int i = 0; i < node->input_count; i++) {
        struct link path = find_root(links, node->inputs[i]);
        if (!path.part && !node->inputs[i]->data)
            links[path.parent->id] = (struct link){output, offset, true};
        offset += by_channel ? qrt_value_dim(graph, node->inputs[i], -1) : 0;
    }
}

static const struct link *link_values(const struct scheme *scheme) {
    const struct graph *graph = scheme->statistics->graph;
    struct link *links = NEW(scheme->region, struct link, graph->value_count);
    for (const struct node *node = graph->first; node; node = node->next) {
        if (!runs_in_int8(scheme, node))
            continue;
        if (node->op->rule == RULE_JOINS)
            join(graph, links, node);
        else if (node->op->rule == RULE_KEEPS || feeds_int8_clamp(scheme, node->inputs[0]))
            for (int i = 0; i < node->output_count; i++)
                links[node->outputs[i]->id].parent = node->inputs[0];
    }
    return links;
}

/* What fusion will do. */

static const struct node *residual_host(const struct scheme *scheme, const struct node *node) {
    if (!runs_in_int8(scheme, node) || scheme->settings->disabled[PASS_FUSE_RESIDUALS])
        return NULL;
    const struct node *host = qrt_residual_host(scheme->statistics->graph, node);
    return runs_in_int8(scheme, host) ? host : NULL;
}

static bool is_scalar(const struct scheme *scheme, const struct node *node) {
    return runs_in_int8(scheme, node) &&
           (node->op->scalar || (node->op == &qrt_op_affine &&
                                 ((const struct affine_attributes *)node->attributes)->count == 1));
}

/* Whether a value lies inside a chain that has a table in it already. */
static bool inside_table(const struct scheme *scheme, const struct value *value) {
    if (!is_scalar(scheme, qrt_sole_consumer(value)) ||
        scheme->settings->disabled[PASS_FUSE_TABLES])
        return false;
    return is_scalar(scheme, value->producer) && (!value->producer->op->takes_channel_scales ||
                                                  inside_table(scheme, value->producer->inputs[0]));
}

static bool is_rounded(const struct scheme *scheme, const struct link *links,
                       const struct value *value) {
    const struct node *producer = value->producer;
    if (feeds_int8_clamp(scheme, value) || inside_table(scheme, value))
        return false;
    if (!scheme->values[value->id].written_u8)
        return true;
    if (producer->op->rule != RULE_JOINS)
        return producer->op->rule != RULE_KEEPS &&
               residual_host(scheme, qrt_sole_consumer(value)) != producer;
    for (int i = 0; i < producer->input_count; i++)
        if (find_root(links, producer->inputs[i]).parent != find_root(links, value).parent)
            return true;
    return false;
}

/* Whether a node's weights can absorb its operands' scales, or it hands them on as they are. */
static bool needs_no_rescaling(const struct scheme *scheme, const struct node *node) {
    return runs_in_int8(scheme, node) &&
           (node->op->rule == RULE_WEIGHTED || node->op->rule == RULE_KEEPS ||
            feeds_int8_clamp(scheme, node->inputs[0]));
}

static bool takes_channel_scales(const struct scheme *scheme, const struct node *node) {
    if (scheme->settings->disabled[PASS_CHANNEL_RESCALING] && !needs_no_rescaling(scheme, node))
        return false;
    if (!runs_in_int8(scheme, node) || residual_host(scheme, node))
        return true;
    return node->op->takes_channel_scales && !inside_table(scheme, node->inputs[0]) &&
           node->op->takes_channel_scales(scheme->statistics->graph, node);
}

/* A family's range. */

static struct clamp cover(struct clamp a, struct clamp b) {
    return (struct clamp){fminf(a.low, b.low), fmaxf(a.high, b.high)};
}

static struct clamp confine(struct clamp range, struct clamp limits) {
    return (struct clamp){fmaxf(range.low, limits.low), fminf(range.high, limits.high)};
}

/* The clamp that writes a member, or NULL. */
static const struct clamp *clamp_of(const struct member *member) {
    const struct node *producer = member->value->producer;
    return producer && producer->op == &qrt_op_clamp ? producer->attributes : NULL;
}

static struct distribution pool_statistics(const struct family *family) {
    struct histogram *histogram = NEW(family->scratch, struct histogram, 1);
    struct distribution distribution = {.histogram = histogram};
    const struct value *last = NULL;
    int observed = 0;
    for (const struct member *m = family->members; m < family->members + family->count; m++) {
        if (!m->tensor)
            continue;
        for (int64_t c = 0; c < m->tensor->channels; c++)
            distribution.extremes =
                cover(distribution.extremes, (struct clamp){m->tensor->low[c], m->tensor->high[c]});
        for (int bin = 0; bin < 2 * SIDE_BINS; bin++)
            histogram->counts[bin] += m->tensor->histogram->counts[bin];
        last = m->value;
        observed++;
    }
    const struct node **curve = NULL;
    const struct node *node = observed == 1 ? qrt_sole_consumer(last) : NULL;
    for (; node && node->op->scalar; node = qrt_sole_consumer(node->outputs[0]))
        APPEND(family->scratch, curve, distribution.curve_length, node);
    distribution.curve = curve;
    return distribution;
}

/* Headroom is of no use beyond a clamp. */
static struct clamp within_clamps(const struct family *family, struct clamp range,
                                  struct clamp extremes) {
    for (size_t i = 0; i < family->count; i++)
        if (clamp_of(&family->members[i]))
            range = confine(range, cover(*clamp_of(&family->members[i]), extremes));
    return range;
}

/* A family's scales per channel. */

static int64_t channels_of(const struct family *family, const struct value *value) {
    return qrt_statistics_of(family->scheme->statistics, value)->channels;
}

static bool can_scale_channels(const struct family *family) {
    const struct scheme *scheme = family->scheme;
    if (scheme->settings->disabled[PASS_CHANNEL_SCALES] || channels_of(family, family->root) == 1)
        return false;
    for (size_t i = 0; i < family->count; i++) {
        const struct value *value = family->members[i].value;
        if (channels_of(family, value) != qrt_value_dim(scheme->statistics->graph, value, -1) ||
            !takes_channel_scales(scheme, value->producer))
            return false;
        for (int use = 0; use < value->use_count; use++)
            if (!takes_channel_scales(scheme, value->uses[use].node))
                return false;
    }
    return true;
}

static const struct clamp *channel_ranges(const struct family *family, struct clamp limits,
                                          bool with_headroom) {
    struct clamp *ranges = NEW(family->scratch, struct clamp, channels_of(family, family->root));
    for (const struct member *m = family->members; m < family->members + family->count; m++) {
        for (int64_t c = 0; m->tensor && c < m->tensor->channels; c++) {
            float headroom = with_headroom ? qrt_channel_headroom(m->tensor, c) : 1;
            const struct node *producer = m->value->producer;
            /* A pool's values are fewer, but no less known, than those that it reads. */
            if (runs_in_int8(family->scheme, producer) && producer->op->rule == RULE_KEEPS)
                headroom = 1;
            struct clamp own = {m->tensor->low[c] * headroom, m->tensor->high[c] * headroom};
            ranges[m->offset + c] = cover(ranges[m->offset + c], confine(own, limits));
        }
    }
    return ranges;
}

static void add_weight_costs(const struct family *family, const struct node *node,
                             struct channel_cost *costs) {
    struct weight_layout layout = node->op->weight_layout(family->scheme->statistics->graph, node);
    int64_t channels = layout.groups * layout.channels;
    int64_t group_runs =
        layout.outputs / layout.groups * layout.taps * layout.depth / layout.channels;
    const float *weights = node->inputs[WEIGHTED_WEIGHTS]->data;
    double *powers = NEW(family->scratch, double, channels), total = 0;
    for (int64_t run = 0; run < layout.groups * group_runs; run++, weights += layout.channels) {
        double *group_powers = powers + run / group_runs * layout.channels;
        for (int64_t c = 0; c < layout.channels; c++)
            group_powers[c] += (double)weights[c] * weights[c];
    }
    for (int64_t c = 0; c < channels; c++)
        total += powers[c];
    for (int64_t c = 0; c < channels && total > 0; c++)
        *(layout.depthwise ? &costs[c].others : &costs[c].weights) += powers[c] / total;
}

static const struct channel_cost *channel_costs(const struct family *family) {
    struct channel_cost *all =
        NEW(family->scratch, struct channel_cost, channels_of(family, family->root));
    for (const struct member *m = family->members; m < family->members + family->count; m++) {
        struct channel_cost *costs = all + m->offset;
        for (int use = 0; m->tensor && use < m->value->use_count; use++) {
            const struct node *node = m->value->uses[use].node;
            if (node && (node->op->rule == RULE_KEEPS || node->op->rule == RULE_JOINS))
                continue;
            bool weighted =
                node && runs_in_int8(family->scheme, node) && node->op->rule == RULE_WEIGHTED;
            if (weighted)
                add_weight_costs(family, node, costs);
            double rows = (double)max_i64(qrt_tensor_rows(m->tensor), 1);
            for (int64_t c = 0; c < m->tensor->channels; c++) {
                double mean = m->tensor->sums[c] / rows;
                costs[c].variance = fmax(m->tensor->squares[c] / rows - mean * mean, 0);
                costs[c].density = (double)m->tensor->nonzero[c] / rows;
                costs[c].others += weighted ? 0 : 1 / (double)m->tensor->channels;
            }
        }
    }
    return all;
}

/* NULL if the family's clamps would need other limits in each channel. */
static const struct quantization *scale_channels(const struct family *family, struct clamp limits,
                                                 bool with_headroom) {
    struct quantization *grid =
        qrt_fit_grid(family->scheme->region, channel_ranges(family, limits, with_headroom),
                     channels_of(family, family->root));
    qrt_balance_scales(grid, channel_costs(family));
    for (const struct member *m = family->members; m < family->members + family->count; m++) {
        const struct quantization *part =
            qrt_quantization_part(family->scratch, grid, m->offset, channels_of(family, m->value));
        struct clamp stored;
        if (clamp_of(m) && !qrt_stored_clamp(part, *clamp_of(m), &stored))
            return NULL;
    }
    return grid;
}

/* Smoothing magnifies a small channel. One that only seemed small, as it was nearly always zero,
 * would then take up its row's whole range when it speaks. So it counts as of the usual size. */
static const struct clamp *smoothing_ranges(struct region *region,
                                            const struct tensor_statistics *tensor) {
    enum { FEW_NUMBERS = 32 };
    struct clamp *ranges = NEW(region, struct clamp, tensor->channels);
    double sizes = 0, speakers = 0;
    for (int64_t c = 0; c < tensor->channels; c++) {
        sizes += fmaxf(-tensor->low[c], tensor->high[c]);
        speakers += tensor->nonzero[c] > 0;
    }
    struct clamp usual = {0, (float)(sizes / fmax(speakers, 1))};
    for (int64_t c = 0; c < tensor->channels; c++)
        ranges[c] = cover(tensor->nonzero[c] < FEW_NUMBERS ? usual : (struct clamp){0},
                          (struct clamp){tensor->low[c], tensor->high[c]});
    return ranges;
}

const struct quantization *qrt_row_grid(const struct scheme *scheme, const struct value *value) {
    struct member member = {value, 0, qrt_statistics_of(scheme->statistics, value)};
    struct family family = {scheme, scheme->region, value, &member, 1};
    struct clamp extremes = qrt_tensor_extremes(member.tensor);
    if (scheme->settings->disabled[PASS_CHANNEL_SCALES] || member.tensor->channels == 1)
        return qrt_smooth_grid(scheme->region, &extremes, &(struct channel_cost){0}, 1);
    return qrt_smooth_grid(scheme->region, smoothing_ranges(scheme->region, member.tensor),
                           channel_costs(&family), member.tensor->channels);
}

static void choose_grid(const struct family *family) {
    const struct scheme *scheme = family->scheme;
    enum range_method asked = scheme->settings->ranges;
    for (size_t i = 0; i < family->count; i++)
        if (override_of(scheme, family->members[i].value).ranges != RANGES_AUTO)
            asked = override_of(scheme, family->members[i].value).ranges;
    struct distribution distribution = pool_statistics(family);
    struct range_choice choice = qrt_choose_range(&distribution, asked, family->scratch);
    choice.range = within_clamps(family, choice.range, distribution.extremes);

    /* Clipping refines only the few widest channels, so by default they keep their extremes. */
    bool automatic = asked == RANGES_AUTO;
    struct clamp limits = automatic ? cover(choice.range, distribution.extremes) : choice.range;
    const struct quantization *grid =
        can_scale_channels(family) ? scale_channels(family, limits, automatic) : NULL;
    if (!grid)
        grid = qrt_fit_grid(scheme->region, &choice.range, 1);
    else if (automatic)
        choice.method = RANGES_MINMAX;

    for (const struct member *m = family->members; m < family->members + family->count; m++) {
        scheme->values[m->value->id].method = choice.method;
        scheme->values[m->value->id].grid =
            qrt_quantization_part(scheme->region, grid, m->offset, channels_of(family, m->value));
    }
}

void qrt_choose_grids(struct scheme *scheme) {
    const struct link *links = link_values(scheme);
    struct family *families =
        NEW(scheme->region, struct family, scheme->statistics->graph->value_count);
    for (size_t i = 0; i < scheme->activation_count; i++) {
        const struct value *value = scheme->activations[i];
        struct storage *storage = &scheme->values[value->id];
        if (!storage->written_u8 && !storage->read_u8)
            continue;
        if (storage->per_row) {
            storage->grid = qrt_row_grid(scheme, value);
            storage->method = RANGES_MINMAX;
            storage->rounded = true;
            continue;
        }
        storage->rounded = is_rounded(scheme, links, value);
        struct link path = find_root(links, value);
        struct member member = {value, path.offset, NULL};
        if (!feeds_int8_clamp(scheme, value))
            member.tensor = qrt_statistics_of(scheme->statistics, value);
        struct family *family = &families[path.parent->id];
        APPEND(scheme->region, family->members, family->count, member);
    }
    struct region *scratch = qrt_region_child(scheme->region);
    for (size_t i = 0; i < scheme->activation_count; i++) {
        const struct value *root = scheme->activations[i];
        const struct family *found = &families[root->id];
        if (found->count > 0)
            choose_grid(&(struct family){scheme, scratch, root, found->members, found->count});
        qrt_region_clear(scratch);
    }
}

#include "calib/quantize/bias.h"

#include "calib/graph/quantization.h"
#include "calib/ops/ops.h"

/* Half of an int32 is left for the sums. */
#define LARGEST_BIAS 0x1p30
/* Of the weights of an output that has none: so many steps make its bias. */
#define LONE_BIAS_STEPS 0x1p20
/* Some runtimes refuse a product of scales that is not a normal float. */
#define SMALLEST_UNIT 0x1p-100

struct integer_bias qrt_integer_bias(const struct graph *graph, const struct node *node) {
    int64_t outputs = qrt_value_dim(graph, node->inputs[WEIGHTED_BIAS], 0);
    struct integer_bias bias = {NEW(graph->region, int32_t, outputs),
                                NEW(graph->region, float, outputs)};
    float input_scale = qrt_largest_scale(node->inputs[WEIGHTED_INPUT]->quantization);
    const float *reals = node->inputs[WEIGHTED_BIAS]->data;
    for (int64_t i = 0; i < outputs; i++) {
        bias.scales[i] =
            input_scale * qrt_channel_grid(node->inputs[WEIGHTED_WEIGHTS]->quantization, i).scale;
        double steps = nearbyint((double)reals[i] / bias.scales[i]);
        bias.integers[i] = (int32_t)fmax(fmin(steps, INT32_MAX), -INT32_MAX);
    }
    return bias;
}

/* Returns the row's scale, which is at least `least`. */
static float fit_row(int8_t *row, int64_t length, struct grid grid, double bias, double least) {
    bool silent = true;
    for (int64_t k = 0; k < length; k++)
        silent &= row[k] == grid.zero_point;
    if (silent && bias > 0)
        return (float)fmax(bias / LONE_BIAS_STEPS, least);
    if (grid.scale >= least)
        return grid.scale;
    /* Towards zero, which keeps any bound on the weights. */
    for (int64_t k = 0; k < length; k++)
        row[k] =
            (int8_t)(grid.zero_point + (int)((row[k] - grid.zero_point) * (grid.scale / least)));
    return (float)least;
}

static void fit_weights(struct graph *graph, struct node *node) {
    const struct value *old = node->inputs[WEIGHTED_WEIGHTS];
    const float *bias = node->inputs[WEIGHTED_BIAS]->data;
    double input_scale = qrt_largest_scale(node->inputs[WEIGHTED_INPUT]->quantization);
    struct array weights = qrt_value_array(graph, old);
    int64_t outputs = weights.shape.dims[0], length = qrt_array_elements(&weights) / outputs;
    weights.data = qrt_duplicate(graph->region, weights.data, (size_t)(outputs * length));
    struct quantization *grids = NEW(graph->region, struct quantization, 1);
    *grids = (struct quantization){outputs, NEW(graph->region, float, outputs),
                                   NEW(graph->region, int32_t, outputs), old->quantization->given};
    bool changed = false;
    for (int64_t i = 0; i < outputs; i++) {
        struct grid grid = qrt_channel_grid(old->quantization, i);
        double size = fabsf(bias[i]) / input_scale;
        grids->zero_points[i] = grid.zero_point;
        grids->scales[i] = fit_row((int8_t *)weights.data + i * length, length, grid, size,
                                   fmax(size / LARGEST_BIAS, SMALLEST_UNIT / input_scale));
        changed |= grids->scales[i] != grid.scale;
    }
    if (!changed)
        return;
    struct value *fitted = qrt_graph_constant(graph, old->name, weights);
    fitted->quantization = grids;
    qrt_node_set_input(graph, node, WEIGHTED_WEIGHTS, fitted);
}

static void round_bias(struct graph *graph, struct node *node) {
    const struct value *old = node->inputs[WEIGHTED_BIAS];
    struct integer_bias bias = qrt_integer_bias(graph, node);
    struct array reals =
        qrt_array_create(graph->region, QRT_F32, qrt_value_array(graph, old).shape);
    for (int64_t i = 0; i < reals.shape.dims[0]; i++)
        ((float *)reals.data)[i] = (float)((double)bias.integers[i] * bias.scales[i]);
    qrt_node_set_input(graph, node, WEIGHTED_BIAS, qrt_graph_constant(graph, old->name, reals));
}

void qrt_round_biases(struct graph *graph) {
    for (struct node *node = graph->first; node; node = node->next) {
        if (node->op->rule != RULE_WEIGHTED || !node->inputs[WEIGHTED_WEIGHTS]->quantization ||
            has_row_grids(node->inputs[WEIGHTED_INPUT]))
            continue;
        fit_weights(graph, node);
        round_bias(graph, node);
    }
}

/* Finding the integers of a quantized model's weights again, after they were folded to floats. */
#include "calib/graph/quantization.h"
#include "calib/ops/quantized.h"

#include <float.h>
#include <math.h>

/* How far a weight may lie from its integer, in proportion: a few roundings of a float. */
#define WEIGHT_TOLERANCE (8 * FLT_EPSILON)

struct weight_row {
    const float *reals;
    int64_t length;
    int64_t guess; /* The scale to try first. */
};

static bool fit_row(struct weight_row row, float scale, struct grid *grid) {
    float low = 0, high = 0;
    for (int64_t i = 0; i < row.length; i++) {
        float steps = row.reals[i] / scale, nearest = rintf(steps);
        if (!(fabsf(steps - nearest) <= WEIGHT_TOLERANCE * fabsf(nearest)))
            return false;
        low = nearest < low ? nearest : low;
        high = nearest > high ? nearest : high;
        if (high - low > UINT8_MAX)
            return false;
    }
    bool centred = low >= INT8_MIN && high <= INT8_MAX;
    *grid = (struct grid){scale, centred ? 0 : INT8_MIN - (int32_t)low};
    return true;
}

static bool find_row_grid(const struct weight_origin *origin, struct weight_row row,
                          struct grid *grid) {
    for (int64_t i = 0; i < origin->count; i++) {
        float scale = fabsf(origin->scales[(row.guess + i) % origin->count]);
        if (fit_row(row, scale > 0 ? scale : 1, grid))
            return true;
    }
    return false;
}

const struct quantization *qrt_find_integers(struct graph *graph, const struct value *constant,
                                             int64_t length, struct array *integers) {
    *integers = qrt_array_create(graph->region, QRT_S8, qrt_value_array(graph, constant).shape);
    int64_t rows = qrt_array_elements(integers) / length;
    struct quantization grids = {rows, NEW(graph->region, float, rows),
                                 NEW(graph->region, int32_t, rows), .given = true};
    for (int64_t row = 0; row < rows; row++) {
        const float *from = (const float *)constant->data + row * length;
        int8_t *to = (int8_t *)integers->data + row * length;
        struct grid grid;
        if (!find_row_grid(constant->origin, (struct weight_row){from, length, row}, &grid))
            return NULL;
        grids.scales[row] = grid.scale;
        grids.zero_points[row] = grid.zero_point;
        for (int64_t i = 0; i < length; i++)
            to[i] = (int8_t)((int32_t)rintf(from[i] / grid.scale) + grid.zero_point);
    }
    return qrt_duplicate(graph->region, &grids, sizeof grids);
}

const struct weight_origin *qrt_folded_origin(struct graph *graph, const struct node *node) {
    if (node->op->rule != RULE_JOINS)
        return node->op->rule == RULE_KEEPS ? node->inputs[0]->origin : NULL;
    float *scales = NULL;
    int64_t count = 0;
    for (int i = 0; i < node->input_count; i++) {
        const struct weight_origin *part = node->inputs[i]->origin;
        if (!part)
            return NULL;
        for (int64_t k = 0; k < part->count; k++)
            APPEND(graph->region, scales, count, part->scales[k]);
    }
    return qrt_duplicate(graph->region, &(struct weight_origin){count, scales, false},
                         sizeof(struct weight_origin));
}

void qrt_rescale_origin(struct graph *graph, struct value *weights, const struct value *old) {
    if (!old->origin)
        return;
    struct array array = qrt_value_array(graph, old);
    int64_t rows = array.shape.dims[0], length = qrt_array_elements(&array) / rows;
    float *scales = NEW(graph->region, float, rows);
    for (int64_t row = 0; row < rows; row++) {
        const float *before = (const float *)old->data + row * length;
        const float *after = (const float *)weights->data + row * length;
        struct grid grid;
        if (!find_row_grid(old->origin, (struct weight_row){before, length, row}, &grid))
            return;
        int64_t i = 0;
        while (i < length - 1 && before[i] == 0)
            i++;
        scales[row] = before[i] == 0 ? 1 : (float)((double)grid.scale * after[i] / before[i]);
    }
    struct weight_origin origin = {rows, scales, old->origin->dynamic};
    weights->origin = qrt_duplicate(graph->region, &origin, sizeof origin);
}

/* Each is a few gathers of whole pixels. */
#include "calib/ops/sampling.h"

#include "calib/ops/arithmetic.h"
#include "calib/ops/indexing.h"

enum { MAX_SAMPLES = 1 << 12 };

struct sampler {
    struct graph *graph;
    const char *name;
    struct value *image;
};

static struct value *apply(const struct sampler *sampler, enum compute_function function,
                           struct value *a, struct value *b) {
    return qrt_build_compute(sampler->graph, sampler->name, function, (struct value *[]){a, b},
                             qrt_compute_signatures[function].operands);
}

static struct value *number(const struct sampler *sampler, double value) {
    return qrt_build_number(sampler->graph, sampler->name, QRT_F32, value);
}

static struct value *real_size(const struct sampler *sampler, dim_id size, int64_t added) {
    struct dim_table *dims = sampler->graph->dims;
    return qrt_build_size(sampler->graph, sampler->name, QRT_F32,
                          qrt_dim_add(dims, size, qrt_dim(dims, added)));
}

static struct value *within(const struct sampler *sampler, struct value *x, struct value *low,
                            struct value *high) {
    return apply(sampler, COMPUTE_MIN, apply(sampler, COMPUTE_MAX, x, low), high);
}

/* 1 where `x` lies in low..high, and 0 elsewhere. */
static struct value *gate(const struct sampler *sampler, struct value *x, struct value *low,
                          struct value *high) {
    return qrt_build_cast(sampler->graph, sampler->name,
                          apply(sampler, COMPUTE_EQUAL, x, within(sampler, x, low, high)), QRT_F32);
}

/* One neighbour along one axis of the image: its i64 index, and its share of the result. */
struct tap {
    struct value *index, *weight;
};

/* Pixels outside the image count as 0. */
static struct tap tap_at(const struct sampler *sampler, struct value *position,
                         struct value *weight, dim_id size) {
    struct value *first = number(sampler, 0), *last = real_size(sampler, size, -1);
    return (struct tap){
        qrt_build_cast(sampler->graph, sampler->name, within(sampler, position, first, last),
                       QRT_I64),
        apply(sampler, COMPUTE_MULTIPLY, weight, gate(sampler, position, first, last))};
}

/* Places along height and width, which broadcast to [count][rows][columns][1], as do the others. */
struct places {
    struct value *batch; /* i64 */
    struct value *at[2], *weight[2];
    bool nearest;
};

static void find_taps(const struct sampler *sampler, const struct places *places, int axis,
                      dim_id size, struct tap taps[2]) {
    struct value *at = places->at[axis], *weight = places->weight[axis];
    if (places->nearest) {
        taps[0] = tap_at(sampler, apply(sampler, COMPUTE_ROUND, at, NULL), weight, size);
        return;
    }
    struct value *low = apply(sampler, COMPUTE_FLOOR, at, NULL);
    struct value *upper =
        apply(sampler, COMPUTE_MULTIPLY, apply(sampler, COMPUTE_SUBTRACT, at, low), weight);
    taps[0] = tap_at(sampler, low, apply(sampler, COMPUTE_SUBTRACT, weight, upper), size);
    taps[1] = tap_at(sampler, apply(sampler, COMPUTE_ADD, low, number(sampler, 1)), upper, size);
}

/* index * size + next */
static struct value *nest(const struct sampler *sampler, struct value *index, dim_id size,
                          struct value *next) {
    index = apply(sampler, COMPUTE_MULTIPLY, index,
                  qrt_build_size(sampler->graph, sampler->name, QRT_I64, size));
    return apply(sampler, COMPUTE_ADD, index, next);
}

/* The image at `places`, as [count][rows][columns][channels]. */
static struct value *read_pixels(const struct sampler *sampler, const struct places *places) {
    struct graph *graph = sampler->graph;
    struct value *image = sampler->image, *sum = NULL;
    const dim_id *dims = image->shape.dims;
    struct value *pixels =
        qrt_build_reshape(graph, sampler->name, image,
                          (struct shape){2, {qrt_dim_product(graph->dims, dims, 3), dims[3]}});
    struct tap taps[2][2];
    for (int axis = 0; axis < 2; axis++)
        find_taps(sampler, places, axis, dims[1 + axis], taps[axis]);
    for (int corner = 0; corner < (places->nearest ? 1 : 4); corner++) {
        struct tap y = taps[0][corner / 2], x = taps[1][corner % 2];
        struct value *index =
            nest(sampler, nest(sampler, places->batch, dims[1], y.index), dims[2], x.index);
        index = qrt_build_drop_axis(graph, sampler->name, index, 3);
        struct value *term = apply(sampler, COMPUTE_MULTIPLY,
                                   qrt_build_gather(graph, sampler->name, pixels, index, 0),
                                   apply(sampler, COMPUTE_MULTIPLY, y.weight, x.weight));
        sum = corner ? apply(sampler, COMPUTE_ADD, sum, term) : term;
    }
    return sum;
}

/* GridSample. */

/* From -1..1, which spans the image to its edges or to its corner pixels' centres, to pixels. */
static struct value *grid_position(const struct sampler *sampler, struct value *at, dim_id size,
                                   const struct grid_sample *sample) {
    bool aligned = sample->aligns_corners;
    at = apply(sampler, COMPUTE_ADD, at, number(sampler, 1));
    if (sample->padding == GRID_REFLECTION) {
        at = apply(sampler, COMPUTE_MODULO, at, number(sampler, 4));
        at = apply(sampler, COMPUTE_MIN, at,
                   apply(sampler, COMPUTE_SUBTRACT, number(sampler, 4), at));
    }
    at = apply(sampler, COMPUTE_MULTIPLY, at, real_size(sampler, size, -aligned));
    at = apply(sampler, COMPUTE_DIVIDE,
               apply(sampler, COMPUTE_SUBTRACT, at, number(sampler, !aligned)), number(sampler, 2));
    return sample->padding == GRID_ZEROS
               ? at
               : within(sampler, at, number(sampler, 0), real_size(sampler, size, -1));
}

struct value *qrt_build_grid_sample(struct graph *graph, const char *name, struct value *image,
                                    const struct grid_sample *sample) {
    const struct sampler *sampler = &(struct sampler){graph, name, image};
    struct value *grid = sample->grid;
    if (!image || !grid)
        return NULL;
    if (grid->shape.rank != 4 || qrt_value_dim(graph, grid, 3) != 2)
        return REFUSE_BUILD(graph, "it needs a 2-D grid, but has shape %s",
                            qrt_shape_name(graph, &grid->shape));
    struct places places = {.nearest = sample->nearest};
    places.batch = qrt_build_positions(graph, name, &image->shape, 0);
    for (int axis = 0; axis < 2; axis++) {
        places.at[axis] = grid_position(sampler, qrt_build_span(graph, name, grid, 3, 1 - axis, 1),
                                        image->shape.dims[1 + axis], sample);
        places.weight[axis] = number(sampler, 1);
    }
    return read_pixels(sampler, &places);
}

/* RoiAlign. */

/* Spreads the samples evenly over each box, along one axis. */
static void spread(const struct sampler *sampler, struct value *boxes, int axis,
                   const struct roi_align *align, struct places *places) {
    struct graph *graph = sampler->graph;
    int64_t count = align->bins[axis] * align->ratio;
    struct value *start = qrt_build_span(graph, sampler->name, boxes, 3, 1 - axis, 1);
    struct value *length =
        apply(sampler, COMPUTE_SUBTRACT,
              qrt_build_span(graph, sampler->name, boxes, 3, 3 - axis, 1), start);
    if (align->half_pixel)
        start = apply(sampler, COMPUTE_SUBTRACT, start, number(sampler, 0.5));
    else
        length = apply(sampler, COMPUTE_MAX, length, number(sampler, 1));
    struct shape line = {.rank = 4};
    line.dims[1 + axis] = qrt_dim(graph->dims, count);
    struct value *at = qrt_build_cast(
        graph, sampler->name, qrt_build_positions(graph, sampler->name, &line, 1 + axis), QRT_F32);
    at = apply(sampler, COMPUTE_DIVIDE, apply(sampler, COMPUTE_ADD, at, number(sampler, 0.5)),
               number(sampler, (double)count));
    at = apply(sampler, COMPUTE_ADD, start, apply(sampler, COMPUTE_MULTIPLY, at, length));
    dim_id size = sampler->image->shape.dims[1 + axis];
    places->weight[axis] = gate(sampler, at, number(sampler, -1), real_size(sampler, size, 0));
    places->at[axis] = within(sampler, at, number(sampler, 0), real_size(sampler, size, -1));
}

struct value *qrt_build_roi_align(struct graph *graph, const char *name, struct value *image,
                                  const struct roi_align *align) {
    const struct sampler *sampler = &(struct sampler){graph, name, image};
    struct value *boxes = align->boxes;
    int64_t ratio = align->ratio;
    const int64_t *bins = align->bins;
    if (!image || !boxes)
        return NULL;
    if (min_i64(ratio, min_i64(bins[0], bins[1])) < 1 ||
        max_i64(ratio, max_i64(bins[0], bins[1])) > MAX_SAMPLES)
        return REFUSE_BUILD(
            graph, "its sampling_ratio and its output's height and width must lie in 1..%d",
            MAX_SAMPLES);
    if (boxes->shape.rank != 2 || qrt_value_dim(graph, boxes, 1) != 4)
        return REFUSE_BUILD(graph, "it needs a list of boxes, but has shape %s",
                            qrt_shape_name(graph, &boxes->shape));
    struct shape column = {4, {boxes->shape.dims[0], DIM_ONE, DIM_ONE, DIM_ONE}};
    struct places places = {
        .batch = qrt_build_reshape(graph, name, qrt_build_cast(graph, name, align->images, QRT_I64),
                                   column)};
    column.dims[3] = boxes->shape.dims[1];
    boxes = apply(sampler, COMPUTE_MULTIPLY, qrt_build_reshape(graph, name, boxes, column),
                  number(sampler, align->scale));
    for (int axis = 0; axis < 2; axis++)
        spread(sampler, boxes, axis, align, &places);
    uint32_t side = (uint32_t)ratio;
    struct pool_attributes pool = {.window = {{side, side}, {side, side}, {1, 1}}};
    return qrt_build(graph, &qrt_op_average_pool, name, &pool,
                     INPUTS(read_pixels(sampler, &places)));
}

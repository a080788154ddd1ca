/* Ops that read an image at computed places. Each is a few gathers of whole pixels. */
#include "importers/onnx/translate.h"

enum { MAX_SAMPLES = 1 << 12 };

static struct value *apply(struct site *site, enum compute_function function, struct value *a,
                           struct value *b) {
    return qrt_build_compute(site->graph, site->name, function, (struct value *[]){a, b},
                             qrt_compute_signatures[function].operands);
}

static struct value *number(struct site *site, double value) {
    return qrt_build_number(site->graph, site->name, QRT_F32, value);
}

static struct value *real_size(struct site *site, dim_id size, int64_t added) {
    struct dim_table *dims = site->graph->dims;
    return qrt_build_size(site->graph, site->name, QRT_F32,
                          qrt_dim_add(dims, size, qrt_dim(dims, added)));
}

static struct value *within(struct site *site, struct value *x, struct value *low,
                            struct value *high) {
    return apply(site, COMPUTE_MIN, apply(site, COMPUTE_MAX, x, low), high);
}

/* 1 where `x` lies in low..high, and 0 elsewhere. */
static struct value *gate(struct site *site, struct value *x, struct value *low,
                          struct value *high) {
    return qrt_build_cast(site->graph, site->name,
                          apply(site, COMPUTE_EQUAL, x, within(site, x, low, high)), QRT_F32);
}

static struct value *element_of(struct site *site, struct value *x, int axis, int index) {
    return qrt_build_spans(site->graph, site->name, x, axis,
                           &(struct span){qrt_dim(site->graph->dims, index), DIM_ONE}, 1);
}

/* One neighbour along one axis of the image: its i64 index, and its share of the result. */
struct tap {
    struct value *index, *weight;
};

/* Pixels outside the image count as 0. */
static struct tap tap_at(struct site *site, struct value *position, struct value *weight,
                         dim_id size) {
    struct value *first = number(site, 0), *last = real_size(site, size, -1);
    return (struct tap){
        qrt_build_cast(site->graph, site->name, within(site, position, first, last), QRT_I64),
        apply(site, COMPUTE_MULTIPLY, weight, gate(site, position, first, last))};
}

/* Places along height and width, which broadcast to [count][rows][columns][1], as do the others. */
struct places {
    struct value *batch; /* i64 */
    struct value *at[2], *weight[2];
    bool nearest;
};

static void find_taps(struct site *site, const struct places *places, int axis, dim_id size,
                      struct tap taps[2]) {
    struct value *at = places->at[axis], *weight = places->weight[axis];
    if (places->nearest) {
        taps[0] = tap_at(site, apply(site, COMPUTE_ROUND, at, NULL), weight, size);
        return;
    }
    struct value *low = apply(site, COMPUTE_FLOOR, at, NULL);
    struct value *upper =
        apply(site, COMPUTE_MULTIPLY, apply(site, COMPUTE_SUBTRACT, at, low), weight);
    taps[0] = tap_at(site, low, apply(site, COMPUTE_SUBTRACT, weight, upper), size);
    taps[1] = tap_at(site, apply(site, COMPUTE_ADD, low, number(site, 1)), upper, size);
}

/* index * size + next */
static struct value *nest(struct site *site, struct value *index, dim_id size, struct value *next) {
    index = apply(site, COMPUTE_MULTIPLY, index,
                  qrt_build_size(site->graph, site->name, QRT_I64, size));
    return apply(site, COMPUTE_ADD, index, next);
}

/* The first input at `places`, as [count][rows][columns][channels]. */
static struct value *sample(struct site *site, const struct places *places) {
    struct graph *graph = site->graph;
    struct value *image = qrt_build_to_image(graph, site->inputs[0]), *sum = NULL;
    if (!image)
        return NULL;
    const dim_id *dims = image->shape.dims;
    struct value *pixels =
        qrt_build_reshape(graph, site->name, image,
                          (struct shape){2, {qrt_dim_product(graph->dims, dims, 3), dims[3]}});
    struct tap taps[2][2];
    for (int axis = 0; axis < 2; axis++)
        find_taps(site, places, axis, dims[1 + axis], taps[axis]);
    for (int corner = 0; corner < (places->nearest ? 1 : 4); corner++) {
        struct tap y = taps[0][corner / 2], x = taps[1][corner % 2];
        struct value *index =
            nest(site, nest(site, places->batch, dims[1], y.index), dims[2], x.index);
        index = qrt_build_squeeze(graph, site->name, index, (struct integers){1, &(int64_t){3}});
        struct value *term =
            apply(site, COMPUTE_MULTIPLY, qrt_build_gather(graph, site->name, pixels, index, 0),
                  apply(site, COMPUTE_MULTIPLY, y.weight, x.weight));
        sum = corner ? apply(site, COMPUTE_ADD, sum, term) : term;
    }
    return sum;
}

/* GridSample. */

enum grid_padding { GRID_ZEROS, GRID_BORDER, GRID_REFLECTION };

/* From -1..1, which spans the image to its edges or to its corner pixels' centres, to pixels. */
static struct value *grid_position(struct site *site, struct value *at, dim_id size,
                                   enum grid_padding padding) {
    bool aligned = qrt_onnx_integer(site, "align_corners", 0);
    at = apply(site, COMPUTE_ADD, at, number(site, 1));
    if (padding == GRID_REFLECTION) {
        at = apply(site, COMPUTE_MODULO, at, number(site, 4));
        at = apply(site, COMPUTE_MIN, at, apply(site, COMPUTE_SUBTRACT, number(site, 4), at));
    }
    at = apply(site, COMPUTE_MULTIPLY, at, real_size(site, size, -aligned));
    at = apply(site, COMPUTE_DIVIDE, apply(site, COMPUTE_SUBTRACT, at, number(site, !aligned)),
               number(site, 2));
    return padding == GRID_ZEROS ? at
                                 : within(site, at, number(site, 0), real_size(site, size, -1));
}

static struct value *translate_grid_sample(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0], *grid = site->inputs[1];
    enum grid_padding padding = (enum grid_padding)qrt_onnx_choice(
        site, "padding_mode", CHOICES("zeros", "border", "reflection"));
    struct places places = {
        .nearest = qrt_onnx_choice(site, "mode", CHOICES("linear", "nearest", "bilinear")) == 1};
    if (x->shape.rank != 4 || grid->shape.rank != 4 || qrt_value_dim(graph, grid, 3) != 2)
        return REFUSE(site, "it needs a 2-D image and grid, but has shapes %s and %s",
                      qrt_shape_name(graph, &x->shape), qrt_shape_name(graph, &grid->shape));
    places.batch = qrt_build_positions(graph, site->name, &x->shape, 0);
    for (int axis = 0; axis < 2; axis++) {
        places.at[axis] = grid_position(site, element_of(site, grid, 3, 1 - axis),
                                        x->shape.dims[2 + axis], padding);
        places.weight[axis] = number(site, 1);
    }
    return qrt_build_from_image(graph, site->name, sample(site, &places), 4);
}

/* RoiAlign. */

/* Spreads `count` samples evenly over each box, along one axis. */
static void spread(struct site *site, struct value *boxes, int axis, int64_t count,
                   struct places *places) {
    struct graph *graph = site->graph;
    bool half_pixel =
        site->opset >= 16 && !qrt_onnx_choice(site, "coordinate_transformation_mode",
                                              CHOICES("half_pixel", "output_half_pixel"));
    struct value *start = element_of(site, boxes, 3, 1 - axis);
    struct value *length =
        apply(site, COMPUTE_SUBTRACT, element_of(site, boxes, 3, 3 - axis), start);
    if (half_pixel)
        start = apply(site, COMPUTE_SUBTRACT, start, number(site, 0.5));
    else
        length = apply(site, COMPUTE_MAX, length, number(site, 1));
    struct shape line = {.rank = 4};
    line.dims[1 + axis] = qrt_dim(graph->dims, count);
    struct value *at = qrt_build_cast(
        graph, site->name, qrt_build_positions(graph, site->name, &line, 1 + axis), QRT_F32);
    at = apply(site, COMPUTE_DIVIDE, apply(site, COMPUTE_ADD, at, number(site, 0.5)),
               number(site, (double)count));
    at = apply(site, COMPUTE_ADD, start, apply(site, COMPUTE_MULTIPLY, at, length));
    dim_id size = site->inputs[0]->shape.dims[2 + axis];
    places->weight[axis] = gate(site, at, number(site, -1), real_size(site, size, 0));
    places->at[axis] = within(site, at, number(site, 0), real_size(site, size, -1));
}

static struct value *translate_roi_align(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0], *boxes = site->inputs[1];
    qrt_onnx_choice(site, "mode", CHOICES("avg"));
    int64_t ratio = qrt_onnx_integer(site, "sampling_ratio", 0);
    int64_t bins[2] = {qrt_onnx_integer(site, "output_height", 1),
                       qrt_onnx_integer(site, "output_width", 1)};
    if (min_i64(ratio, min_i64(bins[0], bins[1])) < 1 ||
        max_i64(ratio, max_i64(bins[0], bins[1])) > MAX_SAMPLES)
        return REFUSE(site, "its sampling_ratio, output_height and output_width must lie in 1..%d",
                      MAX_SAMPLES);
    if (x->shape.rank != 4 || boxes->shape.rank != 2 || qrt_value_dim(graph, boxes, 1) != 4)
        return REFUSE(site, "it needs a 2-D image and a list of boxes, but has shapes %s and %s",
                      qrt_shape_name(graph, &x->shape), qrt_shape_name(graph, &boxes->shape));
    struct shape column = {4, {boxes->shape.dims[0], DIM_ONE, DIM_ONE, DIM_ONE}};
    struct places places = {
        .batch =
            qrt_build_reshape(graph, site->name,
                              qrt_build_cast(graph, site->name, site->inputs[2], QRT_I64), column)};
    column.dims[3] = boxes->shape.dims[1];
    boxes = apply(site, COMPUTE_MULTIPLY, qrt_build_reshape(graph, site->name, boxes, column),
                  number(site, qrt_onnx_real(site, "spatial_scale", 1)));
    for (int axis = 0; axis < 2; axis++)
        spread(site, boxes, axis, bins[axis] * ratio, &places);
    uint32_t side = (uint32_t)ratio;
    struct pool_attributes pool = {.window = {{side, side}, {side, side}, {1, 1}}};
    return qrt_build_from_image(
        graph, site->name,
        qrt_build(graph, &qrt_op_average_pool, site->name, &pool, INPUTS(sample(site, &places))),
        4);
}

const struct translator qrt_onnx_sample_ops[] = {
    {"GridSample", translate_grid_sample, 2, 2, 0, "2-D; nearest and linear."},
    {"RoiAlign", translate_roi_align, 3, 3, 0, "Averages, with a `sampling_ratio` above 0."},
    {0},
};

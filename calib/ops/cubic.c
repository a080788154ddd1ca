#include "calib/ops/cubic.h"

#include "calib/ops/arithmetic.h"
#include "calib/ops/indexing.h"

enum { TAPS = 4 };

struct builder {
    struct graph *graph;
    const char *name;
};

#define COMPUTE(builder, function, ...)                                                            \
    qrt_build_compute((builder).graph, (builder).name, COMPUTE_##function, INPUTS(__VA_ARGS__))
#define WITH(builder, function, x, number)                                                         \
    qrt_build_with_number((builder).graph, (builder).name, COMPUTE_##function, x, number)

static struct value *build_size(struct builder b, dim_id size) {
    return qrt_build_size(b.graph, b.name, QRT_I64, size);
}

/* Output i lies at (i * step + start) / unit. In integers, no rounding can move a tap. */
struct places {
    dim_id step, start, unit;
};

static bool find_places(struct graph *graph, const struct resize_attributes *resize, int axis,
                        dim_id input, struct places *places) {
    struct dim_table *dims = graph->dims;
    uint32_t coordinates = resize->mode.coordinates;
    float given = resize->mode.scale[axis];
    struct formula scale = {resize->size[axis], input};
    if (given &&
        (!qrt_formula_of(dims, given, &scale) || coordinates == RESIZE_HALF_PIXEL_SYMMETRIC))
        return qrt_fail(graph->error,
                        "it resizes cubically by %g; export it with an output size instead of a "
                        "scale",
                        given);
    dim_id last = qrt_dim_subtract(dims, resize->size[axis], DIM_ONE);
    *places = (struct places){qrt_dim_add(dims, scale.denominator, scale.denominator),
                              qrt_dim_subtract(dims, scale.denominator, scale.numerator),
                              qrt_dim_add(dims, scale.numerator, scale.numerator)};
    if (coordinates == RESIZE_ALIGN_CORNERS)
        *places = (struct places){qrt_dim_subtract(dims, input, DIM_ONE), DIM_ZERO, last};
    else if (coordinates == RESIZE_PYTORCH_HALF_PIXEL) /* A sole output lies at 0. */
        places->start = qrt_dim_multiply(dims, places->start, qrt_dim_min(dims, last, DIM_ONE));
    else if (coordinates == RESIZE_ASYMMETRIC)
        places->start = DIM_ZERO;
    else if (coordinates == RESIZE_TF_HALF_PIXEL_FOR_NEAREST)
        places->start = scale.denominator;
    places->unit = qrt_dim_max(dims, places->unit, DIM_ONE);
    return true;
}

/* The highest power comes first. */
static struct value *build_polynomial(struct builder b, struct value *x, const float factors[4]) {
    struct value *y = WITH(b, ADD, WITH(b, MULTIPLY, x, factors[0]), factors[1]);
    for (int i = 2; i < 4; i++)
        y = WITH(b, ADD, COMPUTE(b, MULTIPLY, y, x), factors[i]);
    return y;
}

static struct value *build_weights(struct builder b, struct value *distance, float a) {
    struct value *near = build_polynomial(b, distance, (float[]){a + 2, -a - 3, 0, 1});
    struct value *far = build_polynomial(b, distance, (float[]){a, -5 * a, 8 * a, -4 * a});
    return COMPUTE(b, SELECT, WITH(b, LESS, distance, 1), near, far);
}

static struct value *resize_axis(struct builder b, struct value *x,
                                 const struct resize_attributes *resize, int axis, float slope) {
    struct graph *graph = b.graph;
    struct places places;
    if (!x || !find_places(graph, resize, axis - 1, x->shape.dims[axis], &places))
        return NULL;
    struct shape table = {2, {resize->size[axis - 1], qrt_dim(graph->dims, TAPS)}};
    struct value *unit = build_size(b, places.unit);
    struct value *place = qrt_build_positions(graph, b.name, &table, 0);
    place = COMPUTE(b, MULTIPLY, place, build_size(b, places.step));
    place = COMPUTE(b, ADD, place, build_size(b, places.start));
    struct value *pixels = WITH(b, SUBTRACT, qrt_build_positions(graph, b.name, &table, 1), 1);
    pixels = COMPUTE(b, ADD, pixels, COMPUTE(b, FLOOR_DIVIDE, place, unit));

    struct value *gap = COMPUTE(b, SUBTRACT, COMPUTE(b, MULTIPLY, pixels, unit), place);
    gap = qrt_build_cast(graph, b.name, COMPUTE(b, ABS, gap), QRT_F32);
    gap = COMPUTE(b, DIVIDE, gap, qrt_build_cast(graph, b.name, unit, QRT_F32));
    while (table.rank <= x->shape.rank - axis)
        table.dims[table.rank++] = DIM_ONE;
    struct value *weights = qrt_build_reshape(graph, b.name, build_weights(b, gap, slope), table);

    dim_id last = qrt_dim_subtract(graph->dims, x->shape.dims[axis], DIM_ONE);
    pixels = COMPUTE(b, MIN, WITH(b, MAX, pixels, 0), build_size(b, last));
    struct value *taps = qrt_build_gather(graph, b.name, x, pixels, axis);
    struct reduction sum = {.function = REDUCTION_SUM};
    sum.axes[axis + 1] = true;
    return qrt_build_reduce(graph, b.name, COMPUTE(b, MULTIPLY, taps, weights), sum);
}

struct value *qrt_build_cubic_resize(struct graph *graph, const char *name, struct value *image,
                                     const struct resize_attributes *resize, float slope) {
    for (int axis = 1; axis <= 2; axis++)
        image = resize_axis((struct builder){graph, name}, image, resize, axis, slope);
    return image;
}

/* Cropping boxes out of images. A box is (y1, x1, y2, x2). */
#include "importers/tensorflow/translate.h"

/* Where a crop's pixels lie along one axis: [boxes][height][1][1] or [boxes][1][width][1]. */
struct samples_along {
    struct value *pixels[2], *fraction, *inside;
};

static struct samples_along sample_axis(struct tf_site *site, int axis, int64_t count,
                                        bool nearest) {
    struct graph *graph = site->graph;
    struct value *boxes = site->inputs[1], *ends[2];
    struct value *last = TF_WITH(
        site, SUBTRACT,
        qrt_build_size(graph, site->name, QRT_F32, site->inputs[0]->shape.dims[1 + axis]), 1);
    for (int i = 0; i < 2; i++) {
        ends[i] =
            qrt_tf_span(site, boxes, 1, (struct span){qrt_dim(graph->dims, 2 * i + axis), DIM_ONE});
        ends[i] = TF_RESHAPE(site, ends[i], boxes->shape.dims[0], DIM_ONE, DIM_ONE, DIM_ONE);
    }
    struct shape shape = {4, {DIM_ONE, DIM_ONE, DIM_ONE, DIM_ONE}};
    shape.dims[1 + axis] = qrt_dim(graph->dims, count);
    struct value *step =
        TF_COMPUTE(site, MULTIPLY, TF_COMPUTE(site, SUBTRACT, ends[1], ends[0]), last);
    struct value *steps =
        qrt_tf_cast(site, qrt_build_positions(graph, site->name, &shape, 1 + axis), QRT_F32);
    struct value *offset =
        count == 1
            ? TF_WITH(site, MULTIPLY, step, 0.5)
            : TF_COMPUTE(site, MULTIPLY, steps, TF_WITH(site, DIVIDE, step, (double)(count - 1)));
    struct value *place = TF_COMPUTE(site, ADD, TF_COMPUTE(site, MULTIPLY, ends[0], last), offset);
    struct value *within = TF_COMPUTE(site, MIN, TF_WITH(site, MAX, place, 0), last);
    struct value *before = TF_COMPUTE(site, FLOOR, TF_WITH(site, ADD, within, nearest ? 0.5 : 0));
    struct value *after = nearest ? before : TF_COMPUTE(site, CEIL, within);
    return (struct samples_along){
        {qrt_tf_cast(site, before, QRT_I32), qrt_tf_cast(site, after, QRT_I32)},
        TF_COMPUTE(site, SUBTRACT, within, before),
        TF_COMPUTE(site, EQUAL, place, within)};
}

/* index * size + inner */
static struct value *nest_index(struct tf_site *site, struct value *index, dim_id size,
                                struct value *inner) {
    struct value *factor = qrt_build_size(site->graph, site->name, QRT_I32, size);
    return TF_COMPUTE(site, ADD, TF_COMPUTE(site, MULTIPLY, index, factor), inner);
}

static struct value *blend(struct tf_site *site, struct value *const ends[2],
                           struct value *fraction) {
    struct value *rise = TF_COMPUTE(site, SUBTRACT, ends[1], ends[0]);
    return TF_COMPUTE(site, ADD, ends[0], TF_COMPUTE(site, MULTIPLY, rise, fraction));
}

/* Inputs: images, boxes as fractions, the image of each box, and the size of a crop. */
static struct value *translate_crop(struct tf_site *site) {
    struct graph *graph = site->graph;
    struct value **in = site->inputs;
    struct integers crop;
    if (!qrt_tf_check_rank(site, in[0], 4) || !qrt_tf_check_rank(site, in[1], 2) ||
        !qrt_value_integers(graph, in[3], "crop size", &crop))
        return NULL;
    if (crop.count != 2 || min_i64(crop.items[0], crop.items[1]) < 1)
        return TF_REFUSE(site, "its crop size must be two positive numbers");
    bool nearest = qrt_tf_choice(site, "method", "bilinear nearest");
    struct samples_along down = sample_axis(site, 0, crop.items[0], nearest);
    struct samples_along across = sample_axis(site, 1, crop.items[1], nearest);
    const dim_id *size = in[0]->shape.dims;
    struct value *pixels = TF_RESHAPE(site, qrt_tf_cast(site, in[0], QRT_F32),
                                      qrt_dim_product(graph->dims, size, 3), size[3]);
    struct value *images = TF_RESHAPE(site, in[2], in[1]->shape.dims[0], DIM_ONE, DIM_ONE, DIM_ONE);
    struct value *rows[2], *corners[2];
    for (int i = 0; i < 2; i++) {
        struct value *row = nest_index(site, images, size[1], down.pixels[i]);
        for (int j = 0; j < 2; j++) {
            struct value *index = qrt_build_drop_axis(
                graph, site->name, nest_index(site, row, size[2], across.pixels[j]), 3);
            corners[j] = qrt_build_gather(graph, site->name, pixels, index, 0);
        }
        rows[i] = nearest ? corners[0] : blend(site, corners, across.fraction);
    }
    return TF_COMPUTE(site, SELECT, TF_COMPUTE(site, AND, down.inside, across.inside),
                      nearest ? rows[0] : blend(site, rows, down.fraction),
                      qrt_tf_number(site, QRT_F32, qrt_tf_real(site, "extrapolation_value", 0)));
}

const struct tf_translator qrt_tf_crop_ops[] = {
    {"CropAndResize", translate_crop, 4, 0},
    {0},
};

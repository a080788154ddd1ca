/* Non-maximum suppression, and cropping boxes out of images. A box is (y1, x1, y2, x2). */
#include "importers/tensorflow/translate.h"

#include <float.h>

static struct value *count_along_last(struct tf_site *site, struct value *flags) {
    struct reduction sum = {.function = REDUCTION_SUM};
    if (!flags)
        return NULL;
    sum.axes[flags->shape.rank - 1] = true;
    return qrt_build_reduce(site->graph, site->name, qrt_tf_cast(site, flags, QRT_I32), sum);
}

/* `x` where `kept`, and zeros elsewhere and up to `length` along the last axis of `kept`. */
static struct value *with_zeros(struct tf_site *site, struct value *x, struct value *kept,
                                dim_id length) {
    if (!x || !kept)
        return NULL;
    struct shape shape = kept->shape;
    struct pads pads = {0};
    int axis = shape.rank - 1;
    pads.after[axis] = qrt_dim_subtract(site->graph->dims, length, shape.dims[axis]);
    while (shape.rank < x->shape.rank)
        shape.dims[shape.rank++] = DIM_ONE;
    x = TF_COMPUTE(site, SELECT, qrt_build_reshape(site->graph, site->name, kept, shape), x,
                   qrt_tf_number(site, x->type, 0));
    return qrt_build_pad(site->graph, site->name, x, &pads);
}

/* Inputs: boxes, scores, limit; from version 2 the overlap, from 3 the least score, and in 5 the
 * sigma of soft suppression. Outputs: indices; in 5 their scores; from 4 their count. */
static struct value *translate_suppression(struct tf_site *site) {
    struct graph *graph = site->graph;
    struct value **in = site->inputs, **outputs = qrt_tf_outputs(site, 3);
    int version = site->variant;
    struct suppression suppression = {
        qrt_build_rank(graph, in[0], 3), qrt_build_rank(graph, in[1], 3),
        .overlap = version > 1
                       ? in[3]
                       : qrt_tf_number(site, QRT_F32, qrt_tf_real(site, "iou_threshold", 0.5F)),
        .floor = version > 2 ? in[4] : qrt_tf_number(site, QRT_F32, -INFINITY)};
    if (version == 5 && !qrt_tf_is_filled(graph, in[5], 0))
        return TF_REFUSE(site,
                         "soft suppression is not supported; export it with soft_nms_sigma=0");
    if (!qrt_tf_check_rank(site, in[1], 1) ||
        !qrt_tf_input_size(site, 2, "limit", &suppression.limit))
        return NULL;
    struct value *chosen = qrt_build_suppress(graph, site->name, suppression);
    if (!chosen)
        return NULL;
    dim_id most = chosen->shape.dims[2];
    chosen = TF_RESHAPE(site, qrt_tf_cast(site, chosen, QRT_I32), most);
    struct value *kept = TF_WITH(site, GREATER_EQUAL, chosen, 0),
                 *count = count_along_last(site, kept);
    outputs[version == 5 ? 2 : 1] = count;
    if (qrt_tf_flag(site, "pad_to_max_output_size", false)) {
        if (version == 5)
            outputs[1] = with_zeros(site, qrt_build_gather(graph, site->name, in[1], chosen, 0),
                                    kept, suppression.limit);
        return with_zeros(site, chosen, kept, suppression.limit);
    }
    struct span found = {.start = DIM_ZERO};
    if (!count || !qrt_build_measure(graph, site->name, count, most, &found.size))
        return NULL;
    chosen = qrt_tf_span(site, chosen, 0, found);
    if (version == 5)
        outputs[1] = qrt_build_gather(graph, site->name, in[1], chosen, 0);
    return chosen;
}

/* Boxes are [batch][boxes][1 or classes][4], and `scores` [batch][classes][boxes]. */
static struct value *suppress_each_class(struct tf_site *site, struct value *scores, dim_id limit) {
    struct graph *graph = site->graph;
    struct value *boxes =
        qrt_build_transpose(graph, site->name, site->inputs[0], (struct permutation){{0, 2, 1, 3}});
    if (!boxes || !scores)
        return NULL;
    const dim_id *size = scores->shape.dims;
    dim_id sets = qrt_dim_product(graph->dims, boxes->shape.dims, 2);
    dim_id classes = boxes->shape.dims[1] == DIM_ONE ? size[1] : DIM_ONE;
    struct suppression suppression = {TF_RESHAPE(site, boxes, sets, size[2], boxes->shape.dims[3]),
                                      TF_RESHAPE(site, scores, sets, classes, size[2]),
                                      site->inputs[4], site->inputs[5], limit};
    struct value *chosen = qrt_build_suppress(graph, site->name, suppression);
    return chosen ? TF_RESHAPE(site, chosen, size[0], size[1], chosen->shape.dims[2]) : NULL;
}

/* Outputs: the best boxes of all classes, their scores, their classes and their count. */
static struct value *translate_combined(struct tf_site *site) {
    struct graph *graph = site->graph;
    struct dim_table *dims = graph->dims;
    struct value *boxes = site->inputs[0], **outputs = qrt_tf_outputs(site, 4);
    dim_id for_each, total;
    if (!qrt_tf_check_rank(site, boxes, 4) || !qrt_tf_check_rank(site, site->inputs[1], 3) ||
        !qrt_tf_input_size(site, 2, "limit for each class", &for_each) ||
        !qrt_tf_input_size(site, 3, "limit", &total))
        return NULL;
    struct value *scores =
        qrt_build_transpose(graph, site->name, site->inputs[1], (struct permutation){{0, 2, 1}});
    struct value *chosen = suppress_each_class(site, scores, for_each);
    if (!chosen)
        return NULL;
    const dim_id *size = chosen->shape.dims, *box_size = boxes->shape.dims;
    dim_id candidates = qrt_dim_product(dims, size + 1, 2);
    if (qrt_tf_flag(site, "pad_per_class", false))
        total = qrt_dim_min(dims, total, qrt_dim_multiply(dims, for_each, size[1]));

    scores = TF_COMPUTE(site, SELECT, TF_WITH(site, LESS, chosen, 0),
                        qrt_tf_number(site, QRT_F32, -FLT_MAX),
                        qrt_build_gather_elements(graph, site->name, scores, chosen, 2));
    scores = TF_RESHAPE(site, scores, size[0], candidates);
    struct value *best =
        qrt_build_top(graph, site->name, scores, 1,
                      (struct top_attributes){.count = qrt_dim_min(dims, total, candidates)});
    struct value *classes =
        TF_COMPUTE(site, DIVIDE, best, qrt_build_size(graph, site->name, QRT_I64, size[2]));
    struct value *rows = qrt_build_gather_elements(
        graph, site->name, TF_RESHAPE(site, chosen, size[0], candidates), best, 1);
    struct value *kept = TF_WITH(site, GREATER_EQUAL, rows, 0);
    if (box_size[2] != DIM_ONE)
        rows = TF_COMPUTE(site, ADD, classes,
                          TF_COMPUTE(site, MULTIPLY, rows,
                                     qrt_build_size(graph, site->name, QRT_I64, box_size[2])));
    boxes = TF_RESHAPE(site, boxes, size[0], qrt_dim_product(dims, box_size + 1, 2), box_size[3]);
    boxes = qrt_build_batch_gather(graph, site->name, boxes, rows, 1, 1);
    if (qrt_tf_flag(site, "clip_boxes", true))
        boxes = qrt_tf_clamp(site, boxes, (struct clamp){0, 1});

    outputs[1] = with_zeros(site, qrt_build_gather_elements(graph, site->name, scores, best, 1),
                            kept, total);
    outputs[2] = with_zeros(site, qrt_tf_cast(site, classes, QRT_F32), kept, total);
    outputs[3] = count_along_last(site, kept);
    return with_zeros(site, boxes, kept, total);
}

/* Crops. */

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
            struct value *index = qrt_build_squeeze(
                graph, site->name, nest_index(site, row, size[2], across.pixels[j]),
                (struct integers){1, &(int64_t){3}});
            corners[j] = qrt_build_gather(graph, site->name, pixels, index, 0);
        }
        rows[i] = nearest ? corners[0] : blend(site, corners, across.fraction);
    }
    return TF_COMPUTE(site, SELECT, TF_COMPUTE(site, AND, down.inside, across.inside),
                      nearest ? rows[0] : blend(site, rows, down.fraction),
                      qrt_tf_number(site, QRT_F32, qrt_tf_real(site, "extrapolation_value", 0)));
}

const struct tf_translator qrt_tf_detect_ops[] = {
    {"NonMaxSuppression", translate_suppression, 3, 1},
    {"NonMaxSuppressionV2", translate_suppression, 4, 2},
    {"NonMaxSuppressionV3", translate_suppression, 5, 3},
    {"NonMaxSuppressionV4", translate_suppression, 5, 4},
    {"NonMaxSuppressionV5", translate_suppression, 6, 5},
    {"CombinedNonMaxSuppression", translate_combined, 6, 0},
    {"CropAndResize", translate_crop, 4, 0},
    {0},
};

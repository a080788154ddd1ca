/* Non-maximum suppression. A box is (y1, x1, y2, x2). */
#include "calib/ops/boxes.h"
#include "importers/tensorflow/translate.h"

#include <float.h>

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
                 *count = qrt_build_kept_count(site->graph, site->name, kept, QRT_I32);
    outputs[version == 5 ? 2 : 1] = count;
    if (qrt_tf_flag(site, "pad_to_max_output_size", false)) {
        if (version == 5)
            outputs[1] = qrt_build_kept_or_zeros(
                graph, site->name, qrt_build_gather(graph, site->name, in[1], chosen, 0), kept,
                suppression.limit);
        return qrt_build_kept_or_zeros(graph, site->name, chosen, kept, suppression.limit);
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
        boxes = qrt_build_clamp(site->graph, site->name, boxes, (struct clamp){0, 1});

    outputs[1] = qrt_build_kept_or_zeros(
        graph, site->name, qrt_build_gather_elements(graph, site->name, scores, best, 1), kept,
        total);
    outputs[2] = qrt_build_kept_or_zeros(graph, site->name, qrt_tf_cast(site, classes, QRT_F32),
                                         kept, total);
    outputs[3] = qrt_build_kept_count(site->graph, site->name, kept, QRT_I32);
    return qrt_build_kept_or_zeros(graph, site->name, boxes, kept, total);
}

const struct tf_translator qrt_tf_detect_ops[] = {
    {"NonMaxSuppression", translate_suppression, 3, 1},
    {"NonMaxSuppressionV2", translate_suppression, 4, 2},
    {"NonMaxSuppressionV3", translate_suppression, 5, 3},
    {"NonMaxSuppressionV4", translate_suppression, 5, 4},
    {"NonMaxSuppressionV5", translate_suppression, 6, 5},
    {"CombinedNonMaxSuppression", translate_combined, 6, 0},
    {0},
};

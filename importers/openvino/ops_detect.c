/* NonMaxSuppression, and SSD's DetectionOutput. */
#include "calib/ops/boxes.h"
#include "importers/openvino/translate.h"

#include <float.h>

static struct value *real_or(struct site *site, int input, float fallback) {
    return site->inputs[input] ? site->inputs[input]
                               : qrt_build_scalar(site->graph, site->name, fallback);
}

static struct value *as_shape(struct site *site, struct value *x, struct shape shape) {
    return qrt_build_reshape(site->graph, site->name, x, shape);
}

static struct value *as_floats(struct site *site, struct value *x) {
    return qrt_build_cast(site->graph, site->name, x, QRT_F32);
}

/* Where the `count` largest or smallest lie along `axis`. Equals keep their order. */
static struct value *rank_by(struct site *site, struct value *keys, int axis, dim_id count,
                             bool smallest) {
    return keys ? qrt_build_top(site->graph, site->name, keys, axis,
                                (struct top_attributes){{smallest, false}, count})
                : NULL;
}

/* Its outputs are rows of batch, class and box; the same with the score for the box; and their
 * count. */
static struct value *translate_suppression(struct site *site) {
    struct graph *graph = site->graph;
    struct suppression suppression = {site->inputs[0], site->inputs[1], real_or(site, 3, 0),
                                      real_or(site, 4, 0), DIM_ZERO};
    qrt_type type = qrt_ir_type(site, "output_type", QRT_I64);
    float sigma = 0;
    if ((site->inputs[2] && !qrt_ir_input_dim(site, 2, "limit", &suppression.limit)) ||
        !qrt_ir_input_real(site, 5, "sigma", &sigma))
        return NULL;
    if (sigma != 0)
        return REFUSE(site, "soft suppression is not supported; cut it off with --outputs");
    if (qrt_ir_choice(site, "box_encoding", CHOICES("corner", "center")))
        suppression.boxes = qrt_build_corners(graph, site->name, suppression.boxes);
    struct value *rows = qrt_build_kept_boxes(graph, site->name, suppression);
    struct value *scores = qrt_build_gather_nd(graph, site->name, suppression.scores, rows, 0);
    if (!scores)
        return NULL;
    dim_id count = rows->shape.dims[0];
    if (qrt_ir_flag(site, "sort_result_descending", true)) {
        struct value *order = rank_by(site, scores, 0, count, false);
        rows = qrt_build_gather(graph, site->name, rows, order, 0);
        scores = qrt_build_gather(graph, site->name, scores, order, 0);
    }
    site->outputs[1] =
        qrt_build_concat(graph, site->name, 1,
                         INPUTS(as_floats(site, qrt_ir_span(site, rows, 1, 0, 2)),
                                as_shape(site, scores, (struct shape){2, {count, DIM_ONE}})));
    site->outputs[2] = qrt_build_sizes(graph, site->name, type, &count, 1);
    return qrt_build_cast(graph, site->name, rows, type);
}

/* DetectionOutput. A detection is a row of image, class, score and two corners. */

enum { CORNERS = 4, SCORE_COLUMN = 2, COLUMNS = 7 };
enum detection_input { OFFSETS, SCORES, ANCHORS };

struct detector {
    struct site *site;
    dim_id images;
    int64_t anchors, classes;
};

static dim_id dim_of(const struct detector *detector, int64_t size) {
    return qrt_dim(detector->site->graph->dims, size);
}

static struct value *clip_if(struct site *site, const char *name, struct value *boxes) {
    return qrt_ir_flag(site, name, false)
               ? qrt_build_clamp(site->graph, site->name, boxes, (struct clamp){0, 1})
               : boxes;
}

/* [images][anchors][4] */
static struct value *decode_boxes(const struct detector *detector) {
    struct site *site = detector->site;
    struct value *stored = site->inputs[ANCHORS];
    struct shape shape = {
        3, {detector->images, dim_of(detector, detector->anchors), dim_of(detector, CORNERS)}};
    struct value *offsets = as_shape(site, site->inputs[OFFSETS], shape);
    shape.dims[0] = stored->shape.dims[0];
    struct value *anchors = as_shape(site, qrt_ir_span(site, stored, 1, 0, 1), shape);
    if (!qrt_ir_flag(site, "variance_encoded_in_target", false))
        offsets = qrt_ir_compute(site, COMPUTE_MULTIPLY, offsets,
                                 as_shape(site, qrt_ir_span(site, stored, 1, 1, 1), shape));
    if (!qrt_ir_choice(
            site, "code_type",
            CHOICES("caffe.PriorBoxParameter.CORNER", "caffe.PriorBoxParameter.CENTER_SIZE")))
        return clip_if(site, "clip_before_nms",
                       qrt_ir_compute(site, COMPUTE_ADD, anchors, offsets));

    struct value *first = qrt_ir_span(site, anchors, 2, 0, 2),
                 *last = qrt_ir_span(site, anchors, 2, 2, 2);
    struct encoded_boxes boxes = {
        .centres = qrt_ir_with_number(site, COMPUTE_DIVIDE,
                                      qrt_ir_compute(site, COMPUTE_ADD, first, last), 2),
        .sizes = qrt_ir_compute(site, COMPUTE_SUBTRACT, last, first),
        .shifts = qrt_ir_span(site, offsets, 2, 0, 2),
        .growth = qrt_ir_span(site, offsets, 2, 2, 2),
    };
    return clip_if(site, "clip_before_nms", qrt_build_decode_boxes(site->graph, site->name, boxes));
}

/* The classes other than the background. */
static struct value *list_labels(const struct detector *detector) {
    struct site *site = detector->site;
    int64_t background = qrt_ir_integer(site, "background_label_id", 0), count = 0;
    int64_t *labels = NEW(site->graph->region, int64_t, detector->classes);
    for (int64_t label = 0; label < detector->classes; label++)
        if (label != background)
            labels[count++] = label;
    return qrt_graph_constant(site->graph, site->name,
                              (struct array){QRT_I64, {.rank = 1, .dims = {count}}, labels});
}

static struct value *select_by(struct site *site, struct value *condition, struct value *x,
                               struct value *otherwise) {
    return qrt_build_compute(site->graph, site->name, COMPUTE_SELECT,
                             INPUTS(condition, x, otherwise));
}

/* [images][labels][limit][7], by score within each class. A row that is not kept scores -FLT_MAX.
 */
static struct value *detect_by_class(const struct detector *detector, struct value *boxes,
                                     int64_t candidates, int64_t limit) {
    struct site *site = detector->site;
    struct graph *graph = site->graph;
    const char *name = site->name;
    struct value *labels = list_labels(detector);
    dim_id images = detector->images, classes = labels->shape.dims[0];
    dim_id lists = qrt_dim_multiply(graph->dims, images, classes),
           best = dim_of(detector, candidates);
    struct shape by_anchor = {
        3, {images, dim_of(detector, detector->anchors), dim_of(detector, detector->classes)}};
    struct value *scores =
        qrt_build_gather(graph, name, as_shape(site, site->inputs[SCORES], by_anchor), labels, 2);
    scores = qrt_build_transpose(graph, name, scores, (struct permutation){{0, 2, 1}});
    struct value *picks = rank_by(site, scores, 2, best, false);
    scores = qrt_build_gather_elements(graph, name, scores, picks, 2);
    boxes = qrt_build_batch_gather(graph, name, boxes, picks, 1, 1);

    struct suppression suppression = {
        as_shape(site, boxes, (struct shape){3, {lists, best, dim_of(detector, CORNERS)}}),
        as_shape(site, scores, (struct shape){3, {lists, DIM_ONE, best}}),
        qrt_build_scalar(graph, name, qrt_ir_real(site, "nms_threshold", 0)),
        qrt_build_scalar(graph, name, qrt_ir_real(site, "confidence_threshold", 0)),
        dim_of(detector, limit)};
    struct shape column = {4, {images, classes, suppression.limit, DIM_ONE}};
    struct value *kept = as_shape(site, qrt_build_suppress(graph, name, suppression),
                                  (struct shape){3, {images, classes, suppression.limit}});
    scores = select_by(site, qrt_ir_with_number(site, COMPUTE_GREATER_EQUAL, kept, 0),
                       qrt_build_gather_elements(graph, name, scores, kept, 2),
                       qrt_build_scalar(graph, name, -FLT_MAX));
    labels =
        as_shape(site, as_floats(site, labels), (struct shape){3, {classes, DIM_ONE, DIM_ONE}});
    struct value *image = as_floats(site, qrt_build_positions(graph, name, &column, 0));
    return qrt_build_concat(
        graph, name, 3,
        INPUTS(qrt_build_expand(graph, name, image, column),
               qrt_build_expand(graph, name, labels, column), as_shape(site, scores, column),
               clip_if(site, "clip_after_nms",
                       qrt_build_batch_gather(graph, name, boxes, kept, 2, 2))));
}

/* Each image's best `count` of [images][rows][7], in the order that they had. */
static struct value *keep_best(struct site *site, struct value *rows, dim_id count) {
    struct graph *graph = site->graph;
    struct shape flat = {2, {rows->shape.dims[0], rows->shape.dims[1]}};
    struct value *scores = as_shape(site, qrt_ir_span(site, rows, 2, SCORE_COLUMN, 1), flat);
    struct value *best = rank_by(site, scores, 1, count, false);
    best =
        qrt_build_gather_elements(graph, site->name, best, rank_by(site, best, 1, count, true), 1);
    return qrt_build_batch_gather(graph, site->name, rows, best, 1, 1);
}

/* Moves the kept ones of [rows][7] to the front of `total` rows. An image of -1 ends them, and all
 * else is 0. */
static struct value *close_up(struct site *site, struct value *rows, dim_id total) {
    struct graph *graph = site->graph;
    const char *name = site->name;
    struct pads more = {.after = {qrt_dim_subtract(graph->dims, total, rows->shape.dims[0])},
                        .value = qrt_build_scalar(graph, name, -FLT_MAX)};
    rows = qrt_build_pad(graph, name, rows, &more);
    struct value *kept =
        qrt_build_cast(graph, name,
                       qrt_ir_with_number(site, COMPUTE_GREATER,
                                          qrt_ir_span(site, rows, 1, SCORE_COLUMN, 1), -FLT_MAX),
                       QRT_I64);
    struct value *order =
        as_shape(site, rank_by(site, kept, 0, total, false), (struct shape){1, {total}});
    struct value *count =
        qrt_build_reduce(graph, name, kept, (struct reduction){REDUCTION_SUM, {true}, true});
    if (!order || !count)
        return NULL;
    static float last_row[COLUMNS] = {-1};
    struct value *end = qrt_graph_constant(
        graph, name, (struct array){QRT_F32, {.rank = 1, .dims = {COLUMNS}}, last_row});
    struct value *place = qrt_build_positions(graph, name, &rows->shape, 0);
    return select_by(site, qrt_ir_compute(site, COMPUTE_LESS, place, count),
                     qrt_build_gather(graph, name, rows, order, 0),
                     select_by(site, qrt_ir_compute(site, COMPUTE_EQUAL, place, count), end,
                               qrt_build_scalar(graph, name, 0)));
}

static bool read_detector(struct site *site, struct detector *detector) {
    struct value **in = site->inputs;
    qrt_ir_require(site, "share_location", qrt_ir_flag(site, "share_location", true));
    qrt_ir_require(site, "normalized", qrt_ir_flag(site, "normalized", false));
    qrt_ir_require(site, "decrease_label_id", !qrt_ir_flag(site, "decrease_label_id", false));
    /* The shapes give the first; the others serve forms that are refused. */
    const char *unused[] = {"num_classes", "input_height", "input_width", "objectness_score"};
    for (size_t i = 0; i < COUNT_OF(unused); i++)
        qrt_ir_text(site, unused[i]);
    if (in[SCORES]->shape.rank == 2 && in[ANCHORS]->shape.rank == 3) {
        *detector = (struct detector){site, in[SCORES]->shape.dims[0],
                                      qrt_value_dim(site->graph, in[ANCHORS], 2) / CORNERS, 0};
        detector->classes =
            qrt_value_dim(site->graph, in[SCORES], 1) / max_i64(detector->anchors, 1);
        if (detector->anchors > 0 && detector->classes > 0)
            return !site->rejected;
    }
    return FAIL(site, "its scores and anchors need fixed sizes that fit, but are %s and %s",
                qrt_shape_name(site->graph, &in[SCORES]->shape),
                qrt_shape_name(site->graph, &in[ANCHORS]->shape));
}

static struct value *translate_detection(struct site *site) {
    struct dim_table *dims = site->graph->dims;
    struct detector detector;
    if (!read_detector(site, &detector))
        return NULL;
    int64_t top = qrt_ir_integer(site, "top_k", -1);
    int64_t room = qrt_ir_integer(site, "keep_top_k", -1);
    qrt_ir_require(site, "top_k", top <= INT32_MAX); /* Which OpenVINO cannot hold either. */
    if (site->rejected)
        return NULL;
    int64_t candidates = top > 0 ? min_i64(top, detector.anchors) : detector.anchors;
    if (room <= 0)
        room = (top > 0 ? top : detector.anchors) * detector.classes;
    struct value *rows =
        detect_by_class(&detector, decode_boxes(&detector), candidates, min_i64(candidates, room));
    if (!rows)
        return NULL;
    dim_id found = qrt_dim_product(dims, rows->shape.dims + 1, 2), columns = qrt_dim(dims, COLUMNS);
    dim_id kept = qrt_dim_min(dims, found, qrt_dim(dims, room));
    dim_id total = qrt_dim_multiply(dims, detector.images, qrt_dim(dims, room));
    rows = as_shape(site, rows, (struct shape){3, {detector.images, found, columns}});
    if (rows && kept != found)
        rows = keep_best(site, rows, kept);
    rows = as_shape(site, rows,
                    (struct shape){2, {qrt_dim_multiply(dims, detector.images, kept), columns}});
    return rows ? qrt_build_rank(site->graph, close_up(site, rows, total), 4) : NULL;
}

const struct translator qrt_ir_detect_ops[] = {
    {"NonMaxSuppression", translate_suppression, 2, 6, 0},
    {"DetectionOutput", translate_detection, 3, 3, 0},
    {0},
};

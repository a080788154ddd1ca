/* Non-maximum suppression, alone and in SSD's post-processing. Outputs have a fixed length, and
 * hold zeros after the last box. */
#include "calib/ops/boxes.h"
#include "importers/tflite/translate.h"

enum { COORDINATES = 4, MAX_DETECTIONS = 1 << 20 };

static struct value *with(struct tflite_site *site, struct value *x, enum compute_function function,
                          double number) {
    return qrt_build_with_number(site->graph, site->name, function, x, number);
}

static struct value *number(struct tflite_site *site, double real) {
    return qrt_build_number(site->graph, site->name, QRT_F32, real);
}

/* A size of -1 takes what is left. */
static struct value *shaped(struct tflite_site *site, struct value *x, qrt_shape shape) {
    return qrt_build_open_reshape(site->graph, site->name, x,
                                  qrt_constant_shape(site->graph, &shape), false);
}

static struct value *flat(struct tflite_site *site, struct value *x) {
    return shaped(site, x, (qrt_shape){1, {-1}});
}

static struct value *pick(struct tflite_site *site, struct value *x, struct value *indices) {
    return x ? qrt_build_gather(site->graph, site->name, x, indices, 0) : NULL;
}

static struct value *columns(struct tflite_site *site, struct value *matrix, int64_t first,
                             int64_t count) {
    return qrt_build_span(site->graph, site->name, matrix, 1, first, count);
}

/* What suppression has kept, as a vector, and how long each output is. */
struct survivors {
    struct value *boxes; /* -1 where there is none, which a gather reads as the last box. */
    struct value *valid;
    int64_t length;
};

static struct survivors survivors_of(struct tflite_site *site, struct value *boxes,
                                     int64_t length) {
    boxes = flat(site, boxes);
    return (struct survivors){boxes, with(site, boxes, COMPUTE_GREATER_EQUAL, 0), length};
}

/* `rows` has an entry for each place of the survivors. */
static struct value *finish(struct tflite_site *site, const struct survivors *survivors,
                            struct value *rows) {
    return qrt_build_kept_or_zeros(site->graph, site->name, rows, survivors->valid,
                                   qrt_dim(site->graph->dims, survivors->length));
}

static struct value *count_of(struct tflite_site *site, const struct survivors *survivors,
                              qrt_type type) {
    return qrt_build_kept_count(site->graph, part_name(site, "count"), survivors->valid, type);
}

static bool check_length(struct tflite_site *site, double length) {
    return (length >= 1 && length <= MAX_DETECTIONS) ||
           qrt_fail(site->graph->error, "it cannot keep %g boxes or classes", length);
}

/* Version 5 has one more input, for soft suppression, and gives the scores too. */
static struct value *translate_suppression(struct tflite_site *site) {
    struct value *const *inputs = site->inputs;
    bool gives_scores = site->input_count == 6;
    int64_t length;
    if (site->op->outputs.count != 2 + gives_scores)
        return TFLITE_REFUSE(site, "it should have %d outputs", 2 + gives_scores);
    if (gives_scores && (!inputs[5]->data || inputs[5]->type != QRT_F32 || inputs[5]->shape.rank ||
                         *(const float *)inputs[5]->data != 0))
        return TFLITE_REFUSE(site, "soft suppression is not supported; set soft_nms_sigma to 0");
    if (!qrt_tflite_input_integer(site, 2, "max_output_size", &length) ||
        !check_length(site, (double)length))
        return NULL;
    struct suppression suppression = {shaped(site, inputs[0], (qrt_shape){3, {1, -1, COORDINATES}}),
                                      shaped(site, inputs[1], (qrt_shape){3, {1, 1, -1}}),
                                      inputs[3], inputs[4], qrt_dim(site->graph->dims, length)};
    struct survivors kept =
        survivors_of(site, qrt_build_suppress(site->graph, site->name, suppression), length);
    if (gives_scores)
        site->outputs[1] = finish(site, &kept, pick(site, flat(site, inputs[1]), kept.boxes));
    site->outputs[1 + gives_scores] = count_of(site, &kept, QRT_I32);
    return finish(site, &kept, qrt_build_cast(site->graph, site->name, kept.boxes, QRT_I32));
}

/* Post-processing. */

static double option(const struct tflite_site *site, const char *key, double fallback) {
    return qrt_flex_number(site->op->custom_options, key, fallback);
}

static struct value *scale_pair(struct tflite_site *site, struct value *pairs, const char *first,
                                const char *second) {
    struct array scales = qrt_array_create(site->graph->region, QRT_F32, (qrt_shape){1, {2}});
    ((float *)scales.data)[0] = (float)option(site, first, 1);
    ((float *)scales.data)[1] = (float)option(site, second, 1);
    return qrt_build_binary(site->graph, site->name, BINARY_DIVIDE, pairs,
                            qrt_graph_constant(site->graph, site->name, scales));
}

/* Encodings and anchors are (y, x, height, width), and the result (top, left, bottom, right). */
static struct value *decode_boxes(struct tflite_site *site, struct value *encodings) {
    struct value *anchors = shaped(site, site->inputs[2], (qrt_shape){2, {-1, COORDINATES}});
    struct encoded_boxes boxes = {
        .centres = columns(site, anchors, 0, 2),
        .sizes = columns(site, anchors, 2, 2),
        .shifts = scale_pair(site, columns(site, encodings, 0, 2), "y_scale", "x_scale"),
        .growth = scale_pair(site, columns(site, encodings, 2, 2), "h_scale", "w_scale"),
    };
    return qrt_build_decode_boxes(site->graph, site->name, boxes);
}

struct detections {
    struct survivors kept;
    struct value *classes, *scores;
};

/* `scores` is [classes][boxes]. A score that equals the threshold counts. */
static struct value *suppress(struct tflite_site *site, struct value *boxes, struct value *scores,
                              int64_t limit) {
    float threshold = (float)option(site, "nms_score_threshold", 0);
    struct suppression suppression = {
        qrt_build_rank(site->graph, boxes, 3), qrt_build_rank(site->graph, scores, 3),
        number(site, option(site, "nms_iou_threshold", 0)),
        number(site, threshold == 0 ? -0x1p-126 : nextafterf(threshold, -INFINITY)),
        qrt_dim(site->graph->dims, limit)};
    return qrt_build_suppress(site->graph, site->name, suppression);
}

/* Each box competes once, with its best class. */
static struct detections detect_fast(struct tflite_site *site, struct value *boxes,
                                     struct value *scores, int64_t length) {
    struct graph *graph = site->graph;
    struct value *classes =
        qrt_build_top(graph, site->name, scores, 1, (struct top_attributes){.count = DIM_ONE});
    struct value *best =
        flat(site, qrt_build_gather_elements(graph, site->name, scores, classes, 1));
    struct survivors kept = survivors_of(site, suppress(site, boxes, best, length), length);
    return (struct detections){kept, pick(site, flat(site, classes), kept.boxes),
                               pick(site, best, kept.boxes)};
}

/* Each class is suppressed alone, and then the best of all are taken. */
static struct detections detect_by_class(struct tflite_site *site, struct value *boxes,
                                         struct value *scores, int64_t length) {
    struct graph *graph = site->graph;
    double limit = option(site, "detections_per_class", 100);
    scores = qrt_build_transpose(graph, site->name, scores, (struct permutation){{1, 0}});
    struct value *kept = check_length(site, limit)
                             ? suppress(site, boxes, scores, min_i64((int64_t)limit, length))
                             : NULL;
    if (!kept)
        return (struct detections){0};
    int64_t classes = qrt_value_dim(graph, kept, 1), each = qrt_value_dim(graph, kept, 2);
    kept = shaped(site, kept, (qrt_shape){2, {classes, each}});
    struct value *found =
        flat(site,
             qrt_build_compute(graph, site->name, COMPUTE_SELECT,
                               INPUTS(with(site, kept, COMPUTE_GREATER_EQUAL, 0),
                                      qrt_build_gather_elements(graph, site->name, scores, kept, 1),
                                      number(site, -INFINITY))));
    struct top_attributes top = {.count = qrt_dim(graph->dims, min_i64(length, classes * each))};
    struct value *places = qrt_build_top(graph, site->name, found, 0, top);
    return (struct detections){survivors_of(site, pick(site, flat(site, kept), places), length),
                               with(site, places, COMPUTE_DIVIDE, (double)each),
                               pick(site, found, places)};
}

static struct value *translate_post_process(struct tflite_site *site) {
    struct graph *graph = site->graph;
    struct value *matrices[2];
    double length = option(site, "max_detections", 0), classes = option(site, "num_classes", 0);
    bool by_class = option(site, "use_regular_nms", 0) != 0;
    if (site->op->outputs.count != 4 || option(site, "max_classes_per_detection", 1) != 1)
        return TFLITE_REFUSE(site,
                             "it should have 4 outputs, and a max_classes_per_detection of 1");
    if (!check_length(site, length) || !check_length(site, classes))
        return NULL;
    for (int i = 0; i < 2; i++) {
        struct array sizes = qrt_value_array(graph, site->inputs[i]);
        const int64_t *dims = sizes.shape.dims;
        if (sizes.shape.rank != 3 || dims[0] != 1 || dims[1] < 1 || dims[2] < 1)
            return TFLITE_REFUSE(site, "it takes one image's boxes and scores; fix the batch at 1 "
                                       "with --shape");
        matrices[i] = shaped(site, site->inputs[i], (qrt_shape){2, {dims[1], dims[2]}});
    }
    /* Any extra column comes first, and is the background's. */
    int64_t background = qrt_value_dim(graph, matrices[1], 1) - (int64_t)classes;
    struct value *scores = columns(site, matrices[1], background, (int64_t)classes);
    struct value *boxes = decode_boxes(site, matrices[0]);
    if (!scores || !boxes)
        return NULL;
    struct detections found =
        (by_class ? detect_by_class : detect_fast)(site, boxes, scores, (int64_t)length);
    struct value *lists[] = {pick(site, boxes, found.kept.boxes),
                             qrt_build_cast(graph, site->name, found.classes, QRT_F32),
                             found.scores};
    for (int i = 0; i < 3; i++)
        if (!(site->outputs[i] =
                  qrt_build_rank(graph, finish(site, &found.kept, lists[i]), i ? 2 : 3)))
            return NULL;
    site->outputs[3] = flat(site, count_of(site, &found.kept, QRT_F32));
    return site->outputs[0];
}

const struct tflite_translator qrt_tflite_detection_ops[] = {
    {"NON_MAX_SUPPRESSION_V4", translate_suppression, 5, 5, 0},
    {"NON_MAX_SUPPRESSION_V5", translate_suppression, 6, 6, 0},
    {"custom TFLite_Detection_PostProcess", translate_post_process, 3, 3, 0},
    {0},
};

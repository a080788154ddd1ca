#include "calib/tune/boxes.h"

#include "calib/tune/score.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_IOU 0.5
#define DEFAULT_MIN_SCORE 0.25
enum { COORDINATES = 4, MAX_DETECTIONS = 300 }; /* For each image. */

/* An output as a row for each box: [images][rows][columns], or with the last two swapped. */
struct table {
    int64_t rows, columns;
    bool swapped;
};

struct layout {
    int64_t images;
    struct table boxes, scores;
    int64_t first_score; /* Its column. */
};

static struct table table_of(const qrt_shape *shape, bool swapped) {
    const int64_t *last = &shape->dims[shape->rank - 1];
    return swapped ? (struct table){last[0], last[-1], true}
                   : (struct table){last[-1], last[0], false};
}

static int64_t product(const qrt_shape *shape, size_t axes) {
    int64_t count = 1;
    for (size_t axis = 0; axis < axes; axis++)
        count *= shape->dims[axis];
    return count;
}

/* `scores` is NULL if they follow each box, and a row then lies along the shorter axis. */
static bool find_layout(const qrt_shape *boxes, const qrt_shape *scores, struct layout *layout) {
    if (boxes->rank < 2)
        return false;
    int64_t height = boxes->dims[boxes->rank - 2], width = boxes->dims[boxes->rank - 1];
    layout->images = product(boxes, boxes->rank - 2);
    if (!scores) {
        layout->boxes = layout->scores = table_of(boxes, height > COORDINATES && height < width);
        layout->first_score = COORDINATES;
        return layout->boxes.columns > COORDINATES;
    }
    layout->boxes = table_of(boxes, width != COORDINATES);
    layout->first_score = 0;
    int64_t rows = layout->boxes.rows;
    layout->scores = scores->rank == boxes->rank
                         ? table_of(scores, scores->dims[scores->rank - 2] != rows)
                         : (struct table){rows, 1, false};
    return layout->boxes.columns == COORDINATES && layout->scores.rows == rows &&
           layout->scores.columns > 0 &&
           product(scores, scores->rank) == layout->images * rows * layout->scores.columns;
}

static bool has_one_for_each_box(const qrt_shape *shape, const struct layout *layout) {
    return product(shape, shape->rank) == layout->images * layout->boxes.rows;
}

static bool find_output(const struct metric_subject *subject, const char *name, size_t *index,
                        qrt_error *error) {
    for (*index = 0; *index < subject->output_count; ++*index)
        if (strcmp(subject->outputs[*index].name, name) == 0)
            return true;
    return qrt_fail(error,
                    "the model has no output '%s' (its first is '%s'); `qrt inspect` lists them",
                    name, subject->outputs[0].name);
}

static bool settle_classes(struct box_options *options, const struct metric_subject *subject,
                           const struct layout *layout, qrt_error *error) {
    if (!find_output(subject, options->classes_output, &options->classes_index, error))
        return false;
    const qrt_shape *classes = &subject->outputs[options->classes_index].max;
    return has_one_for_each_box(classes, layout) ||
           qrt_fail(error, "expected a class for each of %" PRId64 " boxes; found '%s' of %s",
                    layout->boxes.rows, options->classes_output,
                    qrt_shape_text((int)classes->rank, classes->dims).text);
}

bool qrt_boxes_settle(struct box_options *options, const struct metric_subject *subject,
                      qrt_error *error) {
    options->iou = options->iou > 0 ? options->iou : DEFAULT_IOU;
    options->min_score = options->min_score > 0 ? options->min_score : DEFAULT_MIN_SCORE;
    if (!options->output)
        return qrt_fail_as(error, QRT_BAD_OPTION,
                           "say which output holds the boxes, with --boxes NAME, and which the "
                           "scores, with --scores NAME");
    const char *scores_name = options->scores_output ? options->scores_output : options->output;
    if (!find_output(subject, options->output, &options->output_index, error) ||
        !find_output(subject, scores_name, &options->scores_index, error))
        return false;
    const qrt_shape *boxes = &subject->outputs[options->output_index].max;
    const qrt_shape *scores = &subject->outputs[options->scores_index].max;
    struct layout layout;
    if (!find_layout(boxes, scores == boxes ? NULL : scores, &layout))
        return qrt_fail(
            error,
            "expected N boxes of 4 numbers, and N scores or rows of scores; found boxes "
            "'%s' of %s and scores '%s' of %s",
            options->output, qrt_shape_text((int)boxes->rank, boxes->dims).text, scores_name,
            qrt_shape_text((int)scores->rank, scores->dims).text);
    return !options->classes_output || settle_classes(options, subject, &layout, error);
}

struct box {
    double low[2], high[2], score;
    double class_index; /* As many detectors give it. */
    int64_t row;
    bool matched;
};

struct detections {
    struct box *boxes; /* Best first. */
    size_t count;
};

static double cell(const struct array *array, const struct table *table, int64_t image, int64_t row,
                   int64_t column) {
    int64_t place = table->swapped ? column * table->rows + row : row * table->columns + column;
    return qrt_array_number(array, image * table->rows * table->columns + place);
}

static double overlap(const struct box *a, const struct box *b) {
    double shared = 1, a_area = 1, b_area = 1;
    bool same = true; /* So that even a box without area matches itself. */
    for (int axis = 0; axis < 2; axis++) {
        shared *= fmax(0, fmin(a->high[axis], b->high[axis]) - fmax(a->low[axis], b->low[axis]));
        a_area *= a->high[axis] - a->low[axis];
        b_area *= b->high[axis] - b->low[axis];
        same &= a->low[axis] == b->low[axis] && a->high[axis] == b->high[axis];
    }
    return same ? 1 : shared > 0 ? shared / (a_area + b_area - shared) : 0;
}

/* The unmatched box of the same class that overlaps `box` most, and by at least `least`. */
static struct box *closest(struct detections among, const struct box *box, double least) {
    struct box *best = NULL;
    for (size_t i = 0; i < among.count; i++) {
        struct box *other = &among.boxes[i];
        double iou =
            other->matched || other->class_index != box->class_index ? 0 : overlap(other, box);
        if (iou >= least) {
            best = other;
            least = iou;
        }
    }
    return best;
}

static int by_score(const void *left, const void *right) {
    const struct box *a = left, *b = right;
    return a->score > b->score || (a->score == b->score && a->row < b->row) ? -1 : a->row != b->row;
}

/* Non-maximum suppression, so that a raw head is judged by what its user would keep. */
static struct detections suppress(struct detections all, double iou) {
    struct detections kept = {all.boxes, 0};
    if (all.count > 1)
        qsort(all.boxes, all.count, sizeof *all.boxes, by_score);
    for (size_t i = 0; i < all.count && kept.count < MAX_DETECTIONS; i++)
        if (!closest(kept, &all.boxes[i], iou))
            kept.boxes[kept.count++] = all.boxes[i];
    return kept;
}

struct detector {
    const struct box_options *options;
    const struct array *boxes, *scores, *classes; /* The last may be NULL. */
    struct layout layout;
};

static struct detector detector_of(const struct box_options *options, const struct array *outputs) {
    struct detector detector = {options, &outputs[options->output_index],
                                .scores = &outputs[options->scores_index]};
    bool joined = detector.boxes == detector.scores;
    detector.classes = options->classes_output ? &outputs[options->classes_index] : NULL;
    if (!find_layout(&detector.boxes->shape, joined ? NULL : &detector.scores->shape,
                     &detector.layout) ||
        (detector.classes && !has_one_for_each_box(&detector.classes->shape, &detector.layout)))
        detector.layout.images = 0;
    return detector;
}

static struct box read_box(const struct detector *detector, int64_t image, int64_t row) {
    const struct layout *layout = &detector->layout;
    struct box box = {.score = -INFINITY, .row = row};
    for (int64_t column = layout->first_score; column < layout->scores.columns; column++) {
        double score = cell(detector->scores, &layout->scores, image, row, column);
        box.class_index = score > box.score ? (double)column : box.class_index;
        box.score = fmax(box.score, score);
    }
    if (detector->classes)
        box.class_index = qrt_array_number(detector->classes, image * layout->boxes.rows + row);
    bool centres = detector->options->centres;
    for (int axis = 0; axis < 2; axis++) {
        double first = cell(detector->boxes, &layout->boxes, image, row, axis);
        double second = cell(detector->boxes, &layout->boxes, image, row, 2 + axis);
        box.low[axis] = centres ? first - fabs(second) / 2 : fmin(first, second);
        box.high[axis] = centres ? first + fabs(second) / 2 : fmax(first, second);
        box.score = isfinite(first + second) ? box.score : -INFINITY;
    }
    return box;
}

static struct detections detect(struct region *region, const struct detector *detector,
                                int64_t image) {
    struct detections all = {0};
    for (int64_t row = 0; image < detector->layout.images && row < detector->layout.boxes.rows;
         row++) {
        struct box box = read_box(detector, image, row);
        if (box.score >= detector->options->min_score)
            APPEND(region, all.boxes, all.count, box);
    }
    return suppress(all, detector->options->iou);
}

struct ratio qrt_boxes_match(const struct box_options *options, const struct answers *answers) {
    struct detector plan = detector_of(options, answers->found);
    struct detector fp32 = detector_of(options, answers->expected);
    struct ratio ratio = {0};
    for (int64_t image = 0; image < max_i64(plan.layout.images, fp32.layout.images); image++) {
        struct detections found = detect(answers->region, &plan, image);
        struct detections expected = detect(answers->region, &fp32, image);
        ratio.whole += (double)(found.count + expected.count);
        for (size_t i = 0; i < found.count; i++) {
            struct box *match = closest(expected, &found.boxes[i], options->iou);
            if (match) {
                match->matched = true;
                ratio.part += 2;
            }
        }
    }
    return ratio;
}

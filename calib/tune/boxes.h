/* Agreement of detected boxes: the F1 score of a plan's detections, with fp32's as the truth. */
#ifndef QRT_CALIB_TUNE_BOXES_H
#define QRT_CALIB_TUNE_BOXES_H

#include "calib/tune/metric.h"

/* Fills in the defaults, finds the outputs and checks their shapes. */
bool qrt_boxes_settle(struct box_options *options, const struct metric_subject *subject,
                      qrt_error *error);

/* Twice the matches, over the detections of both sides. */
struct ratio qrt_boxes_match(const struct box_options *options, const struct answers *answers);

#endif

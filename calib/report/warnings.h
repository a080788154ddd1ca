/* The warnings that end a compile. Each names its culprit and the remedy. */
#ifndef QRT_CALIB_REPORT_WARNINGS_H
#define QRT_CALIB_REPORT_WARNINGS_H

#include "calib/report/trace.h"

/* Of outputs that are not finite, are constant, or are far from fp32's; and of those that are only
 * imprecise, unless a goal has said what is precise enough. */
void qrt_warn_of_outputs(const struct workshop *workshop, const struct trace *trace, bool has_goal);

/* Of ranges that cut off much of a tensor. */
void qrt_warn_of_clipping(const struct workshop *workshop, const struct findings *findings);

/* Of inputs on another scale than the model seems to be made for. */
bool qrt_warn_of_data_range(const struct workshop *workshop, qrt_error *error);

/* A softmax or a sigmoid. */
bool qrt_takes_logits(const struct node *node);

#endif

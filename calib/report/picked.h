/* The fidelity of outputs that top-k or suppression picks. See calib/ops/picks.h. */
#ifndef QRT_CALIB_REPORT_PICKED_H
#define QRT_CALIB_REPORT_PICKED_H

#include "calib/report/trace.h"

/* Gives each such output the difference of the worst candidates, and leaves it no agreement. */
void qrt_judge_picked_outputs(struct trace *trace);

#endif

/* Adding a tensor's numbers to its statistics. */
#ifndef QRT_CALIB_OBSERVE_TALLY_H
#define QRT_CALIB_OBSERVE_TALLY_H

#include "calib/observe/statistics.h"

struct tensor_statistics *qrt_tensor_statistics_create(struct region *region, int64_t channels);

/* The result does not depend on the CPU, or on the number of threads. */
void qrt_tally(const struct tensor_statistics *tensor, const float *data, int64_t count,
               struct region *scratch);

#endif

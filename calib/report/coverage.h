/* The branches and loop bodies that calibration never entered. */
#ifndef QRT_CALIB_REPORT_COVERAGE_H
#define QRT_CALIB_REPORT_COVERAGE_H

#include "calib/tune/build.h"

/* Returns their names, and then NULL, and warns of each that could have had int8 nodes. One inside
 * another is not listed. */
const char **qrt_untaken_branches(const struct workshop *workshop, const struct findings *findings);

#endif

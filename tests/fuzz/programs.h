/* What the programs read by themselves. Their types clash with the library's own, so each has a
 * file that sees nothing else. */
#ifndef QRT_TESTS_FUZZ_PROGRAMS_H
#define QRT_TESTS_FUZZ_PROGRAMS_H

#include "qrt/qrt.h"

#define PROGRAMS_PLAN "programs/model.qplan" /* run.py compiles it. */

/* As qrt-run does, if the plan's input had this type. */
bool read_edge_input(const char *path, qrt_type type, qrt_error *error);

/* As the example server does, but with no socket. `body` is JSON, and after a newline the data of
 * its binary tensors. */
bool serve_request(const uint8_t *body, size_t size, qrt_error *error);

#endif

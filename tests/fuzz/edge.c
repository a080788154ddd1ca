#include "cli/qrt-run/qrt-run.h"
#include "tests/fuzz/programs.h"

#include <stdlib.h>

bool read_edge_input(const char *path, qrt_type type, qrt_error *error) {
    qrt_plan *plan = qrt_plan_open(PROGRAMS_PLAN, error);
    if (!plan)
        abort();
    qrt_port port = *qrt_plan_input(plan, 0);
    port.type = type;
    struct tensor tensor = {.port = &port};
    bool done = read_input(plan, 0, path, &tensor, error);
    free(tensor.data);
    qrt_plan_close(plan);
    return done;
}

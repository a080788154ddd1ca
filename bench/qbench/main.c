#include "bench/qbench/commands.h"
#include "bench/qbench/options.h"
#include "bench/qbench/view.h"
#include "cli/common/command.h"
#include "cli/common/print.h"

#include <stdlib.h>
#include <string.h>

static bool run_plan(const char *path, const qrt_options *options, char **result,
                     qrt_error *error) {
    return qrt_job_run(qrt_bench_plan, path, options, result, error);
}

static void print(const char *json) {
    json_t *result = json_loads(json, 0, NULL);
    json_t *view = qrt_view_of(result);
    char *text = json_dumps(view, 0);
    qrt_cli_print(text ? text : json);
    free(text);
    json_decref(view);
    json_decref(result);
}

int main(int count, char **arguments) {
    static const struct cli_command command = {NULL,
                                               "qbench",
                                               "PLAN",
                                               "[--baseline MODEL] [--data PATH] [OPTION]...",
                                               "Time a plan, and compare it with its fp32 model.",
                                               run_plan};
    if (count > 1 && strcmp(arguments[1], "--version") == 0) {
        printf("qbench %s\n", qrt_version());
        return EXIT_SUCCESS;
    }
    qrt_error error;
    qrt_options *options = qrt_options_create_extended(FOR_EVAL, qrt_plan_options, &error);
    if (options)
        return qrt_cli_run_extended(&command, (struct cli_extension){options, print, NULL},
                                    arguments + 1);
    qrt_cli_message("error", error.message);
    return EXIT_FAILURE;
}

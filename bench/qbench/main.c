#include "bench/qbench/commands.h"
#include "bench/qbench/options.h"
#include "bench/qbench/view.h"
#include "cli/common/command.h"
#include "cli/common/print.h"

#include <stdlib.h>
#include <string.h>

#define RUN(name)                                                                                  \
    static bool run_##name(const char *path, const qrt_options *options, char **result,            \
                           qrt_error *error) {                                                     \
        return qrt_job_run(qrt_bench_##name, path, options, result, error);                        \
    }
RUN(plan)
RUN(kernels)
RUN(check)
RUN(tune)
RUN(compare)

/* The last has no name, and takes whatever the others do not. */
static const struct bench_command {
    struct cli_command command;
    unsigned shared; /* The commands of `qrt` whose options it has too. */
    const struct extra_options *options;
    const char *second;
} commands[] = {
    {{"kernels", "qbench kernels", "[FILTER]", "[--plan PLAN] [OPTION]...",
      "Time single layers on each path, beside oneDNN and libxsmm.", run_kernels},
     .options = &qrt_kernels_options},
    {{"check", "qbench check", "[FILTER]", "-o RESULT.json [OPTION]...",
      "Check every kernel on this CPU, time the layers beside oneDNN, and write one file.",
      run_check},
     .options = &qrt_check_options},
    {{"tune", "qbench tune", "PLAN", "[OPTION]...",
      "Time the candidate kernels of each step, and save the fastest as PLAN.tuning.", run_tune},
     .options = &qrt_tune_options},
    {{"compare", "qbench compare", "OLD.json", "NEW.json [OPTION]...",
      "Exit with status 1 if the second result is slower than the first, beyond the noise.",
      run_compare},
     .options = &qrt_compare_options,
     .second = "new"},
    {{NULL, "qbench", "PLAN|MODEL", "[--baseline MODEL] [--data PATH] [OPTION]...",
      "Time a plan, and compare it with its fp32 model. Options with several values are a sweep.",
      run_plan},
     FOR_EVAL | FOR_INSPECT,
     .options = &qrt_plan_options},
};

static void print(const char *json) {
    json_t *result = json_loads(json, 0, NULL);
    json_t *view = qrt_view_of(result);
    char *text = json_dumps(view, 0);
    qrt_cli_print(text ? text : json);
    free(text);
    json_decref(view);
    json_decref(result);
}

/* The nameless command's help lists the others. */
static void list_commands(char *text, size_t size, const char *summary) {
    size_t length = (size_t)snprintf(text, size, "%s\n", summary);
    for (const struct bench_command *other = commands; other->command.name && length < size;
         other++)
        length += (size_t)snprintf(text + length, size - length, "\n  %-9s%s", other->command.name,
                                   other->command.summary);
}

int main(int count, char **arguments) {
    const char *name = count > 1 ? arguments[1] : "";
    if (strcmp(name, "--version") == 0) {
        printf("qbench %s\n", qrt_version());
        return EXIT_SUCCESS;
    }
    const struct bench_command *chosen = commands;
    while (chosen->command.name && strcmp(name, chosen->command.name) != 0)
        chosen++;
    struct cli_command command = chosen->command;
    char summary[1024];
    if (!command.name) {
        list_commands(summary, sizeof summary, command.summary);
        command.summary = summary;
    }
    qrt_error error;
    qrt_options *options = qrt_options_create_extended(chosen->shared, *chosen->options, &error);
    if (!options) {
        qrt_cli_message("error", error.message);
        return EXIT_FAILURE;
    }
    int status =
        qrt_cli_run_extended(&command, (struct cli_extension){options, print, chosen->second},
                             arguments + (command.name ? 2 : 1));
    /* A regression or a failed check keeps its result as a missed goal does, but that exit status
     * belongs to accuracy goals alone. */
    return status == QRT_GOAL_MISSED ? EXIT_FAILURE : status;
}

#include "cli/common/command.h"
#include "cli/common/print.h"

#include <stdlib.h>
#include <string.h>

static const struct cli_command commands[] = {
    {"compile", "qrt compile", "MODEL", "-o PLAN [--data PATH] [OPTION]...",
     "Calibrate a model on data, and write it as an int8 plan.", qrt_compile},
    {"run", "qrt run", "PLAN", "--input FILE [--output OUT.npz] [OPTION]...",
     "Run a plan, and print its top classes or write its outputs.", qrt_run_files},
    {"eval", "qrt eval", "PLAN", "--data PATH [--labels FILE] [--baseline MODEL] [OPTION]...",
     "Score a plan against labels, and against its fp32 model.", qrt_evaluate},
    {"inspect", "qrt inspect", "MODEL|PLAN", "[OPTION]...",
     "List the inputs, outputs and steps of a model or a plan.", qrt_inspect},
};

enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

static void print_usage(FILE *stream) {
    (void)fputs("Usage: qrt COMMAND FILE [OPTION]...\n\n", stream);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        (void)fprintf(stream, "  %-9s%s\n", commands[i].name, commands[i].summary);
    (void)fputs("\nSee 'qrt COMMAND --help' for the options, and 'qrt --version'.\n", stream);
}

int main(int count, char **arguments) {
    const char *name = count > 1 ? arguments[1] : "";
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (strcmp(name, commands[i].name) == 0)
            return qrt_cli_run(&commands[i], arguments + 2);
    if (strcmp(name, "--version") == 0) {
        printf("qrt %s\n", qrt_version());
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (*name)
        qrt_cli_message("error: unknown command", name);
    print_usage(stderr);
    return EXIT_USAGE;
}

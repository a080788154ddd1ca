/* A command line: options from the library's table, one file, and a JSON result to print. */
#ifndef QRT_CLI_COMMON_COMMAND_H
#define QRT_CLI_COMMON_COMMAND_H

#include "qrt/compile.h"

enum { EXIT_USAGE = QRT_BAD_OPTION };

struct cli_command {
    const char *name;    /* As qrt_options_create takes it. */
    const char *program; /* As it is typed: "qrt compile". */
    const char *operand; /* Its one file: "MODEL". */
    const char *usage;   /* What follows that. */
    const char *summary;
    bool (*run)(const char *path, const qrt_options *options, char **result, qrt_error *error);
};

/* `arguments` are those after the command's name, and end with NULL. Returns the exit status. */
int qrt_cli_run(const struct cli_command *command, char **arguments);

#endif

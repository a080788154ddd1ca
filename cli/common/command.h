/* A command line: options from the library's table, one file, and a JSON result to print. */
#ifndef QRT_CLI_COMMON_COMMAND_H
#define QRT_CLI_COMMON_COMMAND_H

#include "qrt/compile.h"

enum { EXIT_USAGE = QRT_BAD_OPTION };

struct cli_command {
    const char *name;    /* As qrt_options_create takes it. */
    const char *program; /* As it is typed: "qrt compile". */
    const char *operand; /* Its file: "MODEL", or "[MODEL]" if it may be left out. */
    const char *usage;   /* What follows that. */
    const char *summary;
    bool (*run)(const char *path, const qrt_options *options, char **result, qrt_error *error);
};

/* What a command that the library does not know brings with it. */
struct cli_extension {
    qrt_options *options;            /* Consumed. */
    void (*print)(const char *json); /* Shows the result to people. */
    const char *second;              /* The option that takes a second file; may be NULL. */
};

/* `arguments` are those after the command's name, and end with NULL. Returns the exit status. */
int qrt_cli_run(const struct cli_command *command, char **arguments);
int qrt_cli_run_extended(const struct cli_command *command, struct cli_extension extension,
                         char **arguments);

#endif

#include "cli/common/command.h"

#include "cli/common/print.h"
#include "cli/common/progress.h"

#include <stdlib.h>
#include <string.h>

enum { HELP_COLUMN = 30, HELP_WIDTH = 100 };

static const qrt_option own_options[] = {
    {"General", "json", NULL, "Print the result as one JSON object."},
    {"General", "help", NULL, "Print this."},
};

struct invocation {
    qrt_options *options;
    void (*print)(const char *json);
    const char *second; /* The option that is still waiting for a second file. */
    const char *path;
    qrt_error error;
};

static void print_option(const qrt_option *option, const char **group) {
    if (strcmp(option->group, *group) != 0)
        printf("\n%s:\n", option->group);
    *group = option->group;
    int column = printf("  --%s %s", option->name, option->value ? option->value : "");
    for (const char *word = option->help; *word; word += strspn(word, " ")) {
        int length = (int)strcspn(word, " ");
        if (word == option->help ? column >= HELP_COLUMN : column + length >= HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column +=
            printf("%*s%.*s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", length, word);
        word += length;
    }
    putchar('\n');
}

static void print_help(const struct cli_command *command, const qrt_options *options) {
    printf("Usage: %s %s %s\n\n%s\n", command->program, command->operand, command->usage,
           command->summary);
    const char *group = "";
    for (size_t i = 0; qrt_options_describe(options, i); i++)
        print_option(qrt_options_describe(options, i), &group);
    for (size_t i = 0; i < sizeof own_options / sizeof *own_options; i++)
        print_option(&own_options[i], &group);
}

static bool has_flag(char **arguments, const char *flag) {
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (strcmp(*arguments, flag) == 0)
            return true;
    return false;
}

static bool is_switch(const qrt_options *options, const char *name) {
    const qrt_option *option = NULL;
    for (size_t i = 0; (option = qrt_options_describe(options, i)); i++)
        if (strcmp(option->name, name) == 0)
            return !option->value;
    return false;
}

/* Takes --name, --name=value or --name value. Returns how many arguments that is, or 0. */
static int take_option(struct invocation *invocation, char **arguments) {
    char *name = arguments[0] + strspn(arguments[0], "-");
    char *sign = strchr(name, '=');
    if (sign)
        *sign = '\0';
    for (char *bar = name; (bar = strchr(bar, '_'));)
        *bar = '-';
    bool bare = !sign && is_switch(invocation->options, name);
    bool follows = !sign && !bare && arguments[1] && strncmp(arguments[1], "--", 2) != 0;
    const char *value = sign ? sign + 1 : bare ? "true" : follows ? arguments[1] : "";
    const char *option = strcmp(name, "o") == 0 ? "output" : name;
    return qrt_options_set(invocation->options, option, value, &invocation->error) ? 1 + follows
                                                                                   : 0;
}

static bool parse(const struct cli_command *command, char **arguments,
                  struct invocation *invocation) {
    qrt_error *error = &invocation->error;
    for (bool options_end = false; *arguments;) {
        int taken = 1;
        if (!options_end && strcmp(*arguments, "--") == 0) {
            options_end = true;
        } else if (!options_end && **arguments == '-') {
            taken = strcmp(*arguments, "--json") == 0 ? 1 : take_option(invocation, arguments);
        } else if (!invocation->path) {
            invocation->path = *arguments;
        } else if (invocation->second) {
            taken = qrt_options_set(invocation->options, invocation->second, *arguments, error);
            invocation->second = NULL;
        } else {
            error->status = QRT_BAD_OPTION;
            (void)snprintf(error->message, sizeof error->message,
                           "expected one %s, found '%s' and '%s'; put a pattern in quotes",
                           command->operand, invocation->path, *arguments);
            return false;
        }
        if (taken == 0)
            return false;
        arguments += taken;
    }
    if (!invocation->path && *command->operand == '[')
        invocation->path = "";
    if (!invocation->path) {
        error->status = QRT_BAD_OPTION;
        (void)snprintf(error->message, sizeof error->message, "%s is missing", command->operand);
    }
    return invocation->path != NULL;
}

static int report_failure(const struct cli_command *command, const qrt_error *error) {
    qrt_cli_message("error", error->message);
    if (error->status == QRT_BAD_OPTION)
        (void)fprintf(stderr, "Usage: %s %s %s\nSee '%s --help'.\n", command->program,
                      command->operand, command->usage, command->program);
    return error->status == QRT_CANCELLED ? EXIT_FAILURE : (int)error->status;
}

static int execute(const struct cli_command *command, char **arguments,
                   struct invocation *invocation) {
    bool json = has_flag(arguments, "--json");
    char *result = NULL;
    struct progress progress;
    qrt_progress_start(&progress, invocation->options);
    bool done = parse(command, arguments, invocation) &&
                command->run(invocation->path, invocation->options, &result, &invocation->error);
    qrt_progress_finish(&progress);
    if (result && json)
        puts(result);
    else if (result)
        invocation->print(result);
    else if (json)
        qrt_cli_print_failure(invocation->error.message);
    free(result);
    return done ? EXIT_SUCCESS : report_failure(command, &invocation->error);
}

int qrt_cli_run(const struct cli_command *command, char **arguments) {
    qrt_error error;
    struct cli_extension plain = {qrt_options_create(command->name, &error), qrt_cli_print, NULL};
    return plain.options ? qrt_cli_run_extended(command, plain, arguments)
                         : report_failure(command, &error);
}

int qrt_cli_run_extended(const struct cli_command *command, struct cli_extension extension,
                         char **arguments) {
    struct invocation invocation = {extension.options, extension.print, .second = extension.second};
    int status = EXIT_SUCCESS;
    if (has_flag(arguments, "--help") || has_flag(arguments, "-h"))
        print_help(command, invocation.options);
    else
        status = execute(command, arguments, &invocation);
    qrt_options_destroy(invocation.options);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        qrt_cli_message("error", "cannot write to standard output");
        status = EXIT_FAILURE;
    }
    if (invocation.error.status == QRT_CANCELLED)
        qrt_progress_raise();
    return status;
}

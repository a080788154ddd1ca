/* Printing for people. Control characters and broken UTF-8 in names are shown as \xNN. */
#ifndef QRT_CLI_COMMON_PRINT_H
#define QRT_CLI_COMMON_PRINT_H

#include <stdio.h>

/* Lays out a command's JSON result: a line for each value, and a table for each list of objects.
 * A number's unit comes from its key, so a new key needs no code here. */
void qrt_cli_print(const char *json);

/* Prints {"error": message}. */
void qrt_cli_print_failure(const char *message);

/* Prints "KIND: MESSAGE" on standard error. */
void qrt_cli_message(const char *kind, const char *message);

#endif

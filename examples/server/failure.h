/* The server's own errors travel in a qrt_error too. Each of these is false. */
#ifndef SERVER_FAILURE_H
#define SERVER_FAILURE_H

#include <qrt/qrt.h>

#include <stdio.h>

#define fail_as(error, kind, ...)                                                                  \
    ((error)->status = (kind),                                                                     \
     (void)snprintf((error)->message, sizeof(error)->message, __VA_ARGS__), false)

/* The client's fault, and the server's. */
#define refuse(error, ...) fail_as(error, QRT_BAD_OPTION, __VA_ARGS__)
#define out_of_memory(error) fail_as(error, QRT_FAILED, "out of memory")

#endif

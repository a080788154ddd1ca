/* The Open Inference Protocol's routes, on a thread for each connection. */
#ifndef SERVER_HTTP_H
#define SERVER_HTTP_H

#include "metrics.h"
#include "model.h"

struct server {
    const char *address;
    size_t port; /* 0 asks for a free one, which http_start then puts here. */
    size_t max_bytes, max_connections;
    struct model model;
    struct metrics metrics;
    atomic_bool stopping;
    struct MHD_Daemon *daemon;
};

bool http_start(struct server *server, qrt_error *error);

/* Takes no more connections, lets the open requests end, and cancels those that take too long. */
void http_stop(struct server *server);

#endif

#include "http.h"

#include "failure.h"
#include "infer.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define JSON_SIZE_HEADER "Inference-Header-Content-Length"

enum { IDLE_SECONDS = 60, DRAIN_MILLISECONDS = 20000, CONNECTION_BUFFER = 256 << 10 };

struct exchange {
    struct server *server;
    struct MHD_Connection *connection;
    struct bytes body;
    size_t capacity;
    bool too_large;
};

static const char *header(const struct exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

/* Takes the body. Without one memory has run out, and the connection is closed. */
static enum MHD_Result send_message(const struct exchange *exchange, unsigned status,
                                    const char *type, struct message message) {
    struct bytes body = message.body;
    struct MHD_Response *response =
        body.data ? MHD_create_response_from_buffer(body.size, body.data, MHD_RESPMEM_MUST_FREE)
                  : NULL;
    if (!response) {
        free(body.data);
        return MHD_NO;
    }
    if (message.json_size < body.size) {
        char size[24];
        (void)snprintf(size, sizeof size, "%zu", message.json_size);
        MHD_add_response_header(response, JSON_SIZE_HEADER, size);
        type = "application/octet-stream";
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    if (exchange->server->stopping)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    enum MHD_Result result = MHD_queue_response(exchange->connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static struct message text_message(char *text) {
    size_t size = text ? strlen(text) : 0;
    return (struct message){{text, size}, size};
}

static enum MHD_Result send_json(const struct exchange *exchange, unsigned status, json_t *json) {
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    return send_message(exchange, status, "application/json", text_message(text));
}

static enum MHD_Result send_error(const struct exchange *exchange, unsigned status,
                                  const char *message) {
    json_t *text = json_string(message);
    text = text ? text
                : json_string("the request is invalid, and its fault cannot be quoted in UTF-8");
    return send_json(exchange, status, json_pack("{so}", "error", text));
}

static enum MHD_Result send_too_large(const struct exchange *exchange) {
    char message[96];
    (void)snprintf(message, sizeof message, "the body is over the server's --max-bytes of %zu",
                   exchange->server->max_bytes);
    exchange->server->metrics.failed_inferences++;
    return send_error(exchange, MHD_HTTP_CONTENT_TOO_LARGE, message);
}

static enum MHD_Result serve_server(struct exchange *exchange) {
    return send_json(exchange, MHD_HTTP_OK,
                     json_pack("{ss ss s[s]}", "name", "qrt-server", "version", qrt_version(),
                               "extensions", "binary_tensor_data"));
}

static enum MHD_Result serve_live(struct exchange *exchange) {
    return send_json(exchange, MHD_HTTP_OK, json_pack("{sb}", "live", true));
}

static enum MHD_Result serve_ready(struct exchange *exchange) {
    bool ready = !exchange->server->stopping;
    return send_json(exchange, ready ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE,
                     json_pack("{ss sb}", "name", exchange->server->model.name, "ready", ready));
}

static enum MHD_Result serve_metrics(struct exchange *exchange) {
    const struct server *server = exchange->server;
    return send_message(exchange, MHD_HTTP_OK, "text/plain; version=0.0.4",
                        text_message(metrics_text(&server->metrics, server->model.name)));
}

static json_t *describe_ports(const qrt_plan *plan,
                              const qrt_port *(*port_at)(const qrt_plan *, size_t)) {
    json_t *list = json_array();
    const qrt_port *port = NULL;
    for (size_t i = 0; (port = port_at(plan, i)); i++) {
        struct tensor tensor = {port->name, port->type, port->min, NULL};
        for (size_t axis = 0; axis < port->min.rank; axis++)
            if (port->min.dims[axis] != port->max.dims[axis])
                tensor.shape.dims[axis] = -1;
        json_array_append_new(list, tensor_describe(&tensor));
    }
    return list;
}

static enum MHD_Result serve_metadata(struct exchange *exchange) {
    struct model *model = &exchange->server->model;
    struct edition *edition = model_hold(model);
    json_t *metadata =
        json_pack("{ss s[s] ss so so}", "name", model->name, "versions", "1", "platform",
                  "qrt_plan", "inputs", describe_ports(edition->plan, qrt_plan_input), "outputs",
                  describe_ports(edition->plan, qrt_plan_output));
    edition_drop(edition);
    return send_json(exchange, MHD_HTTP_OK, metadata);
}

static bool read_message(const struct exchange *exchange, struct message *message,
                         qrt_error *error) {
    const char *encoding = header(exchange, MHD_HTTP_HEADER_CONTENT_ENCODING);
    if (encoding && strcmp(encoding, "identity") != 0)
        return refuse(error, "the body has Content-Encoding '%s'; send it uncompressed", encoding);
    if (exchange->body.size == 0)
        return refuse(error, "the request has no body");
    const char *size = header(exchange, JSON_SIZE_HEADER);
    char *end = NULL;
    *message =
        (struct message){exchange->body, size ? strtoull(size, &end, 10) : exchange->body.size};
    return !size || (!*end && message->json_size <= exchange->body.size) ||
           refuse(error, JSON_SIZE_HEADER " should be at most the body's %zu bytes, but is '%s'",
                  exchange->body.size, size);
}

static unsigned long long nanoseconds(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static enum MHD_Result serve_inference(struct exchange *exchange) {
    struct metrics *metrics = &exchange->server->metrics;
    unsigned long long start = nanoseconds();
    struct message request;
    struct message response = {0};
    qrt_error error;
    if (read_message(exchange, &request, &error) &&
        infer(&exchange->server->model, request, &response, &error)) {
        metrics->inferences++;
        metrics->inference_nanoseconds += nanoseconds() - start;
        return send_message(exchange, MHD_HTTP_OK, "application/json", response);
    }
    free(response.body.data);
    metrics->failed_inferences++;
    unsigned status = error.status == QRT_BAD_OPTION  ? MHD_HTTP_BAD_REQUEST
                      : error.status == QRT_CANCELLED ? MHD_HTTP_SERVICE_UNAVAILABLE
                                                      : MHD_HTTP_INTERNAL_SERVER_ERROR;
    return send_error(exchange, status, error.message);
}

static const struct route {
    bool of_model; /* Its path follows /v2/models/NAME, or /v2/models/NAME/versions/1. */
    const char *path, *method;
    enum MHD_Result (*serve)(struct exchange *exchange);
} routes[] = {
    {false, "/v2", "GET", serve_server},
    {false, "/v2/health/live", "GET", serve_live},
    {false, "/v2/health/ready", "GET", serve_ready},
    {false, "/metrics", "GET", serve_metrics},
    {true, "", "GET", serve_metadata},
    {true, "/ready", "GET", serve_ready},
    {true, "/infer", "POST", serve_inference},
};

static bool skip(const char **path, const char *prefix) {
    bool found = strncmp(*path, prefix, strlen(prefix)) == 0;
    *path += found ? strlen(prefix) : 0;
    return found;
}

static enum MHD_Result dispatch(struct exchange *exchange, const char *path, const char *method) {
    const char *rest = path;
    bool of_model = skip(&rest, "/v2/models/") && skip(&rest, exchange->server->model.name);
    (void)skip(&rest, "/versions/1");
    for (const struct route *route = routes; route < routes + sizeof routes / sizeof *routes;
         route++) {
        if (route->of_model != of_model || strcmp(route->path, of_model ? rest : path) != 0)
            continue;
        return strcmp(route->method, method) == 0
                   ? route->serve(exchange)
                   : send_error(exchange, MHD_HTTP_METHOD_NOT_ALLOWED,
                                "the path takes another method");
    }
    char message[256];
    (void)snprintf(message, sizeof message,
                   "there is nothing at this path; the model is at /v2/models/%s",
                   exchange->server->model.name);
    return send_error(exchange, MHD_HTTP_NOT_FOUND, message);
}

static bool reserve(struct exchange *exchange, size_t capacity) {
    char *larger = realloc(exchange->body.data, capacity + 1);
    if (larger) {
        exchange->body.data = larger;
        exchange->capacity = capacity;
    }
    return larger != NULL;
}

static enum MHD_Result open_exchange(struct server *server, struct MHD_Connection *connection,
                                     void **state) {
    struct exchange *exchange = *state = malloc(sizeof *exchange);
    if (!exchange)
        return MHD_NO;
    *exchange = (struct exchange){.server = server, .connection = connection};
    server->metrics.open_requests++;
    const char *length = header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    size_t size = length ? strtoull(length, NULL, 10) : 0;
    if (size > server->max_bytes)
        return send_too_large(exchange);
    return reserve(exchange, size) ? MHD_YES : MHD_NO;
}

/* A chunked body shows its size only as it comes, and cannot be answered before it ends. */
static bool receive(struct exchange *exchange, const char *data, size_t size) {
    size_t total = exchange->body.size + size;
    exchange->too_large = exchange->too_large || total > exchange->server->max_bytes;
    if (exchange->too_large)
        return true;
    if (total > exchange->capacity && !reserve(exchange, 2 * total))
        return false;
    memcpy(exchange->body.data + exchange->body.size, data, size);
    exchange->body.size = total;
    return true;
}

/* Called once for the headers, once for each part of the body, and once at its end. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state) {
    (void)version;
    struct exchange *exchange = *state;
    if (!exchange)
        return open_exchange(server, connection, state);
    if (*size == 0)
        return exchange->too_large ? send_too_large(exchange) : dispatch(exchange, path, method);
    bool received = receive(exchange, data, *size);
    *size = 0;
    return received ? MHD_YES : MHD_NO;
}

static void on_end(void *server, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode reason) {
    (void)connection;
    (void)reason;
    struct exchange *exchange = *state;
    if (!exchange)
        return;
    free(exchange->body.data);
    free(exchange);
    ((struct server *)server)->metrics.open_requests--;
}

bool http_start(struct server *server, qrt_error *error) {
    char port[24];
    (void)snprintf(port, sizeof port, "%zu", server->port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *address = NULL;
    if (getaddrinfo(server->address, port, &hints, &address) != 0)
        return refuse(error, "--address should be an IPv4 or IPv6 address, but is '%s'",
                      server->address);
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (address->ai_family == AF_INET6 ? MHD_USE_IPv6 : 0);
    json_object_seed(0); /* Before there are threads. */
    /* clang-format off */
    server->daemon = MHD_start_daemon(flags, (uint16_t)server->port, NULL, NULL, on_request, server,
        MHD_OPTION_SOCK_ADDR, address->ai_addr,
        MHD_OPTION_NOTIFY_COMPLETED, on_end, server,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)server->max_connections,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BUFFER,
        MHD_OPTION_END);
    /* clang-format on */
    int cause = errno;
    freeaddrinfo(address);
    if (!server->daemon)
        return fail_as(error, QRT_FAILED, "cannot listen on %s, port %s: %s", server->address, port,
                       strerror(cause));
    server->port = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
    return true;
}

void http_stop(struct server *server) {
    server->stopping = true;
    MHD_socket listener = MHD_quiesce_daemon(server->daemon);
    if (listener != MHD_INVALID_SOCKET)
        (void)shutdown(listener,
                       SHUT_RDWR); /* It may be closed only once the daemon has stopped. */
    for (int waited = 0; server->metrics.open_requests > 0 && waited < DRAIN_MILLISECONDS; waited++)
        (void)nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    server->model.abandoned = true;
    MHD_stop_daemon(server->daemon);
    if (listener != MHD_INVALID_SOCKET)
        (void)close(listener);
}

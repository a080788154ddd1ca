/* qrt-server: one plan behind the Open Inference Protocol. See README.md. */
#include "failure.h"
#include "http.h"

#include <ctype.h>
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAME = 128 };

static const char help[] =
    "Usage: qrt-server PLAN [OPTION]...\n"
    "\n"
    "Serves a plan over the Open Inference Protocol. SIGHUP reloads it, and SIGTERM stops.\n"
    "\n"
    "  --name NAME          The model's name in URLs. Default: model.\n"
    "  --address ADDRESS    Default: 127.0.0.1.\n"
    "  --port N             0 takes a free one. Default: 8000.\n"
    "  --threads N          For each inference. Default: 1.\n"
    "  --contexts N         Inferences at once. Default: enough to fill the cores.\n"
    "  --max-bytes N        Of a request's body. Default: 16777216.\n"
    "  --max-connections N  Default: 256.\n"
    "  --help\n";

static bool parse_number(const char *name, size_t min, size_t max, size_t *value,
                         qrt_error *error) {
    char *end = NULL;
    *value = strtoull(optarg, &end, 10);
    return (isdigit((unsigned char)*optarg) && !*end && *value >= min && *value <= max) ||
           refuse(error, "--%s should be in %zu..%zu, but is '%s'", name, min, max, optarg);
}

/* The name stands unescaped in URLs and in metrics. */
static bool check_name(const char *name, qrt_error *error) {
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("._-", name[length])))
        length++;
    return (length > 0 && length <= MAX_NAME && !name[length]) ||
           refuse(error, "--name should be 1 to %d letters, digits, '.', '_' or '-'", MAX_NAME);
}

static bool parse_option(struct server *server, int letter, const char *name, qrt_error *error) {
    switch (letter) {
    case 'n':
        server->model.name = optarg;
        return check_name(optarg, error);
    case 'a':
        server->address = optarg;
        return true;
    case 'p':
        return parse_number(name, 0, UINT16_MAX, &server->port, error);
    case 't':
        return parse_number(name, 1, UINT16_MAX, &server->model.threads, error);
    case 'c':
        return parse_number(name, 1, UINT16_MAX, &server->model.contexts, error);
    case 'b':
        return parse_number(name, 1, INT32_MAX, &server->max_bytes, error);
    case 'm':
        return parse_number(name, 1, UINT16_MAX, &server->max_connections, error);
    case 'h':
        exit(fputs(help, stdout) < 0);
    default: /* getopt_long has named the fault. */
        return refuse(error, "see qrt-server --help");
    }
}

static bool parse_options(struct server *server, int count, char **words, qrt_error *error) {
    static const struct option known[] = {
        {"name", required_argument, NULL, 'n'},
        {"address", required_argument, NULL, 'a'},
        {"port", required_argument, NULL, 'p'},
        {"threads", required_argument, NULL, 't'},
        {"contexts", required_argument, NULL, 'c'},
        {"max-bytes", required_argument, NULL, 'b'},
        {"max-connections", required_argument, NULL, 'm'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int letter = 0, index = 0; (letter = getopt_long(count, words, "", known, &index)) != -1;)
        if (!parse_option(server, letter, known[index].name, error))
            return false;
    server->model.path = words[optind];
    return optind + 1 == count || refuse(error, "expected one plan; see qrt-server --help");
}

static void reload(struct server *server) {
    qrt_error error;
    if (model_load(&server->model, &error)) {
        server->metrics.reloads++;
    } else {
        (void)fprintf(stderr, "qrt-server: keeping the last plan: %s\n", error.message);
        server->metrics.failed_reloads++;
    }
}

static bool serve(struct server *server, qrt_error *error) {
    /* Every thread inherits the mask, so these reach sigwait alone. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    if (!model_load(&server->model, error) || !http_start(server, error))
        return false;
    bool brackets = strchr(server->address, ':');
    printf("http://%s%s%s:%zu/v2/models/%s\n", brackets ? "[" : "", server->address,
           brackets ? "]" : "", server->port, server->model.name);
    (void)fflush(stdout);
    for (int received = 0; sigwait(&signals, &received) == 0 && received == SIGHUP;)
        reload(server);
    http_stop(server);
    return true;
}

/* glibc would give each image's buffers back to the system, and fault them in for the next. */
static void keep_freed_memory(void) {
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
#endif
}

int main(int count, char **words) {
    struct server server = {
        .address = "127.0.0.1",
        .port = 8000,
        .max_bytes = 16 << 20,
        .max_connections = 256,
        .model = {.name = "model", .threads = 1, .lock = PTHREAD_MUTEX_INITIALIZER},
    };
    keep_freed_memory();
    qrt_error error;
    bool served = parse_options(&server, count, words, &error) && serve(&server, &error);
    model_unload(&server.model);
    if (served)
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "qrt-server: %s\n", error.message);
    return (int)error.status;
}

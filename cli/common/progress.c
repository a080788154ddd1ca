#include "cli/common/progress.h"

#include "cli/common/print.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char full_bar[] = "########################";
static const double seconds_between_bars = 0.1;
static const double seconds_between_lines = 5;

static volatile sig_atomic_t stop_signal;
static volatile sig_atomic_t writing;

void qrt_progress_raise(void) {
    (void)signal(stop_signal, SIG_DFL);
    (void)raise(stop_signal);
}

/* A second signal ends the process at once, unless that would leave a draft behind. */
static void on_signal(int number) {
    bool again = stop_signal != 0;
    stop_signal = number;
    if (again && !writing)
        qrt_progress_raise();
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void qrt_progress_finish(struct progress *progress) {
    if (progress->bar_shown)
        (void)fputs("\r\033[K", stderr);
    progress->bar_shown = false;
}

static void show(struct progress *progress, int64_t done, int64_t total, double elapsed) {
    int left = (int)(elapsed * (double)(total - done) / (double)(done - progress->first_done) + 1);
    char count[80];
    (void)snprintf(count, sizeof count, "%" PRId64 "/%" PRId64 ", %d:%02d left", done, total,
                   left / 60, left % 60);
    int width = (int)strlen(full_bar);
    if (progress->terminal)
        (void)fprintf(stderr, "\r%s [%-*.*s] %s\033[K", progress->stage, width,
                      (int)(width * done / total), full_bar, count);
    else
        (void)fprintf(stderr, "%s: %s\n", progress->stage, count);
    progress->bar_shown = progress->terminal;
}

static bool on_progress(void *user, const char *stage, int64_t done, int64_t total) {
    struct progress *progress = user;
    double now = seconds_now();
    writing = strcmp(stage, "writing") == 0;
    if (strncmp(stage, progress->stage, sizeof progress->stage - 1) != 0 ||
        done <= progress->first_done) {
        qrt_progress_finish(progress);
        (void)snprintf(progress->stage, sizeof progress->stage, "%s", stage);
        progress->first_done = done;
        progress->started = progress->shown_at = now;
    }
    double pause = progress->terminal ? seconds_between_bars : seconds_between_lines;
    if (now - progress->shown_at >= pause && done < total) {
        progress->shown_at = now;
        show(progress, done, total, now - progress->started);
    }
    return stop_signal == 0;
}

static void on_warning(void *user, const char *message) {
    qrt_progress_finish(user);
    qrt_cli_message("warning", message);
}

void qrt_progress_start(struct progress *progress, qrt_options *options) {
    const char *terminal = getenv("TERM");
    *progress = (struct progress){.terminal = isatty(STDERR_FILENO) &&
                                              !(terminal && strcmp(terminal, "dumb") == 0)};
    qrt_options_on_progress(options, on_progress, progress);
    qrt_options_on_warning(options, on_warning, progress);
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN)
            continue;
        action = (struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART};
        sigaction(signals[i], &action, NULL);
    }
    (void)signal(SIGXFSZ, SIG_IGN); /* A write beyond the limit then fails like any other. */
}

/* `qbench check`: the kernel harness on each path, and then `qbench kernels`. The harness is a
 * process of its own, so that a kernel that crashes is reported like any other failure. */
#include "bench/qbench/commands.h"
#include "bench/qbench/files.h"
#include "bench/qbench/host.h"
#include "bench/qbench/options.h"
#include "bench/qbench/result.h"
#include "kernels/kernels.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_SKIPPED = 77, LOG_BYTES = 1 << 16 };

/* Where an installation puts it, or else where a build does. */
static const char *find_harness(const struct job *job) {
    if (bench_options_of(job)->harness)
        return bench_options_of(job)->harness;
    char *found = realpath("/proc/self/exe", NULL);
    qrt_region_defer(job->region, free, found);
    const char *self = found ? found : "";
    const char *installed = qrt_path_beside(job->region, self, "../libexec/qrt/kernel_harness");
    return access(installed, X_OK) == 0 ? installed
                                        : qrt_path_beside(job->region, self, "kernel_harness");
}

/* Returns 0 or an errno. What the program prints, on either stream, goes to `sink`. */
static int spawn(pid_t *child, const char *program, const char *argument, int sink) {
    posix_spawn_file_actions_t actions;
    int fault = posix_spawn_file_actions_init(&actions);
    if (fault)
        return fault;
    fault = posix_spawn_file_actions_adddup2(&actions, sink, STDOUT_FILENO);
    fault = fault ? fault : posix_spawn_file_actions_adddup2(&actions, sink, STDERR_FILENO);
    char *arguments[] = {(char *)program, (char *)argument, NULL};
    fault = fault ? fault : posix_spawn(child, program, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return fault;
}

/* `log` holds LOG_BYTES zeros. */
static bool run_harness(const char *harness, const char *path, char *log, int *status,
                        qrt_error *error) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return qrt_fail(error, "cannot make a pipe: %s", strerror(errno));
    pid_t child = 0;
    int fault = spawn(&child, harness, path, ends[1]);
    close(ends[1]);
    for (ssize_t length = 0, more = 1; !fault && more > 0; length += more)
        more = read(ends[0], log + length, (size_t)(LOG_BYTES - 1 - length));
    close(ends[0]);
    if (!fault && waitpid(child, status, 0) != child)
        fault = errno;
    return !fault || qrt_fail(error,
                              "cannot run '%s': %s; build the target kernel_harness, or name it "
                              "with --harness",
                              harness, strerror(fault));
}

/* Returns the verdict, or NULL. */
static const char *check_path(const struct job *job, const char *harness, const char *path,
                              json_t *row, qrt_error *error) {
    char *log = NEW(job->region, char, LOG_BYTES);
    int status = 0;
    if (!run_harness(harness, path, log, &status, error))
        return NULL;
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
    const char *verdict = code == 0 ? "passed" : code == EXIT_SKIPPED ? "skipped" : "failed";
    put_text(row, "path", path);
    put_text(row, "verdict", verdict);
    put_text(row, "log", log);
    struct lines lines = qrt_text_lines(job->region, log);
    put_text(row, "summary", lines.count ? lines.items[lines.count - 1].text : "");
    return verdict;
}

bool qrt_bench_check(struct job *job, qrt_error *error) {
    const char *output = bench_options_of(job)->output, *harness = find_harness(job);
    if (!output)
        return qrt_fail_as(error, QRT_BAD_OPTION, "say where to write the result, with -o FILE");
    json_t *rows = put_list(job->result, "checks");
    struct texts failed = {0};
    for (size_t i = 0; i < qrt_kernel_path_count; i++) {
        if (!qrt_progress(job->reporter, "checking", (int64_t)i, (int64_t)qrt_kernel_path_count,
                          error))
            return false;
        const char *path = qrt_kernel_paths[i].name;
        const char *verdict = check_path(job, harness, path, add_row(rows), error);
        if (!verdict)
            return false;
        if (strcmp(verdict, "failed") == 0)
            APPEND(job->region, failed.items, failed.count, path);
    }
    if (failed.count == 0)
        return qrt_bench_kernels(job, error);
    return qrt_host_describe(job, error) && qrt_write_results(job, error) &&
           qrt_fail_as(
               error, QRT_GOAL_MISSED,
               "the kernels of %s failed their checks, so nothing was timed; '%s' has the logs",
               qrt_text_list(job->region, failed), output);
}

/* kernel_harness [--percent N] [--seed N] [CHECK|PATH]...
 *
 * Runs the named checks on the named paths; all of either if none is named. --percent scales the
 * number of cases. Exits with 77 if this CPU could run none of the paths. */
#include "tests/kernels/harness.h"

#include "runtime/cpu.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_SKIPPED = 77, MAX_ROWS = 64 };

static const struct check {
    const char *name, *family;
    int cases;
    bool (*run)(struct trial *trial);
} checks[] = {
#define X(name, family, cases) {#name, #family, cases, check_##name},
    CHECKS(X)
#undef X
        {0},
};

struct request {
    bool checks[MAX_ROWS], paths[MAX_ROWS];
    bool some_checks, some_paths;
    long percent, seed;
};

struct tally {
    int passed, failed, skipped;
};

static char running[128]; /* The case in progress, for the report of a crash. */

static void report_crash(int signal_number) {
    static const char verdict[] = ": CRASHED, at a guard page or an illegal instruction\n";
    bool told = write(STDERR_FILENO, running, strlen(running)) > 0 &&
                write(STDERR_FILENO, verdict, sizeof verdict - 1) > 0;
    _exit(told ? 128 + signal_number : EXIT_FAILURE);
}

static bool has_family(const struct kernels *kernels, const char *name) {
#define X(family)                                                                                  \
    if (strcmp(name, #family) == 0)                                                                \
        return kernels->family != NULL;
    KERNEL_FAMILIES(X)
#undef X
    return false;
}

static bool run_check(const struct check *check, const struct kernel_path *path,
                      const struct request *request) {
    long cases = divide_up(check->cases * request->percent, 100);
    for (int index = 0; index < cases; index++) {
        struct trial trial = {.random = {((uint64_t)request->seed << 32) + (uint64_t)index},
                              .index = index};
        trial.machine.kernels = qrt_kernels_select(path->features);
        trial.machine.threads = random_between(&trial.random, 1, 4);
        trial.machine.l1_bytes = 1024 << random_between(&trial.random, 2, 6);
        trial.machine.l2_bytes = trial.machine.l1_bytes << random_between(&trial.random, 2, 5);
        trial.machine.l3_bytes = trial.machine.l2_bytes << random_between(&trial.random, 2, 6);
        trial.machine.l3_rate = 8;
        trial.machine.memory_rate = 5;
        (void)snprintf(running, sizeof running, "%s %s case %d", path->name, check->name, index);
        bool passed = check->run(&trial);
        trial_release(&trial);
        if (!passed) {
            printf("%s: FAILED: %s\n", running, trial.error.message);
            return false;
        }
    }
    printf("%s %s: %ld cases passed\n", path->name, check->name, cases);
    return true;
}

static void run_path(const struct kernel_path *path, const struct request *request,
                     struct tally *tally) {
    if (path->features & ~qrt_cpu_features()) {
        printf("%s: SKIPPED, this CPU lacks it\n", path->name);
        tally->skipped++;
        return;
    }
    for (size_t i = 0; checks[i].name; i++)
        if ((!request->some_checks || request->checks[i]) &&
            has_family(&path->kernels, checks[i].family))
            ++*(run_check(&checks[i], path, request) ? &tally->passed : &tally->failed);
}

/* A registered kernel with no check is a failure too. */
static void expect_check(const char *family, struct tally *tally) {
    for (const struct check *check = checks; check->name; check++)
        if (strcmp(check->family, family) == 0)
            return;
    if (has_family(&qrt_kernel_paths[0].kernels, family)) {
        printf("%s: FAILED: no check covers this family\n", family);
        tally->failed++;
    }
}

static bool select_name(struct request *request, const char *name) {
    for (size_t i = 0; checks[i].name; i++)
        if (strcmp(name, checks[i].name) == 0)
            return request->some_checks = request->checks[i] = true;
    for (size_t i = 0; i < qrt_kernel_path_count; i++)
        if (strcmp(name, qrt_kernel_paths[i].name) == 0)
            return request->some_paths = request->paths[i] = true;
    return false;
}

int main(int argc, char **argv) {
    struct request request = {.percent = 100};
    for (int i = 1; i < argc; i++) {
        if (i + 1 < argc && strcmp(argv[i], "--percent") == 0) {
            request.percent = max_i64(1, strtol(argv[++i], NULL, 10));
        } else if (i + 1 < argc && strcmp(argv[i], "--seed") == 0) {
            request.seed = strtol(argv[++i], NULL, 10);
        } else if (!select_name(&request, argv[i])) {
            (void)fprintf(stderr, "kernel_harness: '%s' is no check or path\n", argv[i]);
            return EXIT_USAGE;
        }
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    (void)signal(SIGSEGV, report_crash);
    (void)signal(SIGILL, report_crash);

    struct tally tally = {0};
    if (!request.some_checks) {
#define X(family) expect_check(#family, &tally);
        KERNEL_FAMILIES(X)
#undef X
    }
    for (size_t i = 0; i < qrt_kernel_path_count; i++)
        if (!request.some_paths || request.paths[i])
            run_path(&qrt_kernel_paths[i], &request, &tally);
    printf("%d passed, %d failed, %d skipped\n", tally.passed, tally.failed, tally.skipped);
    if (tally.failed)
        return EXIT_FAILURE;
    return tally.passed ? EXIT_SUCCESS : EXIT_SKIPPED;
}

/* soak PLAN INFERENCES serial|host|own
 *
 * Eight threads, each with a context, share one plan of one f32 input and one output. A context
 * runs on its caller alone, on a pool that all share, or on qrt's own threads. Every output must
 * have the right bytes, libqrt may not allocate, the process may not grow, and a forked child must
 * work. */
#include "tests/soak/host_pool.h"
#include "tests/support/random.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CALLERS = 8, SAMPLES = 5, GROWTH_KIB = 512, EXIT_USAGE = 2 };

static struct {
    size_t output_bytes;
    float *inputs[SAMPLES];
    void *outputs[SAMPLES];
    long runs; /* For each caller. */
    pthread_barrier_t warm;
    atomic_long allocations;
} shared;

struct caller {
    pthread_t thread;
    long number;
    qrt_context *context;
    void *output;
};

static void require(bool condition, const char *message) {
    if (condition)
        return;
    (void)fprintf(stderr, "soak: %s\n", message);
    _exit(EXIT_FAILURE);
}

static void *allocate(void *user, size_t size) {
    (void)user;
    shared.allocations++;
    return aligned_alloc(64, size);
}

static void release(void *user, void *memory) {
    (void)user;
    free(memory);
}

static long resident_kib(void) {
    char pages[128]; /* Those mapped, then those resident. */
    FILE *file = fopen("/proc/self/statm", "r");
    require(file && fgets(pages, sizeof pages, file), "cannot read the memory in use");
    (void)fclose(file);
    return strtol(pages + strcspn(pages, " "), NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024);
}

static void run(qrt_context *context, long sample, void *output) {
    qrt_error error;
    require(qrt_run(context, (const void *[]){shared.inputs[sample]}, &output, &error),
            error.message);
}

static void check_run(const struct caller *caller, long turn) {
    long sample = (caller->number + turn) % SAMPLES;
    run(caller->context, sample, caller->output);
    require(memcmp(caller->output, shared.outputs[sample], shared.output_bytes) == 0,
            "an output has other bytes");
}

static void *call(void *argument) {
    for (long turn = 0; turn < shared.runs; turn++) {
        if (turn == shared.runs / 4)
            pthread_barrier_wait(&shared.warm);
        check_run(argument, turn);
    }
    return NULL;
}

static void make_samples(const qrt_plan *plan) {
    qrt_error error;
    const qrt_port *input = qrt_plan_input(plan, 0);
    require(qrt_plan_input_count(plan) == 1 && qrt_plan_output_count(plan) == 1 &&
                input->type == QRT_F32,
            "the plan should have one f32 input and one output");
    qrt_context *context = qrt_context_create(plan, 1, &error);
    require(context, error.message);
    qrt_shape shape = qrt_context_output_shape(context, 0);
    shared.output_bytes = qrt_tensor_bytes(qrt_plan_output(plan, 0)->type, &shape);
    size_t input_bytes = qrt_tensor_bytes(QRT_F32, &input->min);
    struct random random = {1};
    for (long sample = 0; sample < SAMPLES; sample++) {
        shared.inputs[sample] = malloc(input_bytes);
        shared.outputs[sample] = malloc(shared.output_bytes);
        require(shared.inputs[sample] && shared.outputs[sample], "out of memory");
        for (size_t i = 0; i < input_bytes / sizeof(float); i++)
            shared.inputs[sample][i] = random_float(&random, -1, 1);
        run(context, sample, shared.outputs[sample]);
    }
    require(memcmp(shared.outputs[0], shared.outputs[1], shared.output_bytes) != 0,
            "the plan ignores its input");
    qrt_context_destroy(context);
}

static void check_child(const struct caller *caller) {
    pid_t child = fork();
    if (child == 0) {
        alarm(60); /* Turns a hang into a failure. */
        check_run(caller, 0);
        qrt_context_destroy(caller->context);
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    require(waitpid(child, &status, 0) == child && status == 0, "a forked child failed");
}

static void soak(struct caller *callers) {
    long allocations = shared.allocations;
    pthread_barrier_init(&shared.warm, NULL, CALLERS + 1);
    for (size_t i = 0; i < CALLERS; i++)
        require(pthread_create(&callers[i].thread, NULL, call, &callers[i]) == 0,
                "no more threads");
    pthread_barrier_wait(&shared.warm);
    long warm = resident_kib();
    for (size_t i = 0; i < CALLERS; i++)
        pthread_join(callers[i].thread, NULL);
    long end = resident_kib();
    printf("%ld inferences with the right bytes; %ld KiB when warm, %ld KiB at the end\n",
           shared.runs * CALLERS, warm, end);
    require(shared.allocations == allocations, "libqrt allocated while running");
#if !defined(INSTRUMENTED)
    require(end - warm <= GROWTH_KIB, "the process grew");
#endif
}

int main(int count, char **words) {
    const char *dispatcher = count == 4 ? words[3] : "";
    bool serial = strcmp(dispatcher, "serial") == 0;
    bool hosted = strcmp(dispatcher, "host") == 0;
    shared.runs = count == 4 ? (strtol(words[2], NULL, 10) + CALLERS - 1) / CALLERS : 0;
    if (shared.runs < 1 || !(serial || hosted || strcmp(dispatcher, "own") == 0)) {
        (void)fputs("usage: soak PLAN INFERENCES serial|host|own\n", stderr);
        return EXIT_USAGE;
    }
    qrt_use_allocator(allocate, release, NULL);
    qrt_error error;
    qrt_plan *plan = qrt_plan_open(words[1], &error);
    require(plan && qrt_plan_prepare(plan, SIZE_MAX, &error), error.message);
    make_samples(plan);

    struct caller callers[CALLERS];
    for (long i = 0; i < CALLERS; i++) {
        callers[i] = (struct caller){.number = i,
                                     .context = qrt_context_create(plan, serial ? 1 : 2, &error),
                                     .output = malloc(shared.output_bytes)};
        require(callers[i].context, error.message);
        require(callers[i].output, "out of memory");
        if (hosted)
            qrt_context_use_pool(callers[i].context, host_pool_for, NULL);
    }
    require(host_pool_start(), "no more threads");
    soak(callers);
    host_pool_stop();
    check_child(&callers[0]);
    for (size_t i = 0; i < CALLERS; i++) {
        qrt_context_destroy(callers[i].context);
        free(callers[i].output);
    }
    qrt_plan_close(plan);
    return EXIT_SUCCESS;
}

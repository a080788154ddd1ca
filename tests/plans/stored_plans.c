/* stored_plans PATH
 *
 * Runs the stored plans on one path of the kernel table: on 1, 2 and 3 threads, with and without
 * derived weights. Each run must give the stored bytes. The files are part of the program, so that
 * it runs under an emulator. Exits with 77 if this CPU lacks the path. */
#include "runtime/context.h"
#include "runtime/cpu.h"
#include "tests/plans/sample.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, EXIT_SKIPPED = 77, MAX_THREADS = 3 };

#define EMBED(symbol, file)                                                                        \
    __asm__(".pushsection .rodata\n.balign 64\n" #symbol ":\n.incbin \"" PLAN_FOLDER "/" file      \
            "\"\n" #symbol "_end:\n.popsection");                                                  \
    __attribute__((visibility("hidden"))) extern const char symbol[], symbol##_end[]; /* NOLINT */

/* A row for each plan that the format's versions have left. They are never written again. */
/* clang-format off */
#define STORED_PLANS(X) \
    X(v1, resnet) X(v1, mobilenet) X(v1, densenet) X(v1, inception) X(v1, efficientnet) \
    X(v1, decoder) X(v1, efficientnet_fp32) X(v1, decoder_fp32) \
    X(v1, transformer) X(v1, transformer_fp32) X(v1, recurrent) X(v1, recurrent_fp32) \
    X(v1, general) X(v1, half_branch) X(v1, distance_fp32) X(v1, computed_swish)
/* clang-format on */

#define X(version, name)                                                                           \
    EMBED(version##name, #version "/" #name ".qplan")                                              \
    EMBED(version##name##_output, #version "/" #name ".output")
STORED_PLANS(X)
#undef X

static const struct stored {
    const char *name;
    const char *plan, *plan_end, *output, *output_end;
} stored_plans[] = {
#define X(version, name)                                                                           \
    {#version "/" #name, version##name, version##name##_end, version##name##_output,               \
     version##name##_output_end},
    STORED_PLANS(X)
#undef X
};

static bool check_run(const struct stored *stored, qrt_context *context, qrt_error *error) {
    static float input[SAMPLE_ELEMENTS];
    static float output[SAMPLE_ELEMENTS];
    fill_sample(input);
    memset(output, 0, sizeof output);
    size_t bytes = (size_t)(stored->output_end - stored->output);
    qrt_shape shape = qrt_context_output_shape(context, 0);
    if (qrt_tensor_bytes(QRT_F32, &shape) != bytes || bytes > sizeof output)
        return qrt_fail(error, "the output has another size");
    return qrt_run(context, (const void *[]){input}, (void *[]){output}, error) &&
           (memcmp((const char *)output, stored->output, bytes) == 0 ||
            qrt_fail(error, "the output has other bytes"));
}

static bool check_plan(const struct stored *stored, unsigned features, bool prepared,
                       qrt_error *error) {
    qrt_plan *plan =
        qrt_plan_from_memory(stored->plan, (size_t)(stored->plan_end - stored->plan), error);
    bool same = plan && (!prepared || qrt_plan_prepare_for(plan, features, SIZE_MAX, error));
    for (size_t threads = 1; same && threads <= MAX_THREADS; threads++) {
        qrt_context *context = qrt_context_create_for(plan, threads, features, error);
        same = (context && check_run(stored, context, error)) ||
               qrt_with_context(error, "%s, on %zu threads", prepared ? "prepared" : "as stored",
                                threads);
        qrt_context_destroy(context);
    }
    qrt_plan_close(plan);
    return same;
}

static int check_path(const struct kernel_path *path) {
    if (path->features & ~qrt_cpu_features()) {
        printf("%s: SKIPPED, this CPU lacks it\n", path->name);
        return EXIT_SKIPPED;
    }
    int status = EXIT_SUCCESS;
    for (const struct stored *stored = stored_plans; stored < stored_plans + COUNT_OF(stored_plans);
         stored++) {
        qrt_error error;
        bool same = check_plan(stored, path->features, false, &error) &&
                    check_plan(stored, path->features, true, &error);
        printf("%s %s: %s\n", path->name, stored->name, same ? "the same bytes" : error.message);
        status = same ? status : EXIT_FAILURE;
    }
    return status;
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 2 && i < qrt_kernel_path_count; i++)
        if (strcmp(argv[1], qrt_kernel_paths[i].name) == 0)
            return check_path(&qrt_kernel_paths[i]);
    (void)fputs("usage: stored_plans PATH\n", stderr);
    return EXIT_USAGE;
}

/* A program with its plan built in, that gives qrt one static array for memory. It reads raw input
 * tensors from standard input, and writes the raw output of each to standard output. */
#include "model.h"

#include <qrt/qrt.h>

#include <stdio.h>
#include <stdlib.h>

enum { ALIGNMENT = 64, MEMORY_BYTES = 16 << 20 };

static _Alignas(ALIGNMENT) unsigned char memory[MEMORY_BYTES];
static size_t used;

/* Nothing is ever given back, which suits a program that opens one plan. */
static void *take(void *user, size_t size) {
    (void)user;
    if (size > MEMORY_BYTES - used)
        return NULL;
    void *taken = memory + used;
    used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return taken;
}

static int report(const char *message) {
    (void)fprintf(stderr, "%s\n", message);
    return EXIT_FAILURE;
}

static int serve(const qrt_plan *plan, qrt_context *context) {
    if (qrt_plan_input_count(plan) != 1 || qrt_plan_output_count(plan) != 1)
        return report("the plan should have one input and one output");
    const qrt_port *port = qrt_plan_input(plan, 0);
    size_t input_bytes = qrt_tensor_bytes(port->type, &port->min);
    size_t output_bytes = qrt_context_output_bytes(context, 0);
    void *input = take(NULL, input_bytes);
    void *output = take(NULL, output_bytes);
    if (!input || !output)
        return report("MEMORY_BYTES is too small for the input and the output");

    size_t found = 0;
    while ((found = fread(input, 1, input_bytes, stdin)) > 0 && found == input_bytes) {
        qrt_error error;
        if (!qrt_run(context, (const void *[]){input}, (void *[]){output}, &error))
            return report(error.message);
        if (fwrite(output, 1, output_bytes, stdout) != output_bytes || fflush(stdout) != 0)
            return report("cannot write the output");
    }
    return found == 0 && feof(stdin) ? EXIT_SUCCESS : report("the last input is cut short");
}

int main(void) {
    qrt_use_allocator(take, NULL, NULL); /* So the arena, too, lies in `memory`. */
    qrt_error error;
    qrt_plan *plan = qrt_plan_from_memory(model, model_size, &error);
    qrt_context *context = plan ? qrt_context_create(plan, 1, &error) : NULL;
    int status = context ? serve(plan, context) : report(error.message);
    qrt_context_destroy(context);
    qrt_plan_close(plan);
    return status;
}

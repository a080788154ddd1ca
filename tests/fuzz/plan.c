/* Plans with a right checksum and any contents. The tuned kernels are not instrumented, so the
 * plan, each port and temporary, the scratch and the derived weights all end at a guard page. */
#include "runtime/context.h"
#include "runtime/cpu.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { GUARD = 1 << 20, ROOM = 16 << 20, ROOM_COUNT = 1024 };
enum { QUICK_BYTES = 1 << 20, QUICK_WORK = 1 << 23, MOST_PASSES = 64 };

static struct {
    char *start;
    size_t used, opened;
} rooms;

/* NULL if it is too large. Memory is given back only when the next plan starts. */
static void *guarded(size_t size) {
    if (!rooms.start)
        rooms.start = mmap(NULL, (size_t)ROOM_COUNT * (GUARD + ROOM) + GUARD, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (size > ROOM || rooms.used == ROOM_COUNT)
        return NULL;
    char *end = rooms.start + ++rooms.used * (GUARD + ROOM);
    if (rooms.used > rooms.opened) {
        require(mprotect(end - ROOM, ROOM, PROT_READ | PROT_WRITE) == 0);
        rooms.opened++;
    }
    return end - size;
}

static void *allocate(void *user, size_t size) {
    (void)user;
    return guarded(size);
}

static void separate_temporaries(qrt_context *context) {
    const qrt_plan *plan = context->binding.plan;
    for (size_t i = 0; i < plan->buffer_count && rooms.used < ROOM_COUNT / 2; i++) {
        int64_t size = round_up(context->binding.buffer_bytes[i] + READ_SLACK, CACHE_LINE);
        if (plan->buffers[i].kind == BUFFER_TEMPORARY)
            context->offsets[i] = (char *)guarded((size_t)size) - (char *)context->memory.data;
    }
}

/* A plan may ask for as much work as a large model does. That is no fault, so it is not run. */
static int64_t estimate_work(const struct step *step) {
    int64_t elements = 1;
    for (int i = 0; i < STEP_MAX_INPUTS; i++)
        elements += step->inputs[i] ? qrt_tensor_elements(step->inputs[i]) : 0;
    return elements + step->macs / 4 + (step->outputs[0] ? qrt_tensor_elements(*step->outputs) : 0);
}

/* How many steps to allow a run, with its loops; 0 if even one pass would be slow. */
static int64_t steps_to_allow(const struct binding *binding) {
    const qrt_plan *plan = binding->plan;
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (binding->buffer_bytes[i] > QUICK_BYTES)
            return 0;
    int64_t work = QUICK_WORK / MOST_PASSES;
    for (size_t i = 0; i < plan->step_count && work <= QUICK_WORK; i++)
        work += estimate_work(&binding->steps[i].step);
    bool few_ports = plan->input_count + plan->output_count < ROOM_COUNT / 8;
    return few_ports ? QUICK_WORK / work * (int64_t)(plan->step_count + 1) : 0;
}

static bool count_down(void *left) {
    return (*(int64_t *)left)-- == 0;
}

/* Small whole numbers suit indices, counts and floats alike. */
static void fill(struct random *random, const struct array *array) {
    for (int64_t i = 0, count = qrt_array_elements(array); i < count; i++)
        if (array->type == QRT_F32)
            ((float *)array->data)[i] = (float)random_between(random, -2, 2);
        else
            qrt_store_integer(array->type, array->data, i, random_between(random, 0, 1));
}

static bool run(struct trial *trial, qrt_context *context, struct array *inputs, qrt_error *error) {
    const qrt_plan *plan = context->binding.plan;
    void **buffers = NEW(trial->region, void *, plan->input_count + plan->output_count);
    for (size_t i = 0; i < plan->input_count; i++) {
        inputs[i] = qrt_array_create(trial->region, inputs[i].type, inputs[i].shape);
        fill(&trial->random, &inputs[i]);
        size_t size = qrt_tensor_bytes(inputs[i].type, &inputs[i].shape);
        buffers[i] = memcpy(guarded(size), inputs[i].data, size);
    }
    for (size_t i = 0; i < plan->output_count; i++) {
        qrt_shape shape = qrt_context_output_shape(context, i);
        buffers[plan->input_count + i] =
            guarded(qrt_tensor_bytes(plan->outputs[i].port.type, &shape));
    }
    if (!context->reserved)
        separate_temporaries(context);
    return qrt_run(context, (const void **)buffers, buffers + plan->input_count, error);
}

static bool bind_and_run(struct trial *trial, qrt_context *context, struct array **ran_on,
                         qrt_error *error) {
    const qrt_plan *plan = context->binding.plan;
    struct array *inputs = NEW(trial->region, struct array, plan->input_count);
    qrt_shape *shapes = NEW(trial->region, qrt_shape, plan->input_count);
    int64_t growth = random_between(&trial->random, 0, 3);
    for (size_t i = 0; i < plan->input_count; i++) {
        const qrt_port *port = qrt_plan_input(plan, i);
        shapes[i] = port->min;
        for (size_t axis = 0; axis < port->min.rank; axis++)
            shapes[i].dims[axis] += min_i64(growth, port->max.dims[axis] - port->min.dims[axis]);
        inputs[i] = (struct array){port->type, shapes[i], NULL};
    }
    if (random_one_in(&trial->random, 2)) { /* So that small plans are cut as large ones are. */
        context->binding.machine.l2_bytes = 1 << random_between(&trial->random, 10, 14);
        context->bound = false;
    }
    if (random_one_in(&trial->random, 8))
        (void)qrt_context_reserve(context, NULL);
    if (!qrt_context_bind(context, shapes, error))
        return false;
    int64_t left = steps_to_allow(&context->binding);
    if (left == 0)
        return true;
    qrt_context_cancel_when(context, count_down, &left);
    if (!run(trial, context, inputs, error))
        return error->status == QRT_CANCELLED;
    if (ran_on)
        *ran_on = inputs;
    return true;
}

static void preprocess(const qrt_plan *plan) {
    static const uint8_t pixels[5][7][3];
    const qrt_port *port = qrt_plan_input(plan, 0);
    size_t size = port ? qrt_tensor_bytes(port->type, &port->image) : 0;
    if (port && size <= QUICK_BYTES)
        (void)qrt_plan_preprocess(plan, 0, &(qrt_image){**pixels, 7, 5, 3, sizeof *pixels},
                                  guarded(size), size, NULL, NULL);
}

static unsigned choose_features(struct random *random) {
    int64_t path = random_between(random, 0, (int64_t)qrt_kernel_path_count);
    return qrt_cpu_features() &
           (path < (int64_t)qrt_kernel_path_count ? qrt_kernel_paths[path].features : ~0U);
}

/* As a tuning file could. */
static bool mix_paths(struct trial *trial, qrt_plan *plan, qrt_error *error) {
    struct step_choice *choices = NEW(trial->region, struct step_choice, plan->step_count);
    for (size_t i = 0; i < plan->step_count; i++)
        choices[i] = (struct step_choice){qrt_cpu_features() & random_bits(&trial->random),
                                          random_one_in(&trial->random, 4)};
    return qrt_plan_choose(plan, choices, error);
}

/* The work is cut as for several threads, but an input always takes the same course. */
static void run_in_turn(void *user, size_t count, qrt_work *work, void *argument) {
    (void)user;
    for (size_t i = 0; i < count; i++)
        work(argument, i);
}

static void restore_allocator(void *unused) {
    (void)unused;
    qrt_use_allocator(NULL, NULL, NULL);
}

/* The plan holds nothing but rooms, and so needs no closing. */
static bool exercise(struct trial *trial, struct bytes bytes, struct array **inputs,
                     qrt_error *error) {
    struct plan_header *copy = guarded((size_t)round_up((int64_t)bytes.size, PLAN_ALIGNMENT));
    if (!copy)
        return true;
    memcpy(copy, bytes.data, bytes.size);
    if (bytes.size >= sizeof *copy) {
        copy->size = bytes.size;
        copy->checksum = qrt_plan_checksum(copy, bytes.size);
    }
    unsigned features = choose_features(&trial->random);
    size_t threads = random_one_in(&trial->random, 4) ? 3 : 1;
    qrt_plan *plan = qrt_plan_from_memory(copy, bytes.size, error);
    if (!plan || (random_one_in(&trial->random, 4) && !mix_paths(trial, plan, error)) ||
        !qrt_plan_prepare_for(plan, features, random_one_in(&trial->random, 4) ? 0 : ROOM, error))
        return false;
    preprocess(plan);
    qrt_context *context = qrt_context_create_for(plan, threads, features, error);
    if (context)
        qrt_context_use_pool(context, run_in_turn, NULL);
    bool done = context && bind_and_run(trial, context, inputs, error);
    qrt_context_destroy(context);
    return done;
}

bool exercise_plan(struct trial *trial, struct bytes bytes, struct array **inputs,
                   qrt_error *error) {
    rooms.used = 0;
    qrt_region_defer(trial->region, restore_allocator, NULL);
    qrt_use_allocator(allocate, NULL, NULL);
    bool done = exercise(trial, bytes, inputs, error);
    restore_allocator(NULL);
    return done;
}

bool fuzz_plan(struct trial *trial, qrt_error *error) {
    return exercise_plan(trial, trial->file, NULL, error);
}

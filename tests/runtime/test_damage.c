/* Damaged plans are refused. Altered ones with a right checksum are refused, or run safely. */
#include "importers/file.h"
#include "tests/runtime/draft.h"
#include "tests/support/plan.h"

#include <string.h>
#include <sys/mman.h>

enum { GUARD = 1 << 16, ROOM = 1 << 20, MAX_PORTS = 4, MUTANTS = 6000 };

static void unmap_guarded(void *start) {
    (void)munmap(start, GUARD + ROOM + GUARD);
}

/* The end of ROOM bytes that lie between guard pages. */
static char *guarded_end(const struct test *test) {
    char *start = mmap(NULL, GUARD + ROOM + GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(start != MAP_FAILED);
    qrt_region_defer(test->region, unmap_guarded, start);
    assert_int_equal(mprotect(start + GUARD, ROOM, PROT_READ | PROT_WRITE), 0);
    return start + GUARD + ROOM;
}

static void refuses_every_truncation_and_flipped_bit(const struct test *test) {
    struct plan_bytes bytes = draft_network(test);
    uint8_t *data = (uint8_t *)bytes.data;
    for (size_t at = 0; at < bytes.size; at += at < 512 ? 1 : 97) {
        assert_null(qrt_plan_from_memory(data, at, NULL));
        uint8_t bit = (uint8_t)(1 << random_between(test->random, 0, 7));
        data[at] ^= bit;
        assert_null(qrt_plan_from_memory(data, bytes.size, NULL));
        data[at] ^= bit;
    }
    must_open(test, bytes);
}

/* Changes one word: to a small index, a near value, another word, or an extreme. */
static void mutate(struct random *random, uint32_t *words, size_t count) {
    uint32_t *word = &words[random_between(random, 4, (int64_t)count - 1)];
    const uint32_t choices[] = {
        (uint32_t)random_between(random, 0, 24),
        *word + (uint32_t)random_between(random, -2, 2),
        words[random_between(random, 0, (int64_t)count - 1)],
        *word ^ 1U << random_between(random, 0, 31),
        UINT32_MAX,
        INT32_MAX,
    };
    *word = choices[random_between(random, 0, COUNT_OF(choices) - 1)];
}

static bool is_quick(const qrt_context *context) {
    const struct binding *binding = &context->binding;
    for (size_t i = 0; i < binding->plan->step_count; i++) {
        const struct bound_step *bound = &binding->steps[i];
        const struct loop_params *loop = bound->step.params;
        if (bound->step.macs > 1 << 24 || (bound->code == STEP_LOOP && loop->max_trips > 100))
            return false;
    }
    for (size_t i = 0; i < binding->plan->buffer_count; i++)
        if (binding->buffer_bytes[i] > ROOM)
            return false;
    return binding->plan->input_count + binding->plan->output_count <= MAX_PORTS;
}

/* Runs on buffers that end at guard pages. False if the run is refused, or would take long. */
static bool run_guarded(qrt_context *context, char *const *ends, bool larger) {
    const qrt_plan *plan = context->binding.plan;
    qrt_shape shapes[MAX_PORTS];
    void *buffers[MAX_PORTS];
    if (!is_quick(context))
        return false;
    for (size_t i = 0; i < plan->input_count; i++) {
        const qrt_port *port = qrt_plan_input(plan, i);
        shapes[i] = port->min;
        for (size_t axis = 0; larger && axis < port->min.rank; axis++)
            shapes[i].dims[axis] += port->min.dims[axis] < port->max.dims[axis];
    }
    if (!qrt_context_bind(context, shapes, NULL) || !is_quick(context))
        return false;
    for (size_t i = 0; i < plan->input_count; i++)
        buffers[i] = ends[i] - qrt_tensor_bytes(qrt_plan_input(plan, i)->type, &shapes[i]);
    for (size_t i = 0, at = plan->input_count; i < plan->output_count; i++, at++) {
        qrt_shape shape = qrt_context_output_shape(context, i);
        buffers[at] = ends[at] - qrt_tensor_bytes(qrt_plan_output(plan, i)->type, &shape);
    }
    return qrt_run(context, (const void **)buffers, buffers + plan->input_count, NULL);
}

static void survives_mutants(const struct test *test, struct plan_bytes bytes, int count) {
    size_t tables = (size_t)(must_open(test, bytes)->constants - (const uint8_t *)bytes.data);
    char *ends[MAX_PORTS];
    for (int i = 0; i < MAX_PORTS; i++)
        ends[i] = guarded_end(test);
    struct plan_header *mutant = memcpy(guarded_end(test) - bytes.size, bytes.data, bytes.size);
    int ran = 0;
    for (int i = 0; i < count; i++) {
        memcpy(mutant, bytes.data, tables);
        for (int64_t changes = random_between(test->random, 1, 4); changes > 0; changes--)
            mutate(test->random, (uint32_t *)mutant, tables / sizeof(uint32_t));
        mutant->checksum = qrt_plan_checksum(mutant, bytes.size);
        test->error->message[0] = '\0';
        qrt_plan *plan = qrt_plan_from_memory(mutant, bytes.size, test->error);
        qrt_context *context = plan ? qrt_context_create(plan, 1, test->error) : NULL;
        assert_true(context || test->error->message[0]);
        ran += context && run_guarded(context, ends, i % 2);
        qrt_context_destroy(context);
        qrt_plan_close(plan);
    }
    assert_in_range(ran, count / 20, count * 9 / 10);
}

static void survives_altered_networks(const struct test *test) {
    survives_mutants(test, draft_network(test), MUTANTS);
}

static void survives_altered_control_steps(const struct test *test) {
    struct draft draft = draft_begin(test);
    struct writer *writer = draft.writer;
    struct shape shape = {1, {draft_symbol(draft, "count", 0, 40)}};
    struct view flag = qrt_writer_input(writer, "flag", QRT_BOOL, (struct shape){0}, NULL);
    struct view trips = qrt_writer_constant(writer, (struct array){QRT_I64, {0}, &(int64_t){3}});
    struct view trip = qrt_writer_temporary(writer, QRT_I64, (struct shape){0});
    struct view output = qrt_writer_output(writer, "out", QRT_F32, shape);
    qrt_writer_step(
        writer, &(struct step_draft){
                    STEP_LOOP, "loop", &(struct loop_params){5}, {[LOOP_TRIPS] = trips}, {trip}});
    qrt_writer_step(writer, &(struct step_draft){STEP_BRANCH, "branch", .inputs = {flag}});
    draft_copy(draft, draft_repeated(draft, 1, shape), output);
    qrt_writer_else(writer);
    qrt_writer_step(writer, &(struct step_draft){STEP_SET_SYMBOL, "set",
                                                 &(struct set_symbol_params){0}, .inputs = {trip}});
    draft_copy(draft, draft_repeated(draft, 2, shape), output);
    qrt_writer_end(writer);
    qrt_writer_end(writer);
    survives_mutants(test, draft_finish(draft), MUTANTS);
}

/* Between them, these hold each step that the drafts above lack and a model can run. */
static void survives_altered_stored_plans(const struct test *test) {
    static const char *const names[] = {"transformer", "transformer_fp32", "recurrent",
                                        "recurrent_fp32", "general"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path =
            qrt_format(test->region, SOURCE_FOLDER "/tests/plans/v1/%s.qplan", names[i]);
        struct bytes file;
        assert_ok(test, qrt_file_map(test->region, path, &file, test->error));
        struct plan_bytes bytes = {file.data, file.size};
        survives_mutants(test, bytes, MUTANTS / 4);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(refuses_every_truncation_and_flipped_bit),
        TEST(survives_altered_networks),
        TEST(survives_altered_control_steps),
        TEST(survives_altered_stored_plans),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Replaces the allocator, to count its calls and to make them fail. Sanitizers replace it too. */
#include "tests/runtime/draft.h"

#include <stdatomic.h>
#include <stdlib.h>

#if defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

#if defined(__GLIBC__) && !SANITIZED

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static atomic_long allocations, failing = -1;

static bool permit(void) {
    return allocations++ != failing;
}

QRT_API void *malloc(size_t size) {
    return permit() ? __libc_malloc(size) : NULL;
}

QRT_API void *calloc(size_t nmemb, size_t size) {
    return permit() ? __libc_calloc(nmemb, size) : NULL;
}

QRT_API void *aligned_alloc(size_t alignment, size_t size) {
    return permit() ? __libc_memalign(alignment, size) : NULL;
}

static void a_reserved_context_never_allocates(const struct test *test) {
    qrt_plan *plan = must_open(test, draft_network(test));
    assert_ok(test, qrt_plan_prepare(plan, SIZE_MAX, test->error));
    struct network_run run = network_buffers(test, 4, 32);
    for (size_t threads = 1; threads <= 2; threads++) {
        /* OpenMP allocates when it first starts its threads. */
        assert_ok(test, network_run(must_create(test, plan, threads), &run, test->error));
        long before = allocations;
        qrt_context *context = must_create(test, plan, threads);
        assert_ok(test, qrt_context_reserve(context, test->error));
        assert_true(allocations > before);

        before = allocations;
        struct mapping memory = context->memory;
        struct network_run part = run;
        for (int i = 0; i < 20; i++) {
            part.shape.dims[0] = random_between(test->random, 1, 4);
            part.shape.dims[1] = part.shape.dims[2] = random_between(test->random, 8, 32);
            assert_ok(test, network_run(context, &part, test->error));
        }
        assert_int_equal(allocations, before);
        assert_memory_equal(&context->memory, &memory, sizeof memory);
    }
}

static void any_allocation_may_fail(const struct test *test) {
    struct plan_bytes bytes = draft_network(test);
    struct network_run run = network_buffers(test, 2, 9);
    must_create(test, must_open(test, bytes), 1); /* The topology is read only once. */
    for (long nth = 0;; nth++) {
        failing = allocations + nth;
        qrt_plan *plan = qrt_plan_from_memory(bytes.data, bytes.size, test->error);
        bool prepared = plan && qrt_plan_prepare(plan, SIZE_MAX, test->error);
        qrt_context *context = prepared ? qrt_context_create(plan, 1, test->error) : NULL;
        bool ran = context && network_run(context, &run, test->error) &&
                   qrt_context_reserve(context, test->error);
        bool reached = allocations > failing;
        failing = -1;
        if (!ran)
            assert_mentions(test->error->message, "out of memory");
        assert_ok(test, !context || network_run(context, &run, test->error));
        qrt_context_destroy(context);
        qrt_plan_close(plan);
        if (!reached)
            return;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_reserved_context_never_allocates),
        TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void) {
    return EXIT_SKIPPED;
}

#endif

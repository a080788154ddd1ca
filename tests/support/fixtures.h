/* Tiny models in tests/fixtures/FORMAT, each with what its format's own runtime makes of it.
 * tests/fixtures/fixture.py writes them, and says what they hold. */
#ifndef QRT_TESTS_SUPPORT_FIXTURES_H
#define QRT_TESTS_SUPPORT_FIXTURES_H

#include "importers/model.h"
#include "tests/support/test.h"

#define FIXTURE(path) SOURCE_FOLDER "/tests/fixtures/" path

/* Compiles each model of a folder in fp32 and in int8, and compares its outputs. Reports every one
 * that fails. The environment variable QRT_FIXTURE, a glob pattern, chooses among their names. */
void check_fixtures(const struct test *test, const char *folder);

/* The same, with another check of each model and its inputs, which sets the test's error. */
typedef bool fixture_visitor(const struct test *test, const struct graph *graph,
                             struct array *inputs, const void *user);
void visit_fixtures(const struct test *test, const char *folder, fixture_visitor *visit,
                    const void *user);

/* Imports copies of `model` in which `file` is cut short or has a byte changed, `trials` of each.
 * Each must be refused by name, or else go through simplification. `file` is the model itself, lies
 * in its folder, or lies beside it and differs in its extension. Returns how many were refused. */
int check_damage(const struct test *test, const char *model, const char *file, int trials);

#endif

/* Round trips, for any format: compile and export a graph, import the export, compile that with no
 * data, and compare the two plans. */
#ifndef QRT_TESTS_SUPPORT_EXPORT_H
#define QRT_TESTS_SUPPORT_EXPORT_H

#include "importers/export/export.h"
#include "tests/support/plan.h"

struct round_trip {
    const char *file; /* In the test's folder. Its suffix chooses the format. */
    const struct graph *graph;
    const struct samples *samples; /* NULL for fp32, or for a model that arrives quantized. */
    struct settings settings;
    const struct array *inputs; /* To compare the plans on. */
    double least_db;            /* For each output. Integers may differ unless it is fp32. */
};

struct round_trip_result {
    struct compile_result planned, imported;
    const struct graph *graph; /* As imported from the export. */
    struct reporter reporter;  /* Of the first compile and the export. */
    json_t *summary;           /* What the writer has added. */
};

/* False, with the test's error set, if the export is refused, or differs in its signature or its
 * outputs. `result` may be NULL. */
bool try_round_trip(const struct test *test, struct round_trip trip,
                    struct round_trip_result *result);

/* Each of tests/support/networks.h in int8, which must come back with as many multiply-adds in
 * int8, and in fp32. */
void check_exported_networks(const struct test *test, const char *file, double least_db);

/* So many seeded graphs in int8 and in fp32. */
void check_exported_random_graphs(const struct test *test, const char *file, int count,
                                  double least_db);

struct fixture_exports {
    const char *file;
    double least_db; /* In int8. */
    /* Ends with NULL. A fixture may be refused for a reason that holds one of these. */
    const char *const *refusals;
};

/* Each model of a folder of fixtures, as for check_fixtures, in int8 and in fp32. */
void check_exported_fixtures(const struct test *test, const char *folder,
                             const struct fixture_exports *exports);

#endif

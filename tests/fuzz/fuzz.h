/* The fuzz targets. run.py drives them; QRT_FUZZ_TARGET tells the program which one to be.
 *
 * An input is the file that the target reads. The files that belong with it follow, each after a
 * line "#file NAME". One of them may be options.yaml, a config file. */
#ifndef QRT_TESTS_FUZZ_FUZZ_H
#define QRT_TESTS_FUZZ_FUZZ_H

#include "importers/api/request.h"
#include "tests/support/random.h"

struct trial {
    struct region *region;
    struct bytes file;      /* The first one. */
    const char *path;       /* Where it lies, in the working folder. */
    struct request request; /* From options.yaml. */
    struct reporter *reporter;
    struct random random; /* Seeded by the input, for the choices that it does not make itself. */
};

/* False, with a message, if the product refuses the input. Anything worse aborts. */
typedef bool fuzz_target(struct trial *trial, qrt_error *error);
fuzz_target fuzz_plan, fuzz_statistics, fuzz_model, fuzz_data, fuzz_programs;

#define require(condition) ((condition) ? (void)0 : report_fault(#condition, __FILE__, __LINE__))
_Noreturn void report_fault(const char *expected, const char *file, int line);

/* Puts the checksums of a TFRecord file or a TensorFlow index right, so that the rest is read. */
void mend_checksums(uint8_t *bytes, size_t size);

/* Opens, prepares, binds and runs a plan on one of this CPU's paths, between guard pages. If it was
 * quick and ran, and `inputs` is not NULL, that receives what it ran on. */
bool exercise_plan(struct trial *trial, struct bytes bytes, struct array **inputs,
                   qrt_error *error);

#endif

/* What libFuzzer calls: lays an input out as files, runs the target, and looks for what it left. */
#include "runtime/checksum.h"
#include "tests/fuzz/fuzz.h"

#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#if defined(QRT_HAVE_XSMM)
#include <libxsmm.h>
#endif

#define MARKER "\n#file "
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789._-"

enum { MAX_FILES = 8, MAX_MAPPED = 4096, MAX_SECONDS = 20, PAGE = 4096, WATCHED_DESCRIPTORS = 16 };

static const struct target {
    const char *name, *file;
    fuzz_target *run;
} targets[] =
    {
        {"plan", NULL, fuzz_plan},
        {"statistics", NULL, fuzz_statistics},
        {"onnx", "model.onnx", fuzz_model},
        {"tensorflow", "saved_model.pb", fuzz_model},
        {"tflite", "model.tflite", fuzz_model},
        {"openvino", "model.xml", fuzz_model},
        {"keras", "metadata.json", fuzz_model},
        {"data", "data", fuzz_data},
        {"text", "data", fuzz_data},
        {"programs", "input", fuzz_programs},
},
  *target;

static long trials, accepted;
static void *mapped_files[MAX_MAPPED];
static size_t mapped_count;

void report_fault(const char *expected, const char *file, int line) {
    (void)fprintf(stderr, "%s:%d: FAULT: expected %s\n", file, line, expected);
    abort();
}

/* The linker sends mmap and munmap here, as ASan sees neither a read past the end of a mapped file
 * nor a mapping that leaks. */

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(mmap) __real_mmap, __wrap_mmap;
__typeof__(munmap) __real_munmap, __wrap_munmap;

void *__wrap_mmap(void *place, size_t size, int access, int flags, int descriptor, off_t offset) {
    char *start = __real_mmap(place, size, access, flags, descriptor, offset);
    if (start != MAP_FAILED && descriptor >= 0 && access == PROT_READ &&
        mapped_count < MAX_MAPPED) {
        ASAN_POISON_MEMORY_REGION(start + size, -size % PAGE);
        mapped_files[mapped_count++] = start;
    }
    return start;
}

int __wrap_munmap(void *start, size_t size) {
    for (size_t i = mapped_count; i-- > 0;) {
        if (mapped_files[i] == start) {
            ASAN_UNPOISON_MEMORY_REGION((char *)start + size, -size % PAGE);
            mapped_files[i] = mapped_files[--mapped_count];
        }
    }
    return __real_munmap(start, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static unsigned open_descriptors(void) {
    unsigned set = 0;
    for (int i = 0; i < WATCHED_DESCRIPTORS; i++)
        set |= (unsigned)(fstat(i, &(struct stat){0}) == 0) << i;
    return set;
}

/* Files. */

static void remove_file(void *name) {
    (void)unlink(name);
}

static void lay_file(struct region *region, char *name, struct bytes bytes) {
    uint8_t *copy = qrt_duplicate(region, bytes.data, bytes.size);
    mend_checksums(copy, bytes.size);
    FILE *file = fopen(name, "wb");
    if (!file)
        return;
    require(fwrite(copy, 1, bytes.size, file) == bytes.size && fclose(file) == 0);
    qrt_region_defer(region, remove_file, name);
}

static struct bytes take_file(struct bytes *rest) {
    const uint8_t *marker = memmem(rest->data, rest->size, MARKER, strlen(MARKER));
    struct bytes file = {rest->data, marker ? (size_t)(marker - rest->data) : rest->size};
    size_t used = marker ? file.size + strlen(MARKER) : file.size;
    *rest = (struct bytes){rest->data + used, rest->size - used};
    return file;
}

static void lay_companion(struct region *region, struct bytes part) {
    size_t length = 0;
    while (length < part.size && part.data[length] && strchr(NAME_LETTERS, part.data[length]))
        length++;
    if (length == part.size || part.data[length] != '\n')
        return;
    char *name = qrt_format(region, "%.*s", (int)length, part.data);
    if (strncmp(name, "variables.", strlen("variables.")) == 0)
        name = qrt_format(region, "variables/%s", name);
    lay_file(region, name, (struct bytes){part.data + length + 1, part.size - length - 1});
}

/* Trials. */

static bool read_options(struct trial *trial, qrt_error *error) {
    struct assignments options = {0};
    if (access("options.yaml", F_OK) == 0 &&
        !qrt_config_read(trial->region, "options.yaml", FOR_COMPILE, &options, error))
        return false;
    for (size_t i = 0; i < options.count; i++)
        if (!qrt_option_parse(trial->region, options.items[i].row, options.items[i].text,
                              &trial->request, error))
            return false;
    trial->request.settings.threads = 1;
    return true;
}

static bool run_trial(struct region *region, void *input, qrt_error *error) {
    struct bytes rest = *(struct bytes *)input;
    struct trial trial = {region, rest, target->file, .reporter = NEW(region, struct reporter, 1),
                          .random = {qrt_crc32c(rest.data, rest.size)}};
    trial.reporter->region = region;
    if (!target->file)
        return target->run(&trial, error);
    trial.file = take_file(&rest);
    for (int i = 1; i < MAX_FILES && rest.size > 0; i++)
        lay_companion(region, take_file(&rest));
    lay_file(region, (char *)target->file, trial.file);
    return read_options(&trial, error) && target->run(&trial, error);
}

/* CPU time, so that a busy machine is not taken for a hang. */
static void limit_time(int seconds) {
    require(setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {seconds, 0}}, NULL) == 0);
}

static void report_hang(int signal) {
    (void)signal;
    abort();
}

static void report_counts(void) {
    (void)fprintf(stderr, "accepted %ld of %ld\n", accepted, trials);
}

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(const int *count, char ***arguments) {
    (void)count, (void)arguments;
    const char *name = getenv("QRT_FUZZ_TARGET");
    for (size_t i = 0; name && i < COUNT_OF(targets); i++)
        target = strcmp(name, targets[i].name) == 0 ? &targets[i] : target;
    require(target != NULL);
#if defined(QRT_HAVE_XSMM)
    libxsmm_init(); /* It keeps a descriptor open from then on. */
#endif
    (void)mkdir("variables", 0700);
    require(signal(SIGPROF, report_hang) != SIG_ERR && atexit(report_counts) == 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    unsigned descriptors = open_descriptors();
    qrt_error error = {0};
    limit_time(MAX_SECONDS);
    bool done = qrt_region_run(run_trial, &(struct bytes){data, size}, &error);
    limit_time(0);
    if (!done && getenv("QRT_FUZZ_VERBOSE"))
        (void)fprintf(stderr, "refused: %s\n", error.message);
    require(done || (error.status && error.message[0]));
    require(mapped_count == 0);
    require(open_descriptors() == descriptors);
    trials++;
    accepted += done;
    return 0;
}

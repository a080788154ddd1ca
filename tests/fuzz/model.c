/* Models and saved statistics, through the whole compiler. What it makes must load. */
#include "calib/compile.h"
#include "importers/data/bytes.h"
#include "tests/fuzz/fuzz.h"

#include <zlib.h>

enum { STATISTICS_HEADER = 24, STATISTICS_SIZE_AT = 16, ZERO_RUN = 6, LONGEST_BODY = 1 << 20 };

static bool compile(struct trial *trial, struct compile_job job, struct array **inputs,
                    qrt_error *error) {
    struct compile_result result;
    job.reporter = trial->reporter;
    return qrt_compile_graph(&job, &result, error) &&
           exercise_plan(trial, (struct bytes){result.plan.data, result.plan.size}, inputs, error);
}

bool fuzz_model(struct trial *trial, qrt_error *error) {
    struct import_request *request = &trial->request.model;
    request->path = trial->path;
    request->reporter = trial->reporter;
    struct graph *graph = qrt_import_model(trial->region, request, error);
    if (!graph)
        return false;
    struct compile_job job = {qrt_graph_clone(trial->region, graph),
                              .settings = trial->request.settings};
    struct sample sample = {"sample", .label = NO_LABEL};
    job.settings.fp32 = true;
    if (!compile(trial, job, &sample.inputs, error))
        return false;
    if (!sample.inputs || !random_one_in(&trial->random, 4)) /* Calibration is slow. */
        return true;
    struct samples samples = qrt_samples_listed(&sample, 1);
    job = (struct compile_job){graph, &samples, .settings = trial->request.settings};
    return compile(trial, job, NULL, error);
}

/* Most of a body is empty histograms, so the input spells a run of zeros "ZERO" and a u16 count. */
static struct bytes expand_zeros(struct region *region, struct bytes rest) {
    uint8_t *body = NEW(region, uint8_t, LONGEST_BODY + UINT16_MAX);
    size_t size = 0;
    while (rest.size > 0 && size < LONGEST_BODY) {
        bool run = rest.size >= ZERO_RUN && HAS_MAGIC(rest, "ZERO");
        if (run)
            size += load_little(rest.data + strlen("ZERO"), sizeof(uint16_t));
        else
            body[size++] = *rest.data;
        rest = bytes_after(rest, run ? ZERO_RUN : 1);
    }
    return (struct bytes){body, size};
}

/* The input has its body as it is before compression, so that a change does not end at zlib. */
static struct saved_statistics compress_body(struct region *region, struct bytes file) {
    struct bytes body = expand_zeros(region, bytes_after(file, STATISTICS_HEADER));
    uLongf size = compressBound(body.size);
    uint8_t *bytes = NEW(region, uint8_t, STATISTICS_HEADER + size);
    memcpy(mempcpy(bytes, file.data, STATISTICS_SIZE_AT), &body.size, sizeof(uint64_t));
    require(compress2(bytes + STATISTICS_HEADER, &size, body.data, body.size, 0) == Z_OK);
    return (struct saved_statistics){"input", bytes, STATISTICS_HEADER + size};
}

bool fuzz_statistics(struct trial *trial, qrt_error *error) {
    struct saved_statistics saved = {"input", trial->file.data, trial->file.size};
    if (qrt_has_magic(trial->file, STATISTICS_SIZE_AT, "UNPACKED", sizeof(uint64_t)))
        saved = compress_body(trial->region, trial->file);
    struct import_request request = {SOURCE_FOLDER "/tests/fixtures/statistics/model.onnx",
                                     .reporter = trial->reporter};
    struct compile_job job = {qrt_import_model(trial->region, &request, error),
                              .settings = {.threads = 1}, .saved = &saved, .saved_count = 1};
    require(job.graph != NULL);
    job.settings.ranges = random_between(&trial->random, 0, RANGES_ENTROPY);
    return compile(trial, job, NULL, error);
}

#include "bench/qbench/limits.h"

#include "kernels/float_gemm/float_gemm.h"
#include "kernels/gemm/gemm.h"
#include "runtime/system.h"

#include <omp.h>
#include <string.h>

enum {
    TRIALS = 20,
    TRIAL_NANOSECONDS = 200000, /* Short, so that some trial escapes every interruption. */
    TILES_IN_BLOCK = 8,
    SMALLEST_FOOTPRINT_CLASS = 12,
};

/* `states` holds one of `state_bytes` for each thread. */
struct probe {
    void (*call)(const void *state);
    const void *states;
    size_t state_bytes;
};

static int64_t time_calls(const struct probe *probe, int64_t threads, int64_t calls) {
    int64_t start = qrt_system_now();
#pragma omp parallel num_threads((int)threads)
    for (int64_t i = 0; i < calls; i++)
        probe->call((const char *)probe->states + omp_get_thread_num() * probe->state_bytes);
    return max_i64(qrt_system_now() - start, 1);
}

static double calls_per_nanosecond(const struct limits *limits, struct probe probe) {
    int64_t threads = limits->machine->threads, calls = 1;
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        best = fmax(best, (double)calls / (double)time_calls(&probe, threads, calls));
        calls = (int64_t)ceil(best * TRIAL_NANOSECONDS);
    }
    return best * (double)threads;
}

/* Pages that were never written all share one, which would make any footprint look small. */
static void *touched(struct region *region, int64_t bytes) {
    return memset(NEW(region, char, bytes + READ_SLACK), 1, (size_t)bytes);
}

struct int8_state {
    const struct gemm_kernels *kernels;
    struct gemm gemm;
    struct gemm_block block;
    void *scratch;
};

static void call_int8(const void *state) {
    const struct int8_state *self = state;
    self->kernels->run(&self->gemm, &self->block, self->scratch);
}

/* One tile's weights fill half of L1. The rows of the input overlap, so they take little more. */
static struct int8_state int8_state(struct region *region, const struct machine *machine,
                                    int bound) {
    const struct gemm_kernels *kernels = machine->kernels.gemm;
    int64_t rows = TILES_IN_BLOCK * kernels->tile_rows, columns = kernels->tile_columns;
    struct gemm_shape shape = {columns, 1, round_up(machine->l1_bytes / 2 / columns, CACHE_LINE)};
    struct gemm gemm = {
        .shape = shape,
        .bound = bound,
        .height = 1,
        .width = rows,
        .window_width = 1,
        .input = touched(region, rows * CACHE_LINE + shape.depth),
        .weights = touched(region, gemm_packed_bytes(shape)),
        .constants = NEW(region, struct channel_block, columns / CHANNEL_BLOCK),
        .output = touched(region, rows * columns),
        .input_strides.pixel = CACHE_LINE,
        .output_strides.pixel = columns,
        .clamp = {0, UINT8_MAX},
    };
    int64_t scratch_bytes = kernels->scratch_bytes ? kernels->scratch_bytes(&gemm, rows) : 0;
    return (struct int8_state){
        kernels, gemm, {.rows = rows, .columns = columns}, touched(region, scratch_bytes)};
}

double qrt_int8_limit(struct limits *limits, int bound) {
    double *limit = &limits->int8[gemm_bound_index(bound)];
    if (*limit > 0)
        return *limit;
    struct int8_state *states = NEW(limits->region, struct int8_state, limits->machine->threads);
    for (int64_t i = 0; i < limits->machine->threads; i++)
        states[i] = int8_state(limits->region, limits->machine, bound);
    int64_t macs = states->block.rows * states->block.columns * states->gemm.shape.depth;
    return *limit = (double)macs *
                    calls_per_nanosecond(limits, (struct probe){call_int8, states, sizeof *states});
}

struct fp32_state {
    const struct float_gemm_kernels *kernels;
    struct float_gemm_block block;
};

static void call_fp32(const void *state) {
    const struct fp32_state *self = state;
    self->kernels->run(&self->block);
}

static struct fp32_state fp32_state(struct region *region, const struct machine *machine) {
    int64_t row_count = TILES_IN_BLOCK * FLOAT_GEMM_ROWS, columns = FLOAT_GEMM_COLUMNS;
    int64_t depth = machine->l1_bytes / 2 / (columns * (int64_t)sizeof(float));
    struct float_row *rows = NEW(region, struct float_row, row_count);
    const float *input = NEW(region, float, depth + READ_SLACK);
    float *output = NEW(region, float, columns);
    for (int64_t i = 0; i < row_count; i++)
        rows[i] = (struct float_row){.input = input, .output = output};
    return (struct fp32_state){machine->kernels.float_gemm,
                               {.rows = rows,
                                .row_count = row_count,
                                .end_column = columns,
                                .taps = NEW(region, int64_t, 1),
                                .tap_count = 1,
                                .depth = depth,
                                .weights = NEW(region, float, depth *columns),
                                .bias = NEW(region, float, columns),
                                .clamp = {-INFINITY, INFINITY}}};
}

double qrt_fp32_limit(struct limits *limits) {
    if (limits->fp32 > 0)
        return limits->fp32;
    struct fp32_state *states = NEW(limits->region, struct fp32_state, limits->machine->threads);
    for (int64_t i = 0; i < limits->machine->threads; i++)
        states[i] = fp32_state(limits->region, limits->machine);
    int64_t macs = states->block.row_count * states->block.end_column * states->block.depth;
    return limits->fp32 =
               (double)macs *
               calls_per_nanosecond(limits, (struct probe){call_fp32, states, sizeof *states});
}

struct copy_state {
    void *to;
    const void *from;
    size_t bytes;
};

static void call_copy(const void *state) {
    const struct copy_state *self = state;
    memcpy(self->to, self->from, self->bytes);
}

double qrt_bandwidth_limit(struct limits *limits, int64_t footprint) {
    int64_t class = ilogb((double)max_i64(footprint, 1));
    class = min_i64(max_i64(class, SMALLEST_FOOTPRINT_CLASS), FOOTPRINT_CLASSES - 1);
    double *limit = &limits->copy[class];
    if (*limit > 0)
        return *limit;
    struct region *region = qrt_region_child(limits->region);
    int64_t threads = limits->machine->threads;
    int64_t bytes = round_up(divide_up((int64_t)1 << class, 2 * threads), CACHE_LINE);
    struct copy_state *states = NEW(region, struct copy_state, threads);
    for (int64_t i = 0; i < threads; i++)
        states[i] = (struct copy_state){touched(region, bytes), touched(region, bytes), bytes};
    *limit = 2 * (double)bytes *
             calls_per_nanosecond(limits, (struct probe){call_copy, states, sizeof *states});
    qrt_region_clear(region);
    return *limit;
}

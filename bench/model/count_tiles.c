/* count_tiles: counts what the AMX gemm does on one layer, on any x86-64 CPU, for amx_layers.py.
 *
 * It compiles the real amx.c with counters in place of its instructions, and runs the layer through
 * the real conv step. Nothing is timed. */
#include "kernels/gemm/amx_layout.h"
#include "runtime/steps/step.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct counts {
    int64_t macs, products, loads, pieces, gathered_bytes, vector_macs;
};

static struct counts counted;

/* In place of amx_unit.h */

#define QRT_KERNELS_GEMM_AMX_UNIT_H
#define TILE_ZERO(tile) ((void)0)
#define TILE_LOAD(tile, from, stride) ((void)(from), (void)(stride), counted.loads++)
/* Counts as a load. It is spelled otherwise, or clang-tidy finds branches that are alike. */
#define TILE_STREAM(tile, from, stride) ((void)(from), (void)(stride), ++counted.loads)
#define TILE_PRODUCT(sums, inputs, weights) counted.products++
#define TILE_STORE(tile, to, stride) ((void)(to))
#define configure_tiles(step_quads) ((void)0)
#define release_tiles() ((void)0)
#define copy_loosely(to, from, bytes) ((void)(to), (void)(from), counted.gathered_bytes += (bytes))
#define epilogue_of(gemm, block) ((struct epilogue){0})
#define form_of(gemm, block) FORM_BYTES
#define load_strip_factors(epilogue, column, columns, form)                                        \
    ((void)(form), (struct strip_factors){0})
#define finish_piece(epilogue, factors, piece, stored, form)                                       \
    ((void)(epilogue), (void)(form), counted.pieces++)
#define run_on_vectors(gemm, block, scratch)                                                       \
    (counted.vector_macs +=                                                                        \
     (block)->rows * (block)->columns * (gemm)->shape.taps * (gemm)->shape.depth)

struct epilogue {
    bool float_output;
};

struct strip_factors {
    char unused;
};

#define qrt_gemm_amx counted_gemm
#include "kernels/gemm/amx.c" // NOLINT(bugprone-suspicious-include)

/* The layer */

enum { MOST_SIZE = 4096 };

struct layer {
    int64_t height, width, depth, columns; /* The first two are the output's. */
    uint32_t window, stride;
};

/* Never touched but for the scratch, so it costs only addresses. */
static void *allocate(int64_t bytes) {
    void *memory = aligned_alloc(CACHE_LINE, (size_t)round_up(bytes + READ_SLACK, CACHE_LINE));
    if (!memory) {
        perror("count_tiles");
        exit(EXIT_FAILURE);
    }
    return memory;
}

static struct tensor image(int64_t height, int64_t width, int64_t channels) {
    return (struct tensor){
        .type = QRT_U8,
        .rank = 4,
        .shape = {1, height, width, channels},
        .strides = {height * width * channels, width * channels, channels, 1},
        .data = allocate(height * width * channels),
    };
}

static struct tensor constant(qrt_type type, int64_t bytes) {
    return (struct tensor){.type = type,
                           .rank = 1,
                           .shape = {bytes},
                           .strides = {1},
                           .constant = true,
                           .data = allocate(bytes)};
}

static struct counts count_layer(struct layer layer, const struct machine *machine) {
    struct conv_params params = {
        .window = {{layer.window, layer.window}, {layer.stride, layer.stride}, {1, 1}},
        .groups = 1,
        .clamp = {0, UINT8_MAX},
    };
    struct tensor input = image(layer.height * layer.stride + layer.window - 1,
                                layer.width * layer.stride + layer.window - 1, layer.depth);
    if (layer.depth < 4) { /* The stem arrives as a view that merges the window's width. */
        params.window.size[1] = params.window.stride[1] = 1;
        input.shape[2] = layer.width;
        input.shape[3] *= layer.window;
        input.strides[2] *= layer.stride;
    }
    struct gemm_shape shape = {layer.columns, params.window.size[0] * params.window.size[1],
                               input.shape[3]};
    struct tensor output = image(layer.height, layer.width, layer.columns);
    struct tensor weights = constant(QRT_S8, gemm_packed_bytes(shape));
    struct tensor constants = constant(QRT_U8, divide_up(layer.columns, CHANNEL_BLOCK) *
                                                   (int64_t)sizeof(struct channel_block));
    const struct step_kind *kind = qrt_step_kind(STEP_CONV);
    struct step step = {
        .params = &params,
        .inputs = {[CONV_INPUT] = &input, [CONV_WEIGHTS] = &weights, [CONV_CONSTANTS] = &constants},
        .outputs = {&output},
        .machine = machine,
        .state = allocate((int64_t)kind->state_bytes),
    };
    qrt_error error;
    if (!kind->bind(&step, &error)) {
        (void)fprintf(stderr, "count_tiles: %s\n", error.message);
        exit(EXIT_FAILURE);
    }

    void *scratch = allocate(step.scratch_bytes);
    counted = (struct counts){.macs = step.macs};
    for (int64_t task = 0; task < step.task_count; task++)
        kind->run(&step, task, scratch);
    void *all[] = {scratch, step.state, input.data, output.data, weights.data, constants.data};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        free(all[i]);
    return counted;
}

int main(int argc, char **argv) {
    int32_t sizes[6];
    bool valid = argc == 1 + COUNT_OF(sizes);
    for (size_t i = 0; valid && i < COUNT_OF(sizes); i++) {
        char *end;
        long size = strtol(argv[1 + i], &end, 10);
        valid = !*end && size >= 1 && size <= MOST_SIZE;
        sizes[i] = (int32_t)size;
    }
    if (!valid) {
        (void)fprintf(
            stderr, "Usage: count_tiles HEIGHT WIDTH DEPTH COLUMNS WINDOW STRIDE, each in 1..%d\n",
            MOST_SIZE);
        return 2;
    }

    /* One core of Sapphire Rapids. */
    struct machine machine = {
        .kernels.gemm = &counted_gemm,
        .threads = 1,
        .l1_bytes = 48 << 10,
        .l2_bytes = 2 << 20,
        .l3_bytes = 32 << 20,
        .l3_rate = 8,
        .memory_rate = 5,
    };
    struct layer layer = {sizes[0], sizes[1],           sizes[2],
                          sizes[3], (uint32_t)sizes[4], (uint32_t)sizes[5]};
    struct counts counts = count_layer(layer, &machine);
    printf("{\"macs\": %" PRId64 ", \"vector_macs\": %" PRId64 ", \"products\": %" PRId64
           ", \"loads\": %" PRId64 ", \"pieces\": %" PRId64 ", \"gathered_bytes\": %" PRId64 "}\n",
           counts.macs, counts.vector_macs, counts.products, counts.loads, counts.pieces,
           counts.gathered_bytes);
    return EXIT_SUCCESS;
}

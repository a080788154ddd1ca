/* tile_fill: counts what the AMX gemm does on ResNet-50, on any x86-64 CPU.
 *
 * It compiles the real amx.c with counters in place of its instructions, and runs each layer
 * through the real conv step. Fill is the layer's multiply-adds over all that its tile products
 * could have done. Exits with 1 if the totals miss their limits. Nothing is timed. */
#include "kernels/gemm/amx_layout.h"
#include "runtime/steps/step.h"

#include <stdio.h>
#include <stdlib.h>

struct counts {
    int64_t macs, products, loads, configurations, gathered_bytes, vector_macs;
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
#define configure_tiles(step_quads) counted.configurations++
#define release_tiles() ((void)0)
#define copy_loosely(to, from, bytes) ((void)(to), (void)(from), counted.gathered_bytes += (bytes))
#define epilogue_of(gemm, block) ((struct epilogue){0})
#define form_of(gemm, block) FORM_BYTES
#define load_strip_factors(epilogue, column, columns, form)                                        \
    ((void)(form), (struct strip_factors){0})
#define finish_piece(epilogue, factors, piece, stored, form) ((void)(epilogue), (void)(form))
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

/* ResNet-50 */

static const double least_fill = 0.80, most_loads = 1.10;

struct layer {
    int repeats;
    int64_t size, depth, columns; /* The output is size by size. */
    uint32_t window, stride;
};

static const struct layer layers[] = {
    {1, 112, 3, 64, 7, 2},    {1, 56, 64, 64, 1, 1},    {3, 56, 64, 64, 3, 1},
    {4, 56, 64, 256, 1, 1},   {2, 56, 256, 64, 1, 1},   {1, 56, 256, 128, 1, 1},
    {1, 28, 128, 128, 3, 2},  {1, 28, 256, 512, 1, 2},  {4, 28, 128, 512, 1, 1},
    {3, 28, 512, 128, 1, 1},  {3, 28, 128, 128, 3, 1},  {1, 28, 512, 256, 1, 1},
    {1, 14, 256, 256, 3, 2},  {1, 14, 512, 1024, 1, 2}, {6, 14, 256, 1024, 1, 1},
    {5, 14, 1024, 256, 1, 1}, {5, 14, 256, 256, 3, 1},  {1, 14, 1024, 512, 1, 1},
    {1, 7, 512, 512, 3, 2},   {1, 7, 1024, 2048, 1, 2}, {3, 7, 512, 2048, 1, 1},
    {2, 7, 2048, 512, 1, 1},  {2, 7, 512, 512, 3, 1},   {1, 1, 2048, 1000, 1, 1},
};

/* Never touched but for the scratch, so it costs only addresses. */
static void *allocate(int64_t bytes) {
    void *memory = aligned_alloc(CACHE_LINE, (size_t)round_up(bytes + READ_SLACK, CACHE_LINE));
    if (!memory) {
        perror("tile_fill");
        exit(EXIT_FAILURE);
    }
    return memory;
}

static struct tensor image(int64_t size, int64_t channels) {
    return (struct tensor){
        .type = QRT_U8,
        .rank = 4,
        .shape = {1, size, size, channels},
        .strides = {size * size * channels, size * channels, channels, 1},
        .data = allocate(size * size * channels),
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
    struct tensor input = image(layer.size * layer.stride + layer.window - 1, layer.depth);
    if (layer.depth < 4) { /* The stem arrives as a view that merges the window's width. */
        params.window.size[1] = params.window.stride[1] = 1;
        input.shape[2] = layer.size;
        input.shape[3] *= layer.window;
        input.strides[2] *= layer.stride;
    }
    struct gemm_shape shape = {layer.columns, params.window.size[0] * params.window.size[1],
                               input.shape[3]};
    struct tensor output = image(layer.size, layer.columns);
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
        (void)fprintf(stderr, "tile_fill: %s\n", error.message);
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

static double fill_of(struct counts counts) {
    return (double)(counts.macs - counts.vector_macs) /
           (double)(counts.products * TILE_ROWS * TILE_BYTES * CHANNEL_BLOCK);
}

static double loads_of(struct counts counts) {
    return (double)counts.loads / (double)counts.products;
}

static void print_counts(struct counts counts) {
    if (counts.products == 0)
        printf("%8.1f  on vectors\n", (double)counts.macs / 1e6);
    else
        printf("%8.1f %9lld %5.1f%% %6.2f %8lld %12lld\n", (double)counts.macs / 1e6,
               (long long)counts.products, 100 * fill_of(counts), loads_of(counts),
               (long long)counts.configurations, (long long)counts.gathered_bytes >> 10);
}

int main(void) {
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
    struct counts total = {0};
    printf(
        "times  output   channels  window    MMAC  products   fill  loads  configs  gathered KB\n");
    for (const struct layer *layer = layers; layer < layers + COUNT_OF(layers); layer++) {
        struct counts counts = count_layer(*layer, &machine);
        printf("%5d %7d %5d>%-4d %2ux%u/%u ", layer->repeats, (int)layer->size, (int)layer->depth,
               (int)layer->columns, layer->window, layer->window, layer->stride);
        print_counts(counts);
        total.macs += layer->repeats * counts.macs;
        total.products += layer->repeats * counts.products;
        total.loads += layer->repeats * counts.loads;
        total.configurations += layer->repeats * counts.configurations;
        total.gathered_bytes += layer->repeats * counts.gathered_bytes;
        total.vector_macs += layer->repeats * counts.vector_macs;
    }
    printf("%-32s", "ResNet-50");
    print_counts(total);

    bool passed = total.vector_macs * 100 < total.macs && fill_of(total) >= least_fill &&
                  loads_of(total) <= most_loads;
    printf("%s: 99%% of the work should be on tiles, at least %.0f%% full, with at most %.2f loads "
           "for each product\n",
           passed ? "ok" : "FAILED", 100 * least_fill, most_loads);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

#include "bench/qbench/entrants.h"

#ifdef QRT_HAVE_XSMM

#include <libxsmm.h>
#include <string.h>

/* libxsmm makes kernels for small products, so it gets blocks, and weights packed for them. */
enum { BLOCK_ROWS = 48, BLOCK_COLUMNS = 64 };

struct product {
    libxsmm_smmfunction kernel;
    const float *weights, *input;
    float *output;
};

struct products {
    struct product *items;
    size_t count;
};

static bool run(void *user, qrt_error *error) {
    (void)error;
    const struct products *products = user;
    for (const struct product *p = products->items; p < products->items + products->count; p++)
        p->kernel(p->weights, p->input, p->output);
    return true;
}

/* [columns / BLOCK_COLUMNS][depth][BLOCK_COLUMNS] */
static const float *pack(const struct trial_layer *trial) {
    int64_t depth = trial->layer->channels, columns = trial->layer->outputs;
    float *packed = NEW(trial->region, float, round_up(columns, BLOCK_COLUMNS) * depth);
    for (int64_t n = 0; n < columns; n++)
        for (int64_t k = 0; k < depth; k++)
            packed[(n / BLOCK_COLUMNS * depth + k) * BLOCK_COLUMNS + n % BLOCK_COLUMNS] =
                ((const float *)trial->data.weights.data)[n * depth + k];
    return packed;
}

void qrt_enter_xsmm(struct trial_layer *trial) {
    const struct bench_layer *layer = trial->layer;
    const libxsmm_blasint rows = layer->input[1], depth = layer->channels, columns = layer->outputs;
    const libxsmm_blasint panel = BLOCK_COLUMNS;
    const int prefetch = LIBXSMM_GEMM_PREFETCH_NONE;
    const float *weights = pack(trial), *input = trial->data.input.data, beta = 0;
    float *output = NEW(trial->region, float, (int64_t)rows *columns);
    struct products *products = NEW(trial->region, struct products, 1);
    /* The larger operand is read once, and the smaller again for each of its blocks. */
    int64_t row_blocks = divide_up(rows, BLOCK_ROWS), column_blocks = divide_up(columns, panel);
    for (int64_t i = 0; i < row_blocks * column_blocks; i++) {
        int64_t row = (rows > columns ? i / column_blocks : i % row_blocks) * BLOCK_ROWS;
        int64_t column = (rows > columns ? i % column_blocks : i / row_blocks) * panel;
        /* Its matrices are column-major, so it computes the transpose. */
        libxsmm_smmfunction kernel =
            libxsmm_smmdispatch(min_i64(columns - column, panel), min_i64(rows - row, BLOCK_ROWS),
                                depth, &panel, &depth, &columns, NULL, &beta, NULL, &prefetch);
        if (!kernel)
            return;
        APPEND(trial->region, products->items, products->count,
               (struct product){kernel, weights + column * depth, input + row * depth,
                                output + row * columns + column});
    }
    run(products, NULL);
    APPEND(trial->region, trial->entrants.items, trial->entrants.count,
           (struct entrant){{.run = run, .user = products},
                            qrt_format(trial->region, "libxsmm %s", libxsmm_get_target_arch()),
                            .output = output});
}

const char *qrt_xsmm_version(void) {
    return LIBXSMM_VERSION;
}

void qrt_limit_xsmm(const char *isa) {
    if (strcmp(isa, "avx2") != 0 && strcmp(isa, "avxvnni") != 0)
        return;
    libxsmm_init();
    libxsmm_set_target_archid(LIBXSMM_X86_AVX2);
}

#else

void qrt_enter_xsmm(struct trial_layer *trial) {
    (void)trial;
}

const char *qrt_xsmm_version(void) {
    return NULL;
}

void qrt_limit_xsmm(const char *isa) {
    (void)isa;
}

#endif

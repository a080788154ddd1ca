/* Int8 convolution and matmul, as a sum of small matrix products over the window's taps.
 *
 *                  depth                 columns               columns
 *               +---------+           +---+---+---+         +---+---+---+
 *     sum over  |  input  |           |  weights  |         |   |   |   |
 *       taps    |.........| rows  x   | of a tap  | depth = |...+-------+ rows
 *               |.........|           |   |   |   |         |...| block |
 *               +---------+           +---+---+---+         +---+-------+
 *                                       ^ a panel: 16 columns, all taps, contiguous
 *
 * A row is an output pixel. Rows are numbered through (image, line, pixel), so a block runs on
 * across the ends of lines and small maps still fill their tiles. Input, output and residual each
 * find a row by their own strides. A tap moves the input's row by a constant: there is no im2col
 * buffer, and no test for padding, which the input holds as a border.
 *
 * One call computes one block, through to its outputs, in the sequence of kernels/requantize.h.
 * Sums wrap modulo 2^32 on every path. A kernel may read anything from the block's first input
 * byte to READ_SLACK past its last, and likewise of the residual. The weights that pad the depth
 * are zero, so it may multiply them by whatever follows a row. It may read each residual only
 * before it writes that output, as the two can be one buffer. */
#ifndef QRT_KERNELS_GEMM_GEMM_H
#define QRT_KERNELS_GEMM_GEMM_H

#include "kernels/gemm/weights.h"

/* In bytes. The input's include the window's stride. */
struct gemm_strides {
    int64_t image, line, pixel;
};

/* What holds for every block of one group of a layer. Pointers are to row 0 and column 0. */
struct gemm {
    struct gemm_shape shape;
    int bound; /* The G that the weights were checked to honour, or 0. */

    /* Lines in an image and pixels in a line. Axes along which all operands are evenly spaced
     * arrive merged into `width`: a dense matmul is one long line. */
    int64_t height, width;

    /* Tap t reads t / window_width * tap_line + t % window_width * tap_pixel bytes further on. */
    int64_t window_width, tap_line, tap_pixel;

    const uint8_t *input;
    const int8_t *weights;                 /* Packed. Aligned to 64 bytes only for speed. */
    const struct channel_block *constants; /* One for each panel. */
    const uint8_t *residual;               /* May be NULL. */
    void *output;
    struct gemm_strides input_strides, residual_strides, output_strides;
    bool float_output;
    bool float_residual; /* Only with a float output and one tap. It is added as it is. */
    struct clamp clamp;

    const int32_t *column_terms; /* May be NULL. Padded to whole panels. See gemm_block. */
};

struct gemm_block {
    int64_t first_row, rows;       /* At least one. */
    int64_t first_column, columns; /* The first is a multiple of 16. */

    /* Each has one entry for each of the block's rows, or is NULL.
     *
     *     sum -= row_terms[r] * column_terms[n]                given together, or not at all
     *     t    = fma((float)sum * row_scales[r], scale[n], offset[n])
     *
     * Weight zero points are column terms, and the sums of the input's rows their row terms. An
     * input that has a zero point for each row has them as row terms, and the sums of the weights'
     * columns as column terms. */
    const int32_t *row_terms;
    const float *row_scales;
};

struct gemm_kernels {
    const char *name;

    /* Blocks are cut at multiples of these where the layer allows. The second is whole panels. */
    int64_t tile_rows, tile_columns;

    /* What whole layers sustain, by gemm_bound_index: for cutting tasks and choosing algorithms. */
    int macs_per_cycle[GEMM_BOUND_COUNT];

    /* Optional. What `run` needs for blocks of up to `rows`. The pointers are not yet set. */
    int64_t (*scratch_bytes)(const struct gemm *gemm, int64_t rows);

    /* Takes a block of any size; the caller sizes it for the caches. `scratch` is 64-byte aligned.
     * Nothing, not even a tile configuration, is kept from one call to the next. */
    void (*run)(const struct gemm *gemm, const struct gemm_block *block, void *scratch);

    /* Whether packed weights honour a bound of 2, 4 or 8. It is asked as a plan opens, on every
     * path, so that all refuse the same plans. */
    bool (*honours_bound)(struct gemm_shape shape, const int8_t *packed, int bound);
};

extern const struct gemm_kernels qrt_gemm_scalar, qrt_gemm_avx2, qrt_gemm_avxvnni, qrt_gemm_avx512,
    qrt_gemm_amx, qrt_gemm_neon, qrt_gemm_dotprod;

/* For the descriptors of later paths to share. */
bool qrt_gemm_honours_bound_avx2(struct gemm_shape shape, const int8_t *packed, int bound);

/* The sum of all the inputs that each of the block's rows reads. */
void qrt_gemm_sum_rows(const struct gemm *gemm, const struct gemm_block *block, int32_t *sums);

/* The portable epilogue, for every form: takes the sums, `initial` included, of the block's row
 * `index` in the panel that starts at `column`. */
void qrt_gemm_finish_row(const struct gemm *gemm, const struct gemm_block *block, int64_t index,
                         int64_t column, const int32_t sums[CHANNEL_BLOCK]);

/* Whether the block has the form that most have: u8, with or without a residual. */
static inline bool gemm_is_plain(const struct gemm *gemm, const struct gemm_block *block) {
    return !gemm->float_output && !block->row_terms && !block->row_scales;
}

static inline const int8_t *gemm_panel(const struct gemm *gemm, int64_t column) {
    return gemm->weights + column / CHANNEL_BLOCK * gemm_panel_bytes(gemm->shape);
}

static inline int64_t gemm_tap_offset(const struct gemm *gemm, int64_t tap) {
    return tap / gemm->window_width * gemm->tap_line + tap % gemm->window_width * gemm->tap_pixel;
}

/* A row's coordinates. The rows from it to the end of its line are evenly spaced. */
struct gemm_place {
    int64_t image, line, pixel;
};

static inline struct gemm_place gemm_place_of(const struct gemm *gemm, int64_t row) {
    int64_t line = row / gemm->width;
    return (struct gemm_place){line / gemm->height, line % gemm->height, row % gemm->width};
}

/* Moves on by `rows`, which may reach the end of the line but not pass it. */
static inline void gemm_advance(const struct gemm *gemm, struct gemm_place *place, int64_t rows) {
    place->pixel += rows;
    if (place->pixel < gemm->width)
        return;
    place->pixel = 0;
    if (++place->line < gemm->height)
        return;
    place->line = 0;
    place->image++;
}

static inline int64_t gemm_offset(struct gemm_strides strides, struct gemm_place place) {
    return place.image * strides.image + place.line * strides.line + place.pixel * strides.pixel;
}

#endif

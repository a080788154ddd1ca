#include "kernels/avx2.h"
#include "kernels/gemm/trim.h"

enum {
    MAX_ROWS = 1024,
    MAX_IMAGE_ROWS = 400,   /* A larger map has too little edge. */
    MIN_ROW_MACS = 1 << 16, /* Looking at a row takes some tens of cycles. */
    MIN_GROUP_ROWS = 4,     /* Fewer would not fill a tile. */
};

static bool may_pay(const struct gemm *gemm, const struct gemm_block *block) {
    struct gemm_shape shape = gemm->shape;
    return shape.taps > 1 && shape.taps <= UINT8_MAX && shape.depth >= (int64_t)sizeof(__m256i) &&
           shape.taps * shape.depth * block->columns >= MIN_ROW_MACS && block->rows <= MAX_ROWS &&
           gemm->height * gemm->width <= MAX_IMAGE_ROWS && !block->row_terms && !block->row_scales;
}

/* Whether `count` taps, `step` bytes apart, read only zeros. */
ALWAYS_INLINE bool are_zero(const uint8_t *tap, int64_t depth, int64_t count, int64_t step) {
    for (int64_t i = 0; i < count; i++) {
        __m256i any = load_256(tap + i * step + depth - sizeof any);
        if (!_mm256_testz_si256(any, any))
            return false;
        for (int64_t k = 0; k + (int64_t)sizeof any < depth; k += sizeof any)
            any = _mm256_or_si256(any, load_256(tap + i * step + k));
        if (!_mm256_testz_si256(any, any))
            return false;
    }
    return true;
}

/* A trim, as a number that is 0 for none. */
ALWAYS_INLINE uint32_t key_of(const struct gemm *gemm, int64_t height, const uint8_t *row) {
    int64_t depth = gemm->shape.depth, down = gemm->tap_line, across = gemm->tap_pixel;
    int64_t width = gemm->window_width;
    uint32_t top = 0, bottom = 0, left = 0, right = 0;
    for (; height > 1 && are_zero(row, depth, width, across); height--, top++)
        row += down;
    for (; height > 1 && are_zero(row + (height - 1) * down, depth, width, across); height--)
        bottom++;
    for (; width > 1 && are_zero(row, depth, height, down); width--, left++)
        row += across;
    for (; width > 1 && are_zero(row + (width - 1) * across, depth, height, down); width--)
        right++;
    return top | bottom << 8 | left << 16 | right << 24;
}

static void swap(const uint8_t **addresses, int64_t a, int64_t b) {
    const uint8_t *first = addresses[a];
    addresses[a] = addresses[b];
    addresses[b] = first;
}

int qrt_gemm_group_rows_avx2(const struct gemm *gemm, const struct gemm_block *block,
                             struct gemm_rows addresses, struct row_group *groups) {
    if (!may_pay(gemm, block))
        return 1;
    uint32_t keys[MAX_ROWS];
    int64_t end = block->rows, height = gemm->shape.taps / gemm->window_width;
    for (int64_t i = 0; i < end; i++)
        keys[i] = key_of(gemm, height, addresses.inputs[i]);

    /* Each trim that enough rows share takes them to the end of those that are left. */
    int count = 1;
    for (int64_t first = 0; first < end && count < GEMM_MAX_ROW_GROUPS;) {
        uint32_t key = keys[first], rows = 0;
        for (int64_t i = first; key && i < end; i++)
            rows += keys[i] == key;
        if (rows < MIN_GROUP_ROWS) {
            first++;
            continue;
        }
        for (int64_t i = end - 1; i >= first; i--) {
            if (keys[i] != key)
                continue;
            keys[i] = keys[--end];
            swap(addresses.inputs, i, end);
            swap((const uint8_t **)addresses.outputs, i, end);
            if (gemm->residual)
                swap(addresses.residuals, i, end);
        }
        groups[count++] = (struct row_group){
            end,
            rows,
            {(uint8_t)key, (uint8_t)(key >> 8), (uint8_t)(key >> 16), (uint8_t)(key >> 24)}};
    }
    groups[0].rows = end;
    return count;
}

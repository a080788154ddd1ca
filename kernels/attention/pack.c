/* Packing a u8 matrix at run time, in vectors of 16 bytes that every CPU can shuffle. */
#include "kernels/attention/attention.h"

#include <string.h>

typedef uint8_t bytes __attribute__((vector_size(16)));
typedef uint32_t quads __attribute__((vector_size(16)));

ALWAYS_INLINE bytes load_signed(const uint8_t *from) {
    bytes value;
    memcpy(&value, from, sizeof value);
    return value ^ PACKED_ZERO;
}

#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

/* Each alternates the elements of the low (0) or high (1) halves of a and b. */

ALWAYS_INLINE bytes zip_bytes(bytes a, bytes b, int half) {
    return half ? SHUFFLE(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)
                : SHUFFLE(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}

ALWAYS_INLINE quads zip_quads(quads a, quads b, int half) {
    return half ? SHUFFLE(a, b, 2, 6, 3, 7) : SHUFFLE(a, b, 0, 4, 1, 5);
}

/* Four steps of the depth, for a panel: those from `count` on are padding. */
ALWAYS_INLINE void weave_quad(const uint8_t *from, int64_t stride, int64_t count, int8_t *to) {
    bytes rows[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        rows[i] = i < count ? load_signed(from + i * stride) : (bytes){0};
    UNROLL
    for (int i = 0; i < 4; i++) {
        bytes woven = zip_bytes(zip_bytes(rows[0], rows[2], i / 2),
                                zip_bytes(rows[1], rows[3], i / 2), i % 2);
        memcpy(to + i * sizeof woven, &woven, sizeof woven);
    }
}

static void pack_rows(struct byte_matrix m, int8_t *to) {
    for (int64_t column = 0; column < m.columns; column += CHANNEL_BLOCK) {
        int64_t k = 0;
        for (; k + 4 <= m.depth; k += 4, to += GEMM_QUAD_BYTES)
            weave_quad(m.data + k * m.depth_stride + column, m.depth_stride, 4, to);
        if (k < m.depth) {
            weave_quad(m.data + k * m.depth_stride + column, m.depth_stride, m.depth - k, to);
            to += GEMM_QUAD_BYTES;
        }
    }
}

/* Up to 16 steps of the depth, from `k`, for four columns. */
ALWAYS_INLINE void transpose_quads(const uint8_t *const columns[4], int64_t k, int64_t count,
                                   int8_t *to) {
    const bytes places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    quads v[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        v[i] = (quads)(load_signed(columns[i] + k) & (bytes)(places < (uint8_t)count));
    UNROLL
    for (int i = 0; i < 4; i++) {
        quads row = zip_quads(zip_quads(v[0], v[2], i / 2), zip_quads(v[1], v[3], i / 2), i % 2);
        if (4 * i < count)
            memcpy(to + (k / 4 + i) * GEMM_QUAD_BYTES, &row, sizeof row);
    }
}

static void pack_columns(struct byte_matrix m, int8_t *packed) {
    const int64_t panel_bytes = gemm_panel_bytes((struct gemm_shape){m.columns, 1, m.depth});
    for (int64_t column = 0; column < m.columns; column += 4) {
        int8_t *to = packed + column / CHANNEL_BLOCK * panel_bytes + column % CHANNEL_BLOCK * 4;
        const uint8_t *columns[4];
        UNROLL
        for (int i = 0; i < 4; i++)
            columns[i] = m.data + min_i64(column + i, m.columns - 1) * m.column_stride;
        int64_t k = 0;
        for (; k + 16 <= m.depth; k += 16)
            transpose_quads(columns, k, 16, to);
        if (k < m.depth)
            transpose_quads(columns, k, m.depth - k, to);
    }
}

void qrt_pack_bytes(const struct byte_matrix *matrix, int8_t *packed) {
    if (matrix->column_stride == 1)
        pack_rows(*matrix, packed);
    else
        pack_columns(*matrix, packed);
}

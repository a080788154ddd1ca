/* Packing a u8 matrix at run time, in vectors of 16 bytes that every CPU can shuffle. */
#include "kernels/attention/attention.h"

#include <string.h>

typedef uint8_t bytes __attribute__((vector_size(16)));
typedef uint16_t pairs __attribute__((vector_size(16)));
typedef uint32_t quads __attribute__((vector_size(16)));

ALWAYS_INLINE bytes load_signed(const uint8_t *from) {
    bytes value;
    memcpy(&value, from, sizeof value);
    return value ^ PACKED_ZERO;
}

/* Each alternates the elements of the low (0) or high (1) halves of a and b. */

ALWAYS_INLINE pairs zip_bytes(bytes a, bytes b, int half) {
    const int i = 8 * half;
    return (pairs)(bytes){a[i],     b[i],     a[i + 1], b[i + 1], a[i + 2], b[i + 2],
                          a[i + 3], b[i + 3], a[i + 4], b[i + 4], a[i + 5], b[i + 5],
                          a[i + 6], b[i + 6], a[i + 7], b[i + 7]};
}

ALWAYS_INLINE quads zip_pairs(pairs a, pairs b, int half) {
    const int i = 4 * half;
    return (quads)(pairs){a[i], b[i], a[i + 1], b[i + 1], a[i + 2], b[i + 2], a[i + 3], b[i + 3]};
}

ALWAYS_INLINE quads zip_quads(quads a, quads b, int half) {
    const int i = 2 * half;
    return (quads){a[i], b[i], a[i + 1], b[i + 1]};
}

/* Four steps of the depth, for a panel: those from `count` on are padding. */
ALWAYS_INLINE void weave_quad(const uint8_t *from, int64_t stride, int64_t count, int8_t *to) {
    bytes rows[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        rows[i] = i < count ? load_signed(from + i * stride) : (bytes){0};
    UNROLL
    for (int i = 0; i < 4; i++) {
        quads woven = zip_pairs(zip_bytes(rows[0], rows[1], i / 2),
                                zip_bytes(rows[2], rows[3], i / 2), i % 2);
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

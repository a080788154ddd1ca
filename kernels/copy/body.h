/* The copy kernel, on vectors of 16 bytes. The path's file defines the three shuffles.
 *
 * A last vector that would reach past the block is moved back to end with it, so some elements are
 * copied twice and none outside is touched. */
#ifndef QRT_KERNELS_COPY_BODY_H
#define QRT_KERNELS_COPY_BODY_H

#include "kernels/copy/copy.h"

#include <string.h>

enum {
    VECTOR = 16,
    LONG_RUN = 256, /* Bytes. From here on, libc is faster. */
    MAX_WOVEN = 4,
    NO_BYTE = 0x80,
};

typedef uint8_t bytes __attribute__((vector_size(VECTOR)));

/* Alternate the elements, of 1 or 4 bytes, in the low or the high halves of a and b. */
ALWAYS_INLINE bytes zip_low(bytes a, bytes b, int size);
ALWAYS_INLINE bytes zip_high(bytes a, bytes b, int size);

/* from[places[i]], or 0 for NO_BYTE. */
ALWAYS_INLINE bytes pick(bytes from, bytes places);

struct move {
    struct plane from, to;
    int64_t rows, width;
};

ALWAYS_INLINE bytes load(const uint8_t *from) {
    bytes value;
    memcpy(&value, from, VECTOR);
    return value;
}

ALWAYS_INLINE void store(uint8_t *to, bytes value) {
    memcpy(to, &value, VECTOR);
}

/* Where the next piece of `size` starts, after the one at `at`, or `length` when all is done. */
ALWAYS_INLINE int64_t next_piece(int64_t at, int64_t size, int64_t length) {
    return at + size == length ? length : min_i64(at + size, length - size);
}

ALWAYS_INLINE void copy_ends(uint8_t *to, const uint8_t *from, size_t length, size_t size) {
    memmove(to, from, size);
    memmove(to + (length - size), from + (length - size), size);
}

ALWAYS_INLINE void copy_few(uint8_t *to, const uint8_t *from, size_t length) {
    if (length >= 8)
        copy_ends(to, from, length, 8);
    else if (length >= 4)
        copy_ends(to, from, length, 4);
    else if (length >= 2)
        copy_ends(to, from, length, 2);
    else
        *to = *from;
}

static void copy_rows(struct move m) {
    const int64_t length = m.width * m.to.step;
    for (int64_t y = 0; y < m.rows; y++) {
        const uint8_t *from = m.from.data + y * m.from.stride;
        uint8_t *to = m.to.data + y * m.to.stride;
        if (length >= LONG_RUN)
            memmove(to, from, (size_t)length);
        else if (length < VECTOR)
            copy_few(to, from, (size_t)length);
        else
            for (int64_t x = 0; x < length; x = next_piece(x, VECTOR, length))
                store(to + x, load(from + x));
    }
}

ALWAYS_INLINE void fill_rows(struct move m, int size) {
    const int64_t length = m.width * size;
    for (int64_t y = 0; y < m.rows; y++) {
        const uint8_t *from = m.from.data + y * m.from.stride;
        uint8_t *to = m.to.data + y * m.to.stride;
        bytes value = {0};
        bytes places;
        memcpy(&value, from, (size_t)size);
        UNROLL
        for (int i = 0; i < VECTOR; i++)
            places[i] = (uint8_t)(i % size);
        const bytes pattern = pick(value, places);
        if (size == 1 && length >= LONG_RUN) {
            memset(to, *from, (size_t)length);
        } else if (length < VECTOR) {
            copy_few(to, (const uint8_t *)&pattern, (size_t)length % VECTOR);
        } else {
            for (int64_t x = 0; x < length - VECTOR; x += VECTOR)
                store(to + x, pattern);
            store(to + length - VECTOR, pattern);
        }
    }
}

/* Zipping vector i with vector i + n / 2, log2(n) times over, transposes n of them. */
ALWAYS_INLINE void transpose_square(const struct move *m, int64_t y, int64_t x, int size) {
    const int n = VECTOR / size;
    const uint8_t *from = m->from.data + x * m->from.step + y * size;
    uint8_t *to = m->to.data + y * m->to.stride + x * size;
    const int rounds = size == 1 ? 4 : 2;
    bytes v[2][VECTOR];
    UNROLL
    for (int i = 0; i < n; i++, from += m->from.step)
        v[0][i] = load(from);
    UNROLL
    for (int round = 0; round < rounds; round++) {
        const bytes *in = v[round % 2];
        bytes *out = v[1 - round % 2];
        UNROLL
        for (int i = 0; i < n / 2; i++) {
            out[2 * i] = zip_low(in[i], in[i + n / 2], size);
            out[2 * i + 1] = zip_high(in[i], in[i + n / 2], size);
        }
    }
    UNROLL
    for (int i = 0; i < n; i++, to += m->to.stride)
        store(to, v[0][i]);
}

ALWAYS_INLINE void transpose(struct move m, int size) {
    const int n = VECTOR / size;
    for (int64_t y = 0; y < m.rows; y = next_piece(y, n, m.rows))
        for (int64_t x = 0; x < m.width; x = next_piece(x, n, m.width))
            transpose_square(&m, y, x, size);
}

/* To weave is to turn `count` planes into pixels of `count` elements; to unweave is the reverse.
 * Either way `count` vectors become `count` others: this is what vector `out` takes from vector
 * `in`. All the arguments are constants, so it folds to one. */
ALWAYS_INLINE bytes woven_places(int out, int in, int count, int size, bool weave) {
    const int n = VECTOR / size;
    bytes places;
    UNROLL
    for (int i = 0; i < VECTOR; i++) {
        int to = out * n + i / size;
        int from = weave ? to % count * n + to / count : to % n * count + to / n;
        places[i] = from / n == in ? (uint8_t)(from % n * size + i % size) : NO_BYTE;
    }
    return places;
}

ALWAYS_INLINE void weave_planes(struct move m, int count, int size, bool weave) {
    const int64_t pixels = weave ? m.rows : m.width;
    for (int64_t at = 0; at < pixels; at = next_piece(at, VECTOR / size, pixels)) {
        const uint8_t *from = m.from.data + at * (weave ? size : count * size);
        uint8_t *to = m.to.data + at * (weave ? count * size : size);
        bytes v[MAX_WOVEN];
        UNROLL
        for (int in = 0; in < count; in++)
            v[in] = load(from + in * (weave ? m.from.step : VECTOR));
        UNROLL
        for (int out = 0; out < count; out++) {
            bytes result = {0};
            UNROLL
            for (int in = 0; in < count; in++)
                result |= pick(v[in], woven_places(out, in, count, size, weave));
            store(to + out * (weave ? VECTOR : m.to.stride), result);
        }
    }
}

ALWAYS_INLINE bool try_weave(struct move m, int size, bool weave) {
    const int64_t count = weave ? m.width : m.rows;
    const int64_t pixels = weave ? m.rows : m.width;
    if (pixels < VECTOR / size || (weave ? m.to.stride : m.from.step) != count * size)
        return false;
    if (count == 2)
        weave_planes(m, 2, size, weave);
    else if (count == 3)
        weave_planes(m, 3, size, weave);
    else if (count == 4 && size == 1)
        weave_planes(m, 4, size, weave);
    else
        return false;
    return true;
}

/* The output's rows are contiguous, and the input's are not. */
ALWAYS_INLINE bool try_rearrange(struct move m, int size) {
    if (m.from.step == 0)
        fill_rows(m, size);
    else if (m.from.stride != size)
        return false;
    else if (min_i64(m.rows, m.width) >= VECTOR / size)
        transpose(m, size);
    else
        return try_weave(m, size, true) || try_weave(m, size, false);
    return true;
}

ALWAYS_INLINE struct plane flipped(struct plane plane) {
    return (struct plane){plane.data, plane.step, plane.stride, plane.element_bytes};
}

static void run_copy(const struct block *block) {
    struct move m = {block->inputs[0], block->output, block->rows, block->width};
    const int64_t size = m.to.element_bytes;
    if (m.to.step != size && m.rows > 1)
        m = (struct move){flipped(m.from), flipped(m.to), m.width, m.rows};
    if (m.to.step == size) {
        if (m.from.step == size) {
            copy_rows(m);
            return;
        }
        if ((size == 1 && try_rearrange(m, 1)) || (size == 4 && try_rearrange(m, 4)))
            return;
    }
    qrt_copy_elements(block);
}

#endif

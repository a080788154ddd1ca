/* The loop that applies a formula to every element of a block.
 *
 * The family that includes this defines `struct formula` and `evaluate`. Where it passes constant
 * forms, the loop is compiled for them alone; otherwise it branches on them as it goes. */
#ifndef QRT_KERNELS_LANES_MAP_H
#define QRT_KERNELS_LANES_MAP_H

#include "kernels/block.h"
#include "kernels/lanes/lanes.h"

enum { INPUT_AHEAD = 1024 }; /* Bytes. */

struct formula;
ALWAYS_INLINE floats evaluate(const struct formula *formula, const floats *inputs);

/* What a row of a plane holds. With a step of 0, it is one value. */
enum form { ABSENT, BYTES, FLOATS, ONE_BYTE, ONE_FLOAT };

struct forms {
    enum form output, inputs[BLOCK_MAX_INPUTS];
};

ALWAYS_INLINE enum form form_of(struct plane plane) {
    if (plane.element_bytes == 1)
        return plane.step ? BYTES : ONE_BYTE;
    return plane.step ? FLOATS : ONE_FLOAT;
}

ALWAYS_INLINE struct forms forms_of(const struct block *block, int input_count) {
    struct forms forms = {.output = form_of(block->output)};
    for (int i = 0; i < input_count; i++)
        forms.inputs[i] = form_of(block->inputs[i]);
    return forms;
}

ALWAYS_INLINE bool same_forms(struct forms a, struct forms b) {
    return a.output == b.output && a.inputs[0] == b.inputs[0] && a.inputs[1] == b.inputs[1] &&
           a.inputs[2] == b.inputs[2];
}

/* A stretch of a row: `vectors` vectors from column x, with `count` elements in each. */
struct stretch {
    int64_t x;
    int vectors;
    int64_t count;
};

ALWAYS_INLINE floats load_form(const uint8_t *row, enum form form, int64_t x, int64_t count) {
    if (form == BYTES)
        return load_bytes(row + x, count);
    if (form == FLOATS)
        return load_floats((const float *)row + x, count);
    if (form == ONE_FLOAT)
        return splat(*(const float *)row);
    return splat(form == ONE_BYTE ? (float)*row : 0);
}

ALWAYS_INLINE void map_stretch(const struct block *row, struct forms forms,
                               const struct formula *formula, struct clamp clamp,
                               struct stretch at) {
    /* A model's input arrives cold, and in planes whose short rows outwit the CPU's guess. */
    if (forms.inputs[0] == FLOATS && forms.output == BYTES)
        prefetch_batch((const float *)row->inputs[0].data + at.x, INPUT_AHEAD);
    floats results[BATCH_VECTORS];
    UNROLL
    for (int v = 0; v < BATCH_VECTORS; v++) {
        if (v >= at.vectors)
            continue;
        floats inputs[BLOCK_MAX_INPUTS];
        UNROLL
        for (int i = 0; i < BLOCK_MAX_INPUTS; i++)
            inputs[i] = load_form(row->inputs[i].data, forms.inputs[i], at.x + v * LANES, at.count);
        results[v] = evaluate(formula, inputs);
        if (forms.output == FLOATS)
            store_floats((float *)row->output.data + at.x + v * LANES,
                         finish_floats(results[v], clamp), at.count);
    }
    if (forms.output == FLOATS)
        return;
    if (at.vectors == BATCH_VECTORS)
        store_byte_batch(row->output.data + at.x, results, clamp);
    else
        store_bytes(row->output.data + at.x, results[0], at.count, clamp);
}

/* The output may be one of the inputs. */
ALWAYS_INLINE void map_block(const struct block *block, struct forms forms,
                             const struct formula *formula, struct clamp clamp) {
    /* A copy, which no store can change, stays in registers. */
    struct block row = *block;
    for (int64_t y = 0; y < row.rows; y++) {
        row.output.data = block->output.data + y * row.output.stride;
        UNROLL
        for (int i = 0; i < BLOCK_MAX_INPUTS; i++)
            if (forms.inputs[i] != ABSENT)
                row.inputs[i].data = block->inputs[i].data + y * row.inputs[i].stride;
        int64_t x = 0;
        for (; x + BATCH <= row.width; x += BATCH)
            map_stretch(&row, forms, formula, clamp, (struct stretch){x, BATCH_VECTORS, LANES});
        for (; x + LANES <= row.width; x += LANES)
            map_stretch(&row, forms, formula, clamp, (struct stretch){x, 1, LANES});
        if (x < row.width)
            map_stretch(&row, forms, formula, clamp, (struct stretch){x, 1, row.width - x});
    }
}

/* Maps the block, with a loop of its own, if its forms are the constant `wanted`. */
ALWAYS_INLINE bool map_if(const struct block *block, struct forms forms, struct forms wanted,
                          const struct formula *formula, struct clamp clamp) {
    if (!same_forms(forms, wanted))
        return false;
    map_block(block, wanted, formula, clamp);
    return true;
}

#endif

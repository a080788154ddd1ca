/* Moving real values from one storage to another, in as few steps as will do. */
#ifndef QRT_CALIB_PACK_TRANSFER_H
#define QRT_CALIB_PACK_TRANSFER_H

#include "calib/graph/quantization.h"
#include "calib/pack/lowering.h"

struct operand {
    struct view view;
    const struct quantization *quantization;
};

static inline struct operand read_operand(struct lowering *lowering, const struct value *value) {
    return (struct operand){qrt_read(lowering, value), value->quantization};
}

static inline struct operand write_operand(struct lowering *lowering, const struct value *value) {
    return (struct operand){qrt_write(lowering, value), value->quantization};
}

/* A new f32 buffer in the shape of `like`. */
struct operand qrt_float_operand(struct lowering *lowering, const struct view *like);

/* The constants of STEP_AFFINE and STEP_REDUCE. */
struct stored_map {
    struct view scales, offsets;
};

/* Restates `map`, which is on real values and along the last axis, on stored ones. NULL is the
 * identity. */
struct stored_map qrt_emit_map(struct lowering *lowering, const struct quantization *from,
                               const struct affine_attributes *map, const struct quantization *to);

/* to = clamp(map(from)), on real values. */
void qrt_emit_transfer(struct lowering *lowering, struct operand from,
                       const struct affine_attributes *map, struct clamp clamp, struct operand to);

/* The same values in f32. */
struct operand qrt_as_float(struct lowering *lowering, struct operand from);

#endif

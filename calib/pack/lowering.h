/* What an op lowers itself with. It asks for views of its values in the form that its step needs,
 * and the lowering copies only where no such view exists. */
#ifndef QRT_CALIB_PACK_LOWERING_H
#define QRT_CALIB_PACK_LOWERING_H

#include "calib/ops/ops.h"
#include "calib/pack/view.h"

struct lowering {
    struct graph *graph;
    struct dim_table *dims;
    struct writer *writer;
    const struct node *node; /* Being lowered: its steps take its name. */
    bool in_place;           /* Whether one value may be written inside another. */
    struct home *homes;      /* By value id. */
    buffer_id *callers;      /* The buffers that belong to the plan's caller, and have no slack. */
    int caller_count;
    uint32_t stretch; /* From 1, and one more for each block that has been left. */
};

/* Wishes, for an op's `place`. */

/* Asks for an image to be written with room for a border. */
void qrt_wish_border(struct lowering *lowering, const struct value *image,
                     const struct padding *padding);

/* Asks for `part` to be written straight into `whole`, at `origin`. */
void qrt_wish_inside(struct lowering *lowering, const struct value *part, const struct value *whole,
                     const dim_id *origin);

/* Asks for `value` to be written where `reshaped` is to lie, if that is inside another value. */
void qrt_wish_reshaped(struct lowering *lowering, const struct value *value,
                       const struct value *reshaped);

/* Reading. */

/* The value where it lies: for steps that take any layout and read exactly. */
struct view qrt_read(struct lowering *lowering, const struct value *value);

/* `view`, or a dense copy of it, with slack and a last stride of 1. */
struct view qrt_as_rows(struct lowering *lowering, struct view view);
struct view qrt_read_rows(struct lowering *lowering, const struct value *value);

/* `view`, or a dense copy of it, in another shape. */
struct view qrt_as_shape(struct lowering *lowering, struct view view, const struct shape *shape);

/* An image with a border of real zeros around it. With `dense_rows`, no gap parts its pixels. */
struct view qrt_read_padded(struct lowering *lowering, const struct value *image,
                            const struct padding *padding, bool dense_rows);

/* Writing. Each node's output gets exactly one of these. */

/* Where the value is to be written; its last stride is 1. */
struct view qrt_write(struct lowering *lowering, const struct value *value);
struct view qrt_write_as(struct lowering *lowering, const struct value *value,
                         const struct shape *shape);

/* Says that the value already lies at `view`. */
void qrt_alias(struct lowering *lowering, const struct value *value, struct view view);

/* Whether `part` was written at `place`, as qrt_wish_inside asked. */
bool qrt_lies_at(const struct lowering *lowering, const struct value *part,
                 const struct view *place);

/* Whether `value` was written as qrt_wish_reshaped asked. */
bool qrt_lies_reshaped(const struct lowering *lowering, const struct value *value);

/* Where the output of quantize_rows keeps the grids of its rows. */
struct row_grids {
    struct view scales, zero_points;
};
struct row_grids *qrt_row_grids(struct lowering *lowering, const struct value *value);

/* Steps. */

/* Adds a step under the node's name. Its inputs follow its output. */
#define EMIT(lowering, step_code, step_params, output, ...)                                        \
    qrt_emit(lowering, (struct step_draft){.code = (step_code),                                    \
                                           .params = (step_params),                                \
                                           .inputs = {__VA_ARGS__},                                \
                                           .outputs = {output}})
void qrt_emit(struct lowering *lowering, struct step_draft step);

/* A constant of rank 1. The writer keeps `data`. */
struct view qrt_emit_vector(struct lowering *lowering, qrt_type type, int64_t length,
                            const void *data);

/* For the packer itself, in this order: the plan's inputs, its outputs, and its end. */
struct lowering *qrt_lowering_create(struct graph *graph, struct writer *writer, bool in_place);
void qrt_lowering_input(struct lowering *lowering, const struct value *value, struct view view);
void qrt_lowering_output(struct lowering *lowering, const struct value *value, struct view view);
void qrt_lowering_deliver(struct lowering *lowering, const struct value *value, struct view view);

/* Forgets the copies and borders that steps have made, since a block's steps may not have run. */
void qrt_lowering_leave_block(struct lowering *lowering);

#endif

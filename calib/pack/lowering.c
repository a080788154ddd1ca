/* Where each value lives. Values that are written inside one another form a tree, whose root owns
 * the buffer. Parts that lie side by side along the channels share the root's border. */
#include "calib/pack/lowering.h"

#include "calib/graph/quantization.h"
#include "calib/ops/build.h"

#include <string.h>

struct home {
    struct padding border;     /* The widest that a reader wished for. */
    struct padding room;       /* For a root: the widest border in its tree. */
    const struct value *whole; /* The value that it should be written into, and where. */
    dim_id origin[QRT_MAX_RANK];
    const struct value *reshaped; /* The same elements, whose place it should share. */
    struct view output; /* The caller's buffer, if the value may be written straight there. */
    struct view view;   /* Its type is 0 until the value has a place. */
    struct view rows;   /* What qrt_read_rows made of it. */
    struct row_grids row_grids;
    uint32_t rows_stretch, border_stretch; /* In which those were made, and its border filled. */
    bool has_room;
};

static struct home *home_of(const struct lowering *lowering, const struct value *value) {
    return &lowering->homes[value->id];
}

struct row_grids *qrt_row_grids(struct lowering *lowering, const struct value *value) {
    return &home_of(lowering, value)->row_grids;
}

static void widen(struct dim_table *dims, struct padding *padding, const struct padding *other) {
    for (int axis = 0; axis < 2; axis++) {
        padding->before[axis] = qrt_dim_max(dims, padding->before[axis], other->before[axis]);
        padding->after[axis] = qrt_dim_max(dims, padding->after[axis], other->after[axis]);
    }
}

void qrt_wish_border(struct lowering *lowering, const struct value *image,
                     const struct padding *padding) {
    widen(lowering->dims, &home_of(lowering, image)->border, padding);
}

void qrt_wish_inside(struct lowering *lowering, const struct value *part, const struct value *whole,
                     const dim_id *origin) {
    struct home *home = home_of(lowering, part);
    /* The part may be written before the whole's size is known. */
    if (!lowering->in_place || home->whole || qrt_shape_is_measured(lowering->graph, &whole->shape))
        return;
    home->whole = whole;
    memcpy(home->origin, origin, (size_t)part->shape.rank * sizeof *origin);
}

void qrt_wish_reshaped(struct lowering *lowering, const struct value *value,
                       const struct value *reshaped) {
    home_of(lowering, value)->reshaped = reshaped;
}

/* Hands a value's border up to its root. Where a whole has other pixels in the way, the part stays
 * outside it. Parts come before their wholes, so one pass in running order reaches every root. */
static void settle_border(struct lowering *lowering, const struct value *value) {
    struct home *home = home_of(lowering, value);
    widen(lowering->dims, &home->room, &home->border);
    if (!home->whole || qrt_is_unpadded(&home->room))
        return;
    if (memcmp(value->shape.dims, home->whole->shape.dims, 3 * sizeof(dim_id)) == 0)
        widen(lowering->dims, &home_of(lowering, home->whole)->room, &home->room);
    else
        home->whole = NULL;
}

struct lowering *qrt_lowering_create(struct graph *graph, struct writer *writer, bool in_place) {
    struct lowering *lowering = NEW(graph->region, struct lowering, 1);
    *lowering = (struct lowering){
        .graph = graph,
        .dims = graph->dims,
        .writer = writer,
        .in_place = in_place,
        .homes = NEW(graph->region, struct home, graph->value_count),
        .stretch = 1,
    };
    for (const struct node *node = graph->first; node; node = node->next)
        if (node->op->place)
            node->op->place(lowering, node);
    for (const struct node *node = graph->first; node; node = node->next)
        for (int i = 0; i < node->output_count; i++)
            settle_border(lowering, node->outputs[i]);
    return lowering;
}

void qrt_lowering_input(struct lowering *lowering, const struct value *value, struct view view) {
    APPEND(lowering->graph->region, lowering->callers, lowering->caller_count, view.buffer);
    qrt_alias(lowering, value, view);
}

void qrt_lowering_output(struct lowering *lowering, const struct value *value, struct view view) {
    APPEND(lowering->graph->region, lowering->callers, lowering->caller_count, view.buffer);
    struct home *home = home_of(lowering, value);
    if (value->use_count == 1 && qrt_is_unpadded(&home->room))
        home->output = view;
}

void qrt_lowering_deliver(struct lowering *lowering, const struct value *value, struct view view) {
    lowering->node = value->producer;
    if (!qrt_lies_at(lowering, value, &view))
        EMIT(lowering, STEP_COPY, NULL, view, qrt_read(lowering, value));
}

void qrt_lowering_leave_block(struct lowering *lowering) {
    lowering->stretch++;
}

void qrt_emit(struct lowering *lowering, struct step_draft step) {
    step.name = lowering->node ? lowering->node->name : "output";
    qrt_writer_step(lowering->writer, &step);
}

struct view qrt_emit_vector(struct lowering *lowering, qrt_type type, int64_t length,
                            const void *data) {
    return qrt_writer_constant(lowering->writer, (struct array){type, {1, {length}}, (void *)data});
}

/* Grows an image's view by `padding`, over memory that must be there. */
static struct view with_padding(struct dim_table *dims, struct view image,
                                const struct padding *padding) {
    dim_id origin[4] = {0};
    struct shape shape = image.shape;
    for (int axis = 0; axis < 2; axis++) {
        origin[1 + axis] = qrt_dim_subtract(dims, DIM_ZERO, padding->before[axis]);
        dim_id both = qrt_dim_add(dims, padding->before[axis], padding->after[axis]);
        shape.dims[1 + axis] = qrt_dim_add(dims, shape.dims[1 + axis], both);
    }
    return qrt_view_window(dims, image, origin, &shape);
}

/* A new buffer for `value`, with `room` around it. */
static struct view allocate(struct lowering *lowering, const struct value *value,
                            const struct padding *room) {
    if (qrt_is_unpadded(room))
        return qrt_writer_temporary(lowering->writer, value->type, value->shape);
    struct shape outer =
        with_padding(lowering->dims, (struct view){.shape = value->shape}, room).shape;
    return qrt_view_window(
        lowering->dims, qrt_writer_temporary(lowering->writer, value->type, outer),
        (dim_id[]){DIM_ZERO, room->before[0], room->before[1], DIM_ZERO}, &value->shape);
}

/* False if the wish cannot be met, or would save no copy. */
static bool share_reshaped_place(struct lowering *lowering, const struct value *value) {
    struct home *home = home_of(lowering, value);
    if (!home->reshaped || !home_of(lowering, home->reshaped)->whole)
        return false;
    struct view view = qrt_write(lowering, home->reshaped);
    if (!qrt_view_reshape(lowering->dims, &view, &value->shape) ||
        view.strides[value->shape.rank - 1] != DIM_ONE)
        return false;
    qrt_alias(lowering, value, view);
    return true;
}

bool qrt_lies_reshaped(const struct lowering *lowering, const struct value *value) {
    const struct home *home = home_of(lowering, value);
    const struct view *place = home->reshaped ? &home_of(lowering, home->reshaped)->view : NULL;
    return place && place->type && place->buffer == home->view.buffer &&
           place->offset == home->view.offset;
}

struct view qrt_write(struct lowering *lowering, const struct value *value) {
    struct home *home = home_of(lowering, value);
    if (home->view.type || share_reshaped_place(lowering, value))
        return home->view;
    if (home->whole)
        home->view = qrt_view_window(lowering->dims, qrt_write(lowering, home->whole), home->origin,
                                     &value->shape);
    else
        home->view = home->output.type ? home->output : allocate(lowering, value, &home->room);
    home->has_room = true;
    return home->view;
}

struct view qrt_write_as(struct lowering *lowering, const struct value *value,
                         const struct shape *shape) {
    struct view view = qrt_write(lowering, value);
    bool fits = qrt_view_reshape(lowering->dims, &view, shape);
    int last = shape->rank - 1;
    if (fits && (shape->dims[last] == DIM_ONE || view.strides[last] == DIM_ONE))
        return view;
    view = qrt_writer_temporary(lowering->writer, value->type, *shape);
    qrt_alias(lowering, value, qrt_as_shape(lowering, view, &value->shape));
    return view;
}

void qrt_alias(struct lowering *lowering, const struct value *value, struct view view) {
    home_of(lowering, value)->view = view;
    home_of(lowering, value)->has_room = false;
}

bool qrt_lies_at(const struct lowering *lowering, const struct value *part,
                 const struct view *place) {
    const struct view *view = &home_of(lowering, part)->view;
    return view->type && view->buffer == place->buffer && view->offset == place->offset &&
           memcmp(view->strides, place->strides, (size_t)part->shape.rank * sizeof(dim_id)) == 0;
}

struct view qrt_read(struct lowering *lowering, const struct value *value) {
    struct home *home = home_of(lowering, value);
    if (!home->view.type)
        home->view = qrt_writer_constant(lowering->writer, qrt_value_array(lowering->graph, value));
    return home->view;
}

static struct view dense_copy(struct lowering *lowering, struct view view) {
    struct view copy = qrt_writer_temporary(lowering->writer, view.type, view.shape);
    EMIT(lowering, STEP_COPY, NULL, copy, view);
    return copy;
}

struct view qrt_as_rows(struct lowering *lowering, struct view view) {
    int last = view.shape.rank - 1;
    bool fits = last < 0 || view.shape.dims[last] == DIM_ONE || view.strides[last] == DIM_ONE;
    for (int i = 0; i < lowering->caller_count; i++)
        fits = fits && view.buffer != lowering->callers[i];
    return fits ? view : dense_copy(lowering, view);
}

struct view qrt_read_rows(struct lowering *lowering, const struct value *value) {
    struct home *home = home_of(lowering, value);
    if (home->rows_stretch != lowering->stretch)
        home->rows = qrt_as_rows(lowering, qrt_read(lowering, value));
    home->rows_stretch = lowering->stretch;
    return home->rows;
}

struct view qrt_as_shape(struct lowering *lowering, struct view view, const struct shape *shape) {
    if (!qrt_view_reshape(lowering->dims, &view, shape)) {
        view = dense_copy(lowering, view);
        qrt_view_reshape(lowering->dims, &view, shape);
    }
    return view;
}

static void fill_border(struct lowering *lowering, const struct value *image, struct view inside,
                        const struct padding *border) {
    struct border_params params = {
        .before = {DIM_ZERO, border->before[0], border->before[1]},
        .after = {DIM_ZERO, border->after[0], border->after[1]},
        .value = (float)qrt_channel_grid(image->quantization, 0).zero_point,
    };
    if (!qrt_is_unpadded(border))
        EMIT(lowering, STEP_BORDER, &params, with_padding(lowering->dims, inside, border), {0});
}

struct view qrt_read_padded(struct lowering *lowering, const struct value *image,
                            const struct padding *padding, bool dense_rows) {
    struct home *home = home_of(lowering, image);
    bool padded = !qrt_is_unpadded(padding);
    struct view view = padded ? qrt_read(lowering, image) : qrt_read_rows(lowering, image);
    if ((padded && !home->has_room) || (dense_rows && view.strides[2] != view.shape.dims[3])) {
        struct view copy = allocate(lowering, image, padding);
        EMIT(lowering, STEP_COPY, NULL, copy, view);
        fill_border(lowering, image, copy, padding);
        view = copy;
    } else if (padded && home->border_stretch != lowering->stretch) {
        fill_border(lowering, image, view, &home->border);
        home->border_stretch = lowering->stretch;
    }
    return with_padding(lowering->dims, view, padding);
}

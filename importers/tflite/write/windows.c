/* Pools and resizes, which keep their input's grid; and the padding of windows. */
#include "calib/ops/build.h"
#include "importers/export/resize.h"
#include "importers/tflite/write/writer.h"

/* How far the windows reach beyond each edge of an image, along its axis 0 or 1. */
static void find_overhang(const struct lite_writer *writer, const struct lite_windows *windows,
                          int64_t size, int axis, int64_t edges[2]) {
    int64_t covered = (windows->output.dims[1 + axis] - 1) * windows->window->stride[axis] +
                      qrt_window_reach(windows->window, axis);
    edges[0] = writer->dims[windows->padding->before[axis]];
    edges[1] = max_i64(covered - size - edges[0], 0);
}

enum tflite_padding qrt_lite_pad_windows(struct lite_writer *writer, struct lite *image,
                                         const struct lite_windows *windows) {
    int64_t edges[QRT_MAX_RANK][2] = {{0}};
    bool valid = true, same = windows->same_suits;
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = image->shape.dims[1 + axis], *edge = edges[1 + axis];
        int64_t stride = windows->window->stride[axis], count = divide_up(size, stride);
        int64_t total = (count - 1) * stride + qrt_window_reach(windows->window, axis) - size;
        find_overhang(writer, windows, size, axis, edge);
        valid &= edge[0] == 0 && edge[1] == 0;
        same &= windows->output.dims[1 + axis] == count && edge[0] == max_i64(total, 0) / 2;
    }
    if (!valid && !same)
        *image = qrt_lite_pad(writer, *image, edges, windows->fill);
    return !valid && same ? PADDING_SAME : PADDING_VALID;
}

/* Pools. */

/* How many of a window's taps an average counts, along one axis. */
static int64_t counted_taps(const struct lite_writer *writer, const struct node *node, int axis,
                            int64_t position) {
    const struct pool_attributes *pool = node->attributes;
    int64_t before = writer->dims[pool->padding.before[axis]];
    int64_t size = lite_shape(writer, node->inputs[0]).dims[1 + axis];
    int64_t start = position * pool->window.stride[axis] - before;
    int64_t end = start + pool->window.size[axis];
    if (pool->count_padding)
        return min_i64(end, size + writer->dims[pool->padding.after[axis]]) - start;
    return max_i64(min_i64(end, size) - max_i64(start, 0), 1);
}

/* An average over an image that has been padded counts every tap. This mends those that should not.
 */
static struct lite recount(struct lite_writer *writer, const struct node *node, struct lite y) {
    const uint32_t *size = ((const struct pool_attributes *)node->attributes)->window.size;
    int64_t height = y.shape.dims[1], width = y.shape.dims[2];
    struct array factors =
        qrt_array_create(writer->region, QRT_F32, (qrt_shape){4, {1, height, width, 1}});
    bool needed = false;
    for (int64_t i = 0; i < height * width; i++) {
        int64_t counted =
            counted_taps(writer, node, 0, i / width) * counted_taps(writer, node, 1, i % width);
        ((float *)factors.data)[i] = (float)size[0] * (float)size[1] / (float)counted;
        needed |= counted != (int64_t)size[0] * size[1];
    }
    return needed ? qrt_lite_op(writer, (struct lite_op){TFL_MUL, y.shape, .grid = y.grid},
                                LITES(y, qrt_lite_reals(writer, factors, NO_GRID)))
                  : y;
}

static void write_pool(struct lite_writer *writer, const struct node *node) {
    const struct pool_attributes *pool = node->attributes;
    const struct window *window = &pool->window;
    bool is_max = node->op == &qrt_op_max_pool;
    struct lite x = qrt_lite_read(writer, node->inputs[0]);
    struct lite_windows windows = {window, &pool->padding, lite_shape(writer, node->outputs[0]),
                                   is_max ? -INFINITY : 0, is_max || !pool->count_padding};
    enum tflite_padding padding = qrt_lite_pad_windows(writer, &x, &windows);
    struct lite_op op = {is_max ? TFL_MAX_POOL_2D : TFL_AVERAGE_POOL_2D, windows.output, x.grid,
                         .options = {padding, window->stride[1], window->stride[0], window->size[1],
                                     window->size[0]}};
    struct lite y = qrt_lite_op(writer, op, LITES(x));
    qrt_lite_bind(writer, node->outputs[0],
                  is_max || padding == PADDING_SAME ? y : recount(writer, node, y));
}

static const char *pool_obstacle(const struct graph *graph, const struct node *node,
                                 const int64_t *dims) {
    (void)graph, (void)dims;
    const uint32_t *dilation = ((const struct pool_attributes *)node->attributes)->window.dilation;
    return dilation[0] > 1 || dilation[1] > 1 ? "a dilated pool" : NULL;
}

/* Resizes. */

static struct resized_axis axis_of(const struct node *node, const int64_t *dims, int axis) {
    const struct resize_params *params =
        &((const struct resize_attributes *)node->attributes)->mode;
    return (struct resized_axis){params, dims[node->inputs[0]->shape.dims[1 + axis]],
                                 dims[node->outputs[0]->shape.dims[1 + axis]], params->scale[axis]};
}

static enum tf_mode find_mode(const struct node *node, const int64_t *dims) {
    const float tolerance = 1.0F / 512; /* Of a pixel: below half a step, whatever the image. */
    enum tf_mode mode = 0;
    while (mode < NO_MODE && !(qrt_places_alike(axis_of(node, dims, 0), mode, tolerance) &&
                               qrt_places_alike(axis_of(node, dims, 1), mode, tolerance)))
        mode++;
    return mode;
}

static bool is_linear(const struct node *node) {
    return ((const struct resize_attributes *)node->attributes)->mode.function == RESIZE_LINEAR;
}

static struct lite gather_pixels(struct lite_writer *writer, const struct node *node,
                                 struct lite x) {
    for (int axis = 0; axis < 2; axis++) {
        struct resized_axis along = axis_of(node, writer->dims, axis);
        int64_t *places = NEW(writer->region, int64_t, along.output);
        for (int64_t i = 0; i < along.output; i++)
            places[i] = qrt_planned_place(along, i).before;
        x = qrt_lite_gather(writer, x, qrt_lite_integers(writer, places, along.output), 1 + axis);
    }
    return x;
}

static void write_resize(struct lite_writer *writer, const struct node *node) {
    enum { MODES_VERSION = 3 };
    struct lite x = qrt_lite_read(writer, node->inputs[0]);
    enum tf_mode mode = find_mode(node, writer->dims);
    if (mode == NO_MODE) {
        qrt_lite_bind(writer, node->outputs[0], gather_pixels(writer, node, x));
        return;
    }
    struct lite_op op = {is_linear(node) ? TFL_RESIZE_BILINEAR : TFL_RESIZE_NEAREST_NEIGHBOR,
                         lite_shape(writer, node->outputs[0]), .grid = x.grid};
    double *flags = op.options + (is_linear(node) ? 2 : 0);
    flags[0] = mode == MODE_ALIGN_CORNERS;
    flags[1] = mode == MODE_HALF_PIXEL;
    if (mode == MODE_HALF_PIXEL || (mode == MODE_ALIGN_CORNERS && !is_linear(node)))
        op.version = MODES_VERSION;
    struct lite sizes = qrt_lite_integers(writer, op.shape.dims + 1, 2);
    qrt_lite_bind(writer, node->outputs[0], qrt_lite_op(writer, op, LITES(x, sizes)));
}

static const char *resize_obstacle(const struct graph *graph, const struct node *node,
                                   const int64_t *dims) {
    (void)graph;
    return is_linear(node) && find_mode(node, dims) == NO_MODE
               ? "a linear resize whose pixels lie elsewhere than its sizes say"
               : NULL;
}

const struct lite_form qrt_lite_window_forms[] = {
    {&qrt_op_max_pool, write_pool, pool_obstacle},
    {&qrt_op_average_pool, write_pool, pool_obstacle},
    {&qrt_op_resize, write_resize, resize_obstacle},
    {0},
};

/* The parts of descriptors that ops share. */
#ifndef QRT_CALIB_OPS_COMMON_H
#define QRT_CALIB_OPS_COMMON_H

#include "calib/ops/ops.h"
#include "runtime/tensor.h"

/* Inference. */

/* Checks the number of inputs, and that the first holds real numbers and has `rank` (-1: any). */
bool qrt_infer_inputs(const struct graph *graph, const struct node *node, int count, int rank,
                      qrt_error *error);

/* Checks that `value` is f32, or quantized. */
bool qrt_infer_real(const struct value *value, qrt_error *error);

/* Checks a weighted op's constants: weights of `rank`, and a bias for each of their outputs. */
bool qrt_infer_weights(const struct graph *graph, const struct node *node, int rank,
                       qrt_error *error);

bool qrt_infer_axis(const struct value *value, int axis, qrt_error *error);

/* Stretches the axes of size 1 in `shape` to those of `other`, which has the same rank. */
bool qrt_infer_broadcast(const struct graph *graph, struct shape *shape, const struct shape *other,
                         qrt_error *error);

/* Gives the output the first input's type, and `shape`. Returns true. */
bool qrt_infer_output(struct node *node, const struct shape *shape);

/* An `infer` for ops with one real input, whose shape they keep. */
bool qrt_infer_elementwise(struct graph *graph, struct node *node, qrt_error *error);

/* Replaces the height and width in `image` by the number of windows along them. */
bool qrt_infer_windows(struct graph *graph, const struct window *window,
                       const struct padding *padding, bool ceil_mode, struct shape *image,
                       qrt_error *error);

/* Evaluation. */

struct tensor qrt_array_tensor(const struct array *array);

/* Copies between two layouts of one shape and type. */
void qrt_tensor_copy(const struct tensor *to, const struct tensor *from);

/* The start of a pixel of an f32 image. */
static inline float *array_pixel(const struct array *image, int64_t batch, int64_t y, int64_t x) {
    const int64_t *dims = image->shape.dims;
    return (float *)image->data + ((batch * dims[1] + y) * dims[2] + x) * dims[3];
}

/* Where a window's tap lies along `axis` of the unpadded image. */
static inline int64_t tap_position(const struct window *window, int axis, int64_t before,
                                   int64_t output, int64_t tap) {
    return output * window->stride[axis] + tap * window->dilation[axis] - before;
}

/* Calls `compute` for each pixel of the output image. */
void qrt_evaluate_pixels(const struct evaluation *evaluation,
                         void (*compute)(const struct evaluation *evaluation, int64_t batch,
                                         const int64_t position[2], float *pixel));

/* An array as [outer][size of one axis][inner]. */
struct axis_split {
    int64_t outer, size, inner;
};
struct axis_split qrt_split_at(const qrt_shape *shape, int axis);

/* Hooks. */

bool qrt_always(const struct graph *graph, const struct node *node);
struct weight_layout qrt_matrix_layout(const struct graph *graph, const struct node *node);
void qrt_permute_nothing(void *attributes, const struct permutation *order, int rank);
void qrt_permute_axis(void *attributes, const struct permutation *order, int rank);

/* Permutes, in place, one item of `size` bytes for each axis. */
void qrt_permute_items(void *items, size_t size, const struct permutation *order, int rank);

#endif

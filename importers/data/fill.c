/* Turning images and stored arrays into a model's inputs. */
#include "importers/data/image.h"
#include "importers/data/recipe.h"
#include "importers/data/source.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <string.h>

static struct shape_text text_of(const qrt_shape *shape) {
    return qrt_shape_text((int)shape->rank, shape->dims);
}

const char *qrt_port_text(struct region *region, const qrt_port *port) {
    const char *text = port->min.rank ? "" : "scalar";
    for (size_t axis = 0; axis < port->min.rank; axis++) {
        text = qrt_format(region, "%s%s%" PRId64, text, axis ? "x" : "", port->min.dims[axis]);
        if (port->max.dims[axis] != port->min.dims[axis])
            text = qrt_format(region, "%s..%" PRId64, text, port->max.dims[axis]);
    }
    return text;
}

/* How an array lies in an input. */
struct placement {
    qrt_shape shape;
    int64_t copies; /* Above 1 where one item is repeated to fill a fixed batch. */
};

static bool allows(const qrt_port *port, size_t axis, int64_t size) {
    return size >= port->min.dims[axis] && size <= port->max.dims[axis];
}

/* Matches the port's axes from `axis` on with `count` sizes. Axes of size 1 may come and go. */
static bool match_axes(const qrt_port *port, size_t axis, const int64_t *sizes, size_t count,
                       qrt_shape *shape) {
    bool open = axis < port->min.rank;
    if (!open && count == 0)
        return true;
    if (open && count > 0 && allows(port, axis, sizes[0]) &&
        match_axes(port, axis + 1, sizes + 1, count - 1, shape)) {
        shape->dims[axis] = sizes[0];
        return true;
    }
    if (count > 0 && sizes[0] == 1 && match_axes(port, axis, sizes + 1, count - 1, shape))
        return true;
    if (!open || !allows(port, axis, 1) || (axis > 0 && port->max.dims[axis] > 1))
        return false;
    shape->dims[axis] = 1;
    return match_axes(port, axis + 1, sizes, count, shape);
}

static bool place(const qrt_port *port, const qrt_shape *shape, struct placement *placement) {
    *placement = (struct placement){port->min, 1};
    if (match_axes(port, 0, shape->dims, shape->rank, &placement->shape)) {
        /* A batch must come first, or the channels of 1x3xHxW would pass for three grey images. */
        int64_t batch = placement->shape.dims[0];
        return batch <= 1 || batch == shape->dims[0] || shape->rank > port->min.rank;
    }
    placement->shape.dims[0] = placement->copies = port->min.dims[0];
    return port->min.rank > 1 && placement->copies > 1 &&
           match_axes(port, 1, shape->dims, shape->rank, &placement->shape);
}

/* Makes the input, and returns the size of one copy. */
static size_t make_input(struct filling *filling, int input, const struct placement *placement) {
    qrt_type type = filling->request->signature.inputs[input].type;
    size_t size = qrt_tensor_bytes(type, &placement->shape);
    filling->sample->inputs[input] =
        (struct array){type, placement->shape, NEW(filling->region, uint8_t, size)};
    filling->repeated |= placement->copies > 1;
    return size / (size_t)placement->copies;
}

static void repeat(uint8_t *data, size_t size, int64_t copies) {
    for (int64_t copy = 1; copy < copies; copy++)
        memcpy(data + (size_t)copy * size, data, size);
}

static bool fill_from_pixels(struct filling *filling, int input, const qrt_image *image,
                             qrt_error *error) {
    const qrt_port *port = &filling->request->signature.inputs[input];
    const struct preprocess *preprocess = filling->request->signature.preprocess[input];
    if (!preprocess)
        return qrt_fail(error,
                        "it is an image, and nothing says how its pixels become input '%s' (%s %s)"
                        "; give the preprocessing that the model was trained with, such as %s",
                        port->name, qrt_type_name(port->type), qrt_port_text(filling->region, port),
                        qrt_preprocess_advice(port->type));
    int64_t channels = preprocess->channels == CHANNELS_GRAY ? 1 : 3;
    qrt_shape shape = preprocess->layout == LAYOUT_CHW
                          ? (qrt_shape){3, {channels, preprocess->size[0], preprocess->size[1]}}
                          : (qrt_shape){3, {preprocess->size[0], preprocess->size[1], channels}};
    struct placement placement;
    if (!place(port, &shape, &placement))
        return qrt_fail(error, "the preprocessing gives %s, but input '%s' takes %s",
                        text_of(&shape).text, port->name, qrt_port_text(filling->region, port));
    size_t size = make_input(filling, input, &placement);
    void *data = filling->sample->inputs[input].data;
    if (!qrt_preprocess(preprocess, image, port->type, data, size, NULL, error))
        return false;
    repeat(data, size, placement.copies);
    return true;
}

bool qrt_fill_from_image(struct filling *filling, int input, struct bytes file, qrt_error *error) {
    qrt_image image;
    return qrt_image_decode(filling->region, file, &image, error) &&
           fill_from_pixels(filling, input, &image, error);
}

static bool holds_bytes(const struct stored *array) {
    return array->element.kind == 'u' && array->element.bytes == 1;
}

/* For an input that has preprocessing and is not u8 itself, u8 values are pixels. This gives them
 * as [height][width][channels]. */
static bool view_as_pixels(const struct signature *signature, int input, const struct stored *array,
                           struct stored *pixels) {
    const struct preprocess *preprocess = signature->preprocess[input];
    if (!preprocess || !holds_bytes(array) || qrt_stored_elements(array) == 0 ||
        signature->inputs[input].type == QRT_U8)
        return false;
    for (*pixels = *array; pixels->shape.rank > 3 && pixels->shape.dims[0] == 1;)
        *pixels = qrt_stored_item(pixels, 0);
    const struct stored whole = *pixels;
    const int64_t *dims = whole.shape.dims;
    if (whole.shape.rank == 2) {
        pixels->shape = (qrt_shape){3, {dims[0], dims[1], 1}};
        return dims[0] > 1;
    }
    if (whole.shape.rank != 3)
        return false;
    if (dims[2] == 1 || dims[2] == 3 || dims[2] == 4)
        return true;
    for (int axis = 0; axis < 3; axis++) {
        pixels->shape.dims[axis] = dims[(axis + 1) % 3];
        pixels->strides[axis] = whole.strides[(axis + 1) % 3];
    }
    return dims[0] == 1 || (dims[0] == 3 && preprocess->channels != CHANNELS_GRAY);
}

enum array_fit qrt_array_fit(const struct signature *signature, int input,
                             const struct stored *array) {
    struct placement placement;
    if (view_as_pixels(signature, input, array, &(struct stored){0}))
        return ARRAY_IS_ITEM;
    if (!place(&signature->inputs[input], &array->shape, &placement))
        return ARRAY_MISFITS;
    return placement.shape.dims[0] > placement.copies ? ARRAY_IS_BATCH : ARRAY_IS_ITEM;
}

static bool has_channels_elsewhere(const qrt_port *port, const qrt_shape *shape) {
    if (port->min.rank != 4 || shape->rank < 3)
        return false;
    const int64_t *last = shape->dims + shape->rank - 3;
    return place(port, &(qrt_shape){3, {last[2], last[0], last[1]}}, &(struct placement){0}) ||
           place(port, &(qrt_shape){3, {last[1], last[2], last[0]}}, &(struct placement){0});
}

bool qrt_refuse_array(struct region *region, const struct signature *signature, int input,
                      const struct stored *array, qrt_error *error) {
    const qrt_port *port = &signature->inputs[input];
    return qrt_fail(error, "it has shape %s, but input '%s' takes %s%s",
                    text_of(&array->shape).text, port->name, qrt_port_text(region, port),
                    has_channels_elsewhere(port, &array->shape)
                        ? "; transpose it, so that its channels are where the input has them"
                        : "");
}

bool qrt_fill_from_array(struct filling *filling, int input, const struct stored *array,
                         qrt_error *error) {
    const struct signature *signature = &filling->request->signature;
    const qrt_port *port = &signature->inputs[input];
    struct stored pixels;
    if (view_as_pixels(signature, input, array, &pixels)) {
        uint8_t *dense = NEW(filling->region, uint8_t, qrt_stored_elements(&pixels));
        size_t width = (size_t)pixels.shape.dims[1];
        size_t channels = (size_t)pixels.shape.dims[2];
        qrt_image image = {dense, width, (size_t)pixels.shape.dims[0], channels, width * channels};
        return qrt_stored_convert(&pixels, QRT_U8, dense, error) &&
               fill_from_pixels(filling, input, &image, error);
    }
    struct placement placement;
    if (!place(port, &array->shape, &placement))
        return qrt_refuse_array(filling->region, signature, input, array, error);
    if (holds_bytes(array) && port->type == QRT_F32)
        qrt_warn(filling->request->reporter,
                 "input '%s' is f32, and gets the data's 8-bit values as they are, in 0..255; if "
                 "they are pixels, say how to scale them, as with --preprocess unit for 0..1",
                 port->name);
    size_t size = make_input(filling, input, &placement);
    void *data = filling->sample->inputs[input].data;
    if (!qrt_stored_convert(array, port->type, data, error))
        return qrt_with_context(error, "input '%s'", port->name);
    repeat(data, size, placement.copies);
    return true;
}

bool qrt_shape_values(struct region *region, const qrt_port *port, struct element element,
                      struct bytes values, struct stored *array, qrt_error *error) {
    qrt_shape shape = port->min.rank ? port->min : (qrt_shape){1, {1}};
    if (shape.rank == 1)
        shape = (qrt_shape){2, {1, shape.dims[0]}};
    shape.dims[0] = 1;
    size_t size = qrt_tensor_bytes(QRT_U8, &shape) * (size_t)element.bytes;
    for (size_t axis = port->min.rank > 1; axis < port->min.rank; axis++)
        if (port->min.dims[axis] != port->max.dims[axis])
            return qrt_fail(error,
                            "its values have no shape, and that of input '%s' varies (%s); fix it "
                            "with --shape, or use .npy files",
                            port->name, qrt_port_text(region, port));
    if (size == 0 || values.size == 0 || values.size % size != 0)
        return qrt_fail(error,
                        "it holds %zu bytes, but a sample of input '%s' (%s) takes %zu, at %d for "
                        "each value",
                        values.size, port->name, qrt_port_text(region, port), size, element.bytes);
    shape.dims[0] = (int64_t)(values.size / size);
    *array = qrt_stored_dense(element, shape, values.data);
    return true;
}

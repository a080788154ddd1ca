/* Small ONNX models, written as text with one statement before each semicolon:
 *
 *     input x batch,3,?,8; input mask:2 4      a shape, and an element type other than f32
 *     y = Conv x ~4,3,3,3 pads=1,1,1,1,        outputs (with commas between), op, inputs,
 * attributes output y
 *
 * An input is a name, _ for none, a literal, or ~SHAPE for random weights. A literal is a number
 * or, with a comma in it, a list: floats if it has a point, else integers. An attribute is a
 * literal or a word. A model that names no output has its last node's. */
#ifndef QRT_TESTS_SUPPORT_ONNX_H
#define QRT_TESTS_SUPPORT_ONNX_H

#include "importers/model.h"
#include "importers/onnx/messages.h"
#include "tests/support/graph.h"

typedef Qrt__Onnx__Model onnx_message;

onnx_message *write_onnx(const struct test *test, int64_t opset, const char *text);

/* Adds an initializer that has no data yet. */
onnx_tensor *add_onnx_tensor(const struct test *test, onnx_message *model, const char *name,
                             enum onnx_element type, qrt_shape shape);

/* Saves the model in the test's folder. */
const char *save_onnx(const struct test *test, const onnx_message *model, const char *name);

/* Saves and imports it; `request` needs no path. NULL, with the test's error set, if refused. */
struct graph *import_onnx(const struct test *test, const onnx_message *model,
                          struct import_request request);

/* Imports, simplifies and evaluates it, and returns its outputs. */
const struct array *run_onnx(const struct test *test, const onnx_message *model,
                             const struct array *inputs);

/* A tensor file, as ONNX's test data has them. */
onnx_tensor *load_onnx_tensor(const struct test *test, const char *path);
bool read_onnx_tensor(const struct test *test, const onnx_tensor *tensor, struct array *array);

bool arrays_alike(const struct array *a, const struct array *b); /* In type and shape. */

#endif

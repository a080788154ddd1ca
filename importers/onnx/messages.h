/* Short names for the types that onnx.proto generates, and the format's enums. */
#ifndef QRT_IMPORTERS_ONNX_MESSAGES_H
#define QRT_IMPORTERS_ONNX_MESSAGES_H

#include <onnx.pb-c.h>

typedef Qrt__Onnx__Graph onnx_graph;
typedef Qrt__Onnx__Node onnx_node;
typedef Qrt__Onnx__Attribute onnx_attribute;
typedef Qrt__Onnx__Tensor onnx_tensor;
typedef Qrt__Onnx__Port onnx_port;

enum onnx_element {
    ONNX_F32 = 1,
    ONNX_U8,
    ONNX_S8,
    ONNX_U16,
    ONNX_I16,
    ONNX_I32,
    ONNX_I64,
    ONNX_STRING,
    ONNX_BOOL,
    ONNX_F16,
    ONNX_F64,
    ONNX_U32,
    ONNX_U64,
    ONNX_BF16 = 16,
};

enum onnx_attribute_type {
    ONNX_REAL = 1,
    ONNX_INTEGER,
    ONNX_TEXT,
    ONNX_TENSOR,
    ONNX_GRAPH,
    ONNX_REALS,
    ONNX_INTEGERS,
    ONNX_TEXTS,
};

enum { ONNX_EXTERNAL = 1 }; /* A tensor's data_location. */

#endif

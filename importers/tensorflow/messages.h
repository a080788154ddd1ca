/* Short names for the types that tensorflow.proto generates, and the format's enums. */
#ifndef QRT_IMPORTERS_TENSORFLOW_MESSAGES_H
#define QRT_IMPORTERS_TENSORFLOW_MESSAGES_H

#include <tensorflow.pb-c.h>

typedef Qrt__Tf__MetaGraph tf_meta_graph;
typedef Qrt__Tf__Signature tf_signature;
typedef Qrt__Tf__PortEntry tf_port_entry;
typedef Qrt__Tf__Graph tf_graph;
typedef Qrt__Tf__Function tf_function;
typedef Qrt__Tf__Node tf_definition;
typedef Qrt__Tf__Attribute tf_attribute;
typedef Qrt__Tf__Shape tf_shape;
typedef Qrt__Tf__Tensor tf_tensor;

enum tf_type {
    TF_F32 = 1,
    TF_F64 = 2,
    TF_I32 = 3,
    TF_U8 = 4,
    TF_I16 = 5,
    TF_S8 = 6,
    TF_STRING = 7,
    TF_COMPLEX64 = 8,
    TF_I64 = 9,
    TF_BOOL = 10,
    TF_QUANTIZED_S8 = 11,
    TF_QUANTIZED_U8 = 12,
    TF_BF16 = 14,
    TF_U16 = 17,
    TF_COMPLEX128 = 18,
    TF_F16 = 19,
    TF_U32 = 22,
    TF_U64 = 23,
};

#endif

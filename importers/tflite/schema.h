/* The numbers of TFLite's schema; and a file as plain structs, in which every index is in range. */
#ifndef QRT_IMPORTERS_TFLITE_SCHEMA_H
#define QRT_IMPORTERS_TFLITE_SCHEMA_H

#include "calib/ops/quantized.h"
#include "importers/tflite/flatbuffer.h"

enum tflite_type {
    TFLITE_F32 = 0,
    TFLITE_F16 = 1,
    TFLITE_I32 = 2,
    TFLITE_U8 = 3,
    TFLITE_I64 = 4,
    TFLITE_BOOL = 6,
    TFLITE_I16 = 7,
    TFLITE_S8 = 9,
    TFLITE_F64 = 10,
    TFLITE_I4 = 17,
    TFLITE_BF16 = 18,
};

enum tflite_activation {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_RELU_N1_TO_1,
    ACTIVATION_RELU6,
    ACTIVATION_TANH
};

enum tflite_padding { PADDING_SAME, PADDING_VALID };

/* The places of fields in the schema's tables. */
enum {
    MODEL_VERSION,
    MODEL_CODES,
    MODEL_SUBGRAPHS,
    MODEL_DESCRIPTION,
    MODEL_BUFFERS,
    MODEL_METADATA = 6,
    MODEL_SIGNATURES
};
enum { CODE_SHORT, CODE_CUSTOM, CODE_VERSION, CODE_BUILTIN };
enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };
enum { SIGNATURE_INPUTS, SIGNATURE_OUTPUTS, SIGNATURE_KEY, SIGNATURE_SUBGRAPH = 4 };
enum { ENTRY_NAME, ENTRY_INDEX }; /* Of a signature's tensor, or of the metadata's buffer. */
enum { SUBGRAPH_TENSORS, SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS, SUBGRAPH_OPERATORS };
enum {
    TENSOR_SHAPE,
    TENSOR_TYPE,
    TENSOR_BUFFER,
    TENSOR_NAME,
    TENSOR_QUANTIZATION,
    TENSOR_IS_VARIABLE,
    TENSOR_SPARSITY,
    TENSOR_SIGNATURE
};
enum { GRID_SCALES = 2, GRID_ZERO_POINTS = 3, GRID_DETAILS_TYPE = 4, GRID_AXIS = 6 };
enum {
    OPERATOR_CODE = 0,
    OPERATOR_INPUTS = 1,
    OPERATOR_OUTPUTS = 2,
    OPERATOR_OPTIONS_TYPE = 3,
    OPERATOR_OPTIONS = 4,
    OPERATOR_CUSTOM_OPTIONS = 5,
    OPERATOR_LATER_OPTIONS = 12
};

enum { TFLITE_ABSENT = -1 }; /* In place of an optional input's index. */

struct tflite_tensor {
    const char *name;
    int type; /* enum tflite_type, or one that is not supported. */
    struct flat_integers shape;
    struct flat_integers signature; /* The shape with -1 for open sizes; or empty. */
    struct bytes data;              /* Empty unless it is a constant. */
    struct flat_table sparsity;
    struct model_grid grid; /* Its count is 0 if the tensor has no scale. */
    bool has_block_scales;
    bool is_state; /* An op changes it in place, and it starts as zeros. */
};

struct tflite_operator {
    const char *kind; /* "CONV_2D", or a custom op's name. */
    struct flat_integers inputs, outputs;
    struct flat_table options;
    struct bytes custom_options;
};

struct tflite_subgraph {
    struct tflite_tensor *tensors;
    struct tflite_operator *operators; /* In running order. */
    int tensor_count, operator_count;
    struct flat_integers inputs, outputs;
    const char *signature; /* The key under which it is exported, or NULL. */
};

struct tflite_model {
    const struct flat_buffer *buffer; /* Options are read later, and may yet prove damaged. */
    struct tflite_subgraph *subgraphs;
    int subgraph_count; /* At least 1. */
};

/* False if the file is truncated or damaged. The model points into it. */
bool qrt_tflite_parse(struct region *region, struct bytes file, struct tflite_model *model);

/* The number of a builtin op that exists, such as "CONV_2D". */
int qrt_tflite_builtin_code(const char *kind);

/* The type that holds a tensor's elements, or 0. Floats of every width are f32. */
qrt_type qrt_tflite_type(int type);

/* Whether a tensor's integers stand for real numbers. That leaves out biases, whose scale the
 * format's kernels take from the layer. */
bool qrt_tflite_is_quantized(const struct tflite_tensor *tensor);

/* A constant's elements, dense and aligned. */
bool qrt_tflite_read_constant(struct region *region, const struct tflite_tensor *tensor,
                              struct array *array, qrt_error *error);

#endif

/* A TFLite file in the making: tensors and builtin ops, in one subgraph. */
#ifndef QRT_IMPORTERS_TFLITE_WRITE_DRAFT_H
#define QRT_IMPORTERS_TFLITE_WRITE_DRAFT_H

#include "importers/tflite/schema.h"

/* The ops that are written: each one's version for int8, the number of its options' table, and that
 * table's fields: a byte, an integer, a float, or one that is no longer used. */
#define TFLITE_BUILTINS(X)                                                                         \
    X(ABS, 2, 0, "")                                                                               \
    X(ADD, 2, 11, "b")                                                                             \
    X(ARG_MAX, 2, 40, "b")                                                                         \
    X(ARG_MIN, 2, 57, "b")                                                                         \
    X(AVERAGE_POOL_2D, 2, 5, "biiii")                                                              \
    X(BATCH_MATMUL, 2, 101, "")                                                                    \
    X(BROADCAST_TO, 3, 0, "")                                                                      \
    X(CAST, 1, 0, "")                                                                              \
    X(CONCATENATION, 2, 10, "i")                                                                   \
    X(CONV_2D, 3, 1, "biibii")                                                                     \
    X(DEPTHWISE_CONV_2D, 3, 2, "biiibii")                                                          \
    X(GATHER, 2, 23, "i")                                                                          \
    X(GELU, 2, 116, "b")                                                                           \
    X(HARD_SWISH, 1, 0, "")                                                                        \
    X(LEAKY_RELU, 1, 75, "f")                                                                      \
    X(LOGISTIC, 2, 0, "")                                                                          \
    X(MAXIMUM, 2, 0, "")                                                                           \
    X(MAX_POOL_2D, 2, 5, "biiii")                                                                  \
    X(MEAN, 2, 27, "b")                                                                            \
    X(MINIMUM, 2, 0, "")                                                                           \
    X(MUL, 2, 21, "b")                                                                             \
    X(PAD, 2, 0, "")                                                                               \
    X(PADV2, 2, 0, "")                                                                             \
    X(PRELU, 1, 0, "")                                                                             \
    X(QUANTIZE, 1, 0, "")                                                                          \
    X(REDUCE_MAX, 2, 27, "b")                                                                      \
    X(REDUCE_MIN, 2, 27, "b")                                                                      \
    X(RESHAPE, 1, 0, "")                                                                           \
    X(RESIZE_BILINEAR, 2, 15, "--bb")                                                              \
    X(RESIZE_NEAREST_NEIGHBOR, 2, 74, "bb")                                                        \
    X(SLICE, 2, 0, "")                                                                             \
    X(SOFTMAX, 2, 9, "f")                                                                          \
    X(SQUARED_DIFFERENCE, 2, 0, "")                                                                \
    X(STRIDED_SLICE, 2, 32, "")                                                                    \
    X(SUB, 2, 28, "b")                                                                             \
    X(SUM, 2, 27, "b")                                                                             \
    X(TANH, 2, 0, "")                                                                              \
    X(TRANSPOSE, 2, 0, "")

enum builtin {
#define X(kind, version, options_type, fields) TFL_##kind,
    TFLITE_BUILTINS(X)
#undef X
        TFL_BUILTIN_COUNT
};

enum { MAX_OPTIONS = 7 };

struct draft_tensor {
    const char *name;
    enum tflite_type type;
    qrt_shape shape;
    struct bytes data; /* Empty unless it is a constant. */
    /* Its quantization: no scale, one, or one for each index of `axis`. */
    const float *scales;
    int64_t scale_count;
    int axis, zero_point;
};

struct draft_op {
    enum builtin kind;
    int version; /* If its operands or options need a later one than the table's. */
    double options[MAX_OPTIONS];
    const int32_t *inputs;
    int input_count;
    int32_t output;
};

/* An input or output of the model. */
struct draft_port {
    const char *name;
    int32_t tensor;
};

struct draft {
    struct draft_tensor *tensors;
    struct draft_op *ops; /* In running order. */
    struct draft_port *inputs, *outputs;
    int tensor_count, op_count, input_count, output_count;
    const char *notes_name, *notes; /* Metadata; the second may be NULL. */
};

const char *qrt_builtin_name(enum builtin kind);

/* The ports also make up a signature, "serving_default". */
bool qrt_draft_serialize(struct region *region, const struct draft *draft, struct bytes *file,
                         qrt_error *error);

#endif

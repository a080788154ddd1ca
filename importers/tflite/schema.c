#include "importers/tflite/schema.h"

#include <inttypes.h>
#include <string.h>

enum { BUILTIN_CUSTOM = 32, BUILTIN_COMPOSITE = 206 };

/* From code 0 on. Those that follow are StableHLO's. */
static const char builtin_names[] =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE "
    "EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D "
    "LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU "
    "RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH "
    "CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD "
    "UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB "
    "DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP "
    "TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX "
    "MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV "
    "SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN "
    "FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK "
    "REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE "
    "RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL "
    "REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE "
    "MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 "
    "SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES "
    "CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE "
    "HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE "
    "READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE "
    "RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD "
    "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST "
    "BITWISE_XOR RIGHT_SHIFT ";

int qrt_tflite_builtin_code(const char *kind) {
    size_t length = strlen(kind);
    int code = 0;
    for (const char *name = builtin_names; strncmp(name, kind, length) != 0 || name[length] != ' ';
         name = strchr(name, ' ') + 1)
        code++;
    return code;
}

struct parser {
    struct flat_buffer *buffer;
    struct flat_tables buffers;
    const char **kinds;
    int kind_count;
};

static bool expect(const struct parser *parser, bool truth) {
    parser->buffer->damaged |= !truth;
    return truth;
}

static const char *read_kind(struct flat_table table) {
    struct region *region = table.buffer->region;
    int64_t code = max_i64(qrt_flat_integer(table, CODE_SHORT, 1, 0),
                           qrt_flat_integer(table, CODE_BUILTIN, 4, 0));
    if (code == BUILTIN_CUSTOM)
        return qrt_format(region, "custom %s", qrt_flat_text(table, CODE_CUSTOM));
    if (code == BUILTIN_COMPOSITE)
        return "STABLEHLO_COMPOSITE";
    const char *name = builtin_names;
    for (int64_t i = 0; i < code && *name; i++)
        name = strchr(name, ' ') + 1;
    return *name ? qrt_format(region, "%.*s", (int)strcspn(name, " "), name)
                 : qrt_format(region, "builtin op %" PRId64, code);
}

/* A model of over 2 GB keeps its constants after the FlatBuffer. */
static struct bytes read_data(const struct parser *parser, int64_t index) {
    struct bytes file = parser->buffer->file;
    if (index == 0 || !expect(parser, index > 0 && index < parser->buffers.count))
        return (struct bytes){0};
    struct flat_table table = parser->buffers.items[index];
    uint64_t offset = (uint64_t)qrt_flat_integer(table, BUFFER_OFFSET, 8, 0);
    uint64_t size = (uint64_t)qrt_flat_integer(table, BUFFER_SIZE, 8, 0);
    if (offset > 1 && expect(parser, offset <= file.size && size <= file.size - offset))
        return (struct bytes){file.data + offset, size};
    return qrt_flat_bytes(table, BUFFER_DATA, 1);
}

static struct model_grid read_grid(const struct parser *parser, struct flat_table table, int type) {
    struct region *region = parser->buffer->region;
    struct flat_integers bits = qrt_flat_integers(table, GRID_SCALES, sizeof(float));
    struct flat_integers zeros = qrt_flat_integers(table, GRID_ZERO_POINTS, sizeof(int64_t));
    if (bits.count == 0 || !expect(parser, zeros.count <= 1 || zeros.count == bits.count))
        return (struct model_grid){0};
    float *scales = NEW(region, float, bits.count);
    int32_t *zero_points = NEW(region, int32_t, bits.count);
    for (int i = 0; i < bits.count; i++) {
        memcpy(&scales[i], &bits.items[i], sizeof(float));
        zero_points[i] = zeros.count ? (int32_t)zeros.items[i % zeros.count] : 0;
    }
    int32_t low = type == TFLITE_U8 ? 0 : type == TFLITE_I16 ? INT16_MIN : INT8_MIN;
    return (struct model_grid){
        .count = bits.count == 1 && scales[0] == 0 ? 0 : bits.count,
        .axis = (int)qrt_flat_integer(table, GRID_AXIS, 4, 0),
        .scales = scales,
        .zero_points = zero_points,
        .low = low,
        .high = type == TFLITE_I16 ? INT16_MAX : low + UINT8_MAX,
    };
}

static struct tflite_tensor read_tensor(const struct parser *parser, struct flat_table table,
                                        int index) {
    struct flat_table quantization = qrt_flat_table(table, TENSOR_QUANTIZATION);
    const char *name = qrt_flat_text(table, TENSOR_NAME);
    int type = (int)qrt_flat_integer(table, TENSOR_TYPE, 1, TFLITE_F32);
    return (struct tflite_tensor){
        .name = *name ? name : qrt_format(parser->buffer->region, "tensor_%d", index),
        .type = type,
        .shape = qrt_flat_integers(table, TENSOR_SHAPE, 4),
        .signature = qrt_flat_integers(table, TENSOR_SIGNATURE, 4),
        .data = read_data(parser, qrt_flat_integer(table, TENSOR_BUFFER, 4, 0)),
        .sparsity = qrt_flat_table(table, TENSOR_SPARSITY),
        .grid = read_grid(parser, quantization, type),
        .has_block_scales = qrt_flat_integer(quantization, GRID_DETAILS_TYPE, 1, 0) != 0,
        .is_state = qrt_flat_integer(table, TENSOR_IS_VARIABLE, 1, 0) != 0,
    };
}

static struct flat_integers read_indices(const struct parser *parser, struct flat_table table,
                                         int field, struct dim_range range) {
    struct flat_integers list = qrt_flat_integers(table, field, 4);
    for (int i = 0; i < list.count; i++)
        expect(parser, list.items[i] >= range.min && list.items[i] <= range.max);
    return list;
}

static struct tflite_operator read_operator(const struct parser *parser, struct flat_table table,
                                            struct dim_range tensors) {
    int64_t code = qrt_flat_integer(table, OPERATOR_CODE, 4, 0);
    struct flat_table options = qrt_flat_table(table, OPERATOR_OPTIONS);
    return (struct tflite_operator){
        .kind = expect(parser, code >= 0 && code < parser->kind_count) ? parser->kinds[code] : "",
        .inputs = read_indices(parser, table, OPERATOR_INPUTS,
                               (struct dim_range){TFLITE_ABSENT, tensors.max}),
        .outputs = read_indices(parser, table, OPERATOR_OUTPUTS, tensors),
        .options = options.at ? options : qrt_flat_table(table, OPERATOR_LATER_OPTIONS),
        .custom_options = qrt_flat_bytes(table, OPERATOR_CUSTOM_OPTIONS, 1),
    };
}

static struct tflite_subgraph read_subgraph(const struct parser *parser, struct flat_table table) {
    struct region *region = parser->buffer->region;
    struct flat_tables tensors = qrt_flat_tables(table, SUBGRAPH_TENSORS);
    struct flat_tables operators = qrt_flat_tables(table, SUBGRAPH_OPERATORS);
    struct dim_range range = {0, tensors.count - 1};
    struct tflite_subgraph subgraph = {
        .tensors = NEW(region, struct tflite_tensor, tensors.count),
        .operators = NEW(region, struct tflite_operator, operators.count),
        .tensor_count = tensors.count,
        .operator_count = operators.count,
        .inputs = read_indices(parser, table, SUBGRAPH_INPUTS, range),
        .outputs = read_indices(parser, table, SUBGRAPH_OUTPUTS, range),
    };
    for (int i = 0; i < tensors.count; i++)
        subgraph.tensors[i] = read_tensor(parser, tensors.items[i], i);
    for (int i = 0; i < operators.count; i++)
        subgraph.operators[i] = read_operator(parser, operators.items[i], range);
    return subgraph;
}

bool qrt_tflite_parse(struct region *region, struct bytes file, struct tflite_model *model) {
    struct flat_table root = qrt_flat_root(region, file);
    struct flat_tables codes = qrt_flat_tables(root, MODEL_CODES);
    struct parser parser = {root.buffer, qrt_flat_tables(root, MODEL_BUFFERS),
                            NEW(region, const char *, codes.count), codes.count};
    for (int i = 0; i < codes.count; i++)
        parser.kinds[i] = read_kind(codes.items[i]);

    struct flat_tables subgraphs = qrt_flat_tables(root, MODEL_SUBGRAPHS);
    *model = (struct tflite_model){
        root.buffer, NEW(region, struct tflite_subgraph, subgraphs.count), subgraphs.count};
    for (int i = 0; i < subgraphs.count; i++)
        model->subgraphs[i] = read_subgraph(&parser, subgraphs.items[i]);

    struct flat_tables signatures = qrt_flat_tables(root, MODEL_SIGNATURES);
    for (int i = 0; i < signatures.count; i++) {
        int64_t index = qrt_flat_integer(signatures.items[i], SIGNATURE_SUBGRAPH, 4, 0);
        if (expect(&parser, index >= 0 && index < subgraphs.count))
            model->subgraphs[index].signature = qrt_flat_text(signatures.items[i], SIGNATURE_KEY);
    }
    return subgraphs.count > 0 && !root.buffer->damaged;
}

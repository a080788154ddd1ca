/* The list of step kinds. */
#include "runtime/steps/step.h"

#define STEP_KINDS(X)                                                                              \
    X(STEP_CONV, qrt_step_conv)                                                                    \
    X(STEP_FLOAT_CONV, qrt_step_float_conv)                                                        \
    X(STEP_DEPTHWISE, qrt_step_depthwise)                                                          \
    X(STEP_FLOAT_DEPTHWISE, qrt_step_float_depthwise)                                              \
    X(STEP_POOL, qrt_step_pool)                                                                    \
    X(STEP_REDUCE, qrt_step_reduce)                                                                \
    X(STEP_RESIZE, qrt_step_resize)                                                                \
    X(STEP_AFFINE, qrt_step_affine)                                                                \
    X(STEP_QUANTIZE_ROWS, qrt_step_quantize_rows)                                                  \
    X(STEP_BINARY, qrt_step_binary)                                                                \
    X(STEP_LOOKUP, qrt_step_lookup)                                                                \
    X(STEP_UNARY, qrt_step_unary)                                                                  \
    X(STEP_SOFTMAX, qrt_step_softmax)                                                              \
    X(STEP_RECURRENT, qrt_step_recurrent)                                                          \
    X(STEP_NORM, qrt_step_norm)                                                                    \
    X(STEP_MATMUL, qrt_step_matmul)                                                                \
    X(STEP_ATTENTION, qrt_step_attention)                                                          \
    X(STEP_COPY, qrt_step_copy)                                                                    \
    X(STEP_COMPUTE, qrt_step_compute)                                                              \
    X(STEP_COUNT, qrt_step_count)                                                                  \
    X(STEP_SCAN, qrt_step_scan)                                                                    \
    X(STEP_GATHER, qrt_step_gather)                                                                \
    X(STEP_SCATTER, qrt_step_scatter)                                                              \
    X(STEP_TOP, qrt_step_top)                                                                      \
    X(STEP_FIND, qrt_step_find)                                                                    \
    X(STEP_SUPPRESS, qrt_step_suppress)                                                            \
    X(STEP_BRANCH, qrt_step_branch)                                                                \
    X(STEP_LOOP, qrt_step_loop)                                                                    \
    X(STEP_FAIL, qrt_step_fail)                                                                    \
    X(STEP_STORE_ROW, qrt_step_store_row)                                                          \
    X(STEP_SET_SYMBOL, qrt_step_set_symbol)                                                        \
    X(STEP_BORDER, qrt_step_border)

#define X(code, kind) extern const struct step_kind kind;
STEP_KINDS(X)
#undef X

static const struct step_kind *const kinds[STEP_CODE_COUNT] = {
#define X(code, kind) [code] = &(kind),
    STEP_KINDS(X)
#undef X
};

const struct step_kind *qrt_step_kind(uint32_t code) {
    return code < STEP_CODE_COUNT ? kinds[code] : NULL;
}

/* The AMX gemm's epilogue in each of its forms, as a loop of one piece. This is compiled and never
 * run: amx_layers.py counts the instructions. The tests that choose a form are folded away. */
#include "kernels/gemm/amx_epilogue.h"

extern const int32_t any_terms[];
extern const float any_scales[];

ALWAYS_INLINE void finish_pair(struct epilogue epilogue, const struct channel_block *constants,
                               struct piece piece, const int32_t *sums, enum epilogue_form form) {
    epilogue.constants = constants;
    struct strip_factors factors = load_strip_factors(&epilogue, piece.column, STRIP_COLUMNS, form);
    for (; piece.slot < piece.pair->slots; piece.slot += 2, sums += 2 * STRIP_COLUMNS)
        finish_piece(&epilogue, &factors, piece, sums, form);
}

#define EPILOGUE(name, form, ...)                                                                  \
    void name(const struct channel_block *constants, struct piece piece, const int32_t *sums);     \
    void name(const struct channel_block *constants, struct piece piece, const int32_t *sums) {    \
        finish_pair((struct epilogue){__VA_ARGS__}, constants, piece, sums, form);                 \
    }

EPILOGUE(u8, FORM_BYTES, .residual = false)
EPILOGUE(u8_residual, FORM_RESIDUAL, .residual = true)
EPILOGUE(f32, FORM_ANY, .float_output = true)
EPILOGUE(f32_residual, FORM_ANY, .float_output = true, .float_residual = true)
EPILOGUE(f32_residual_rows, FORM_ANY, .float_output = true, .float_residual = true,
         .column_terms = any_terms, .row_terms = any_terms, .row_scales = any_scales)

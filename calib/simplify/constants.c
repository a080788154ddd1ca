/* Computes now whatever depends on constants alone. */
#include "calib/simplify/passes.h"

bool qrt_fold_constants(struct graph *graph) {
    return qrt_rewrite_each(graph, qrt_fold);
}

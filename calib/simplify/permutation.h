/* The algebra of transposes. */
#ifndef QRT_CALIB_SIMPLIFY_PERMUTATION_H
#define QRT_CALIB_SIMPLIFY_PERMUTATION_H

#include "calib/ops/build.h"

struct permutation qrt_identity_order(void);
bool qrt_orders_equal(const struct permutation *a, const struct permutation *b, int rank);

/* One transpose that does `first` and then `second`. */
struct permutation qrt_compose_orders(const struct permutation *first,
                                      const struct permutation *second, int rank);

/* reshape(transpose(x, order), target) = transpose(reshape(x, swapped.shape), swapped.order) */
struct swapped {
    struct shape shape;
    struct permutation order;
};

/* Solves that for an x of shape `source`. False if the reshape joins axes that x keeps apart. */
bool qrt_swap_reshape(struct dim_table *dims, const struct shape *source,
                      const struct permutation *order, const struct shape *target,
                      struct swapped *swapped);

#endif

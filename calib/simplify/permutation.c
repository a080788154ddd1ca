#include "calib/simplify/permutation.h"

#include <string.h>

struct permutation qrt_identity_order(void) {
    struct permutation order;
    for (int axis = 0; axis < QRT_MAX_RANK; axis++)
        order.axes[axis] = axis;
    return order;
}

bool qrt_orders_equal(const struct permutation *a, const struct permutation *b, int rank) {
    return memcmp(a->axes, b->axes, (size_t)rank * sizeof *a->axes) == 0;
}

struct permutation qrt_compose_orders(const struct permutation *first,
                                      const struct permutation *second, int rank) {
    struct permutation both = {{0}};
    for (int axis = 0; axis < rank; axis++)
        both.axes[axis] = first->axes[second->axes[axis]];
    return both;
}

/* The axes of a shape that are not of size 1. */
struct long_axes {
    int count;
    int axes[QRT_MAX_RANK];
    dim_id dims[QRT_MAX_RANK];
};

static struct long_axes find_long_axes(const struct shape *shape, const struct permutation *order) {
    struct long_axes found = {0};
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[order->axes[i]] != DIM_ONE) {
            found.axes[found.count] = order->axes[i];
            found.dims[found.count++] = shape->dims[order->axes[i]];
        }
    return found;
}

/* A place in the long axes of a reshape's input and output. */
struct cut {
    int from, to;
};

/* The end of the shortest runs from `start` that hold equally many elements. */
static struct cut next_cut(struct dim_table *dims, const struct long_axes *from,
                           const struct long_axes *to, struct cut start) {
    for (int i = start.from + 1; i < from->count; i++)
        for (int j = start.to + 1; j < to->count; j++)
            if (qrt_dim_product(dims, from->dims + start.from, i - start.from) ==
                qrt_dim_product(dims, to->dims + start.to, j - start.to))
                return (struct cut){i, j};
    return (struct cut){from->count, to->count};
}

static bool are_neighbours(const struct shape *shape, int first, int second) {
    int axis = first + 1;
    while (axis < second && shape->dims[axis] == DIM_ONE)
        axis++;
    return axis == second;
}

bool qrt_swap_reshape(struct dim_table *dims, const struct shape *source,
                      const struct permutation *order, const struct shape *target,
                      struct swapped *swapped) {
    struct permutation identity = qrt_identity_order();
    struct long_axes from = find_long_axes(source, order), to = find_long_axes(target, &identity);

    /* Each target axis goes where its run lies in the source. */
    int places[QRT_MAX_RANK] = {0};
    for (struct cut start = {0, 0}, end; start.from < from.count; start = end) {
        end = next_cut(dims, &from, &to, start);
        for (int i = start.from + 1; i < end.from; i++)
            if (!are_neighbours(source, from.axes[i - 1], from.axes[i]))
                return false;
        for (int j = start.to; j < end.to; j++)
            places[to.axes[j]] = from.axes[start.from];
    }

    /* An axis of size 1 stays first if it is, and else with the next long axis or at the end. */
    for (int axis = target->rank - 1; axis > 0; axis--)
        if (target->dims[axis] == DIM_ONE)
            places[axis] = axis + 1 < target->rank ? places[axis + 1] : QRT_MAX_RANK;

    *swapped = (struct swapped){.shape.rank = target->rank};
    for (int axis = 0; axis < target->rank; axis++) {
        int position = 0;
        for (int other = 0; other < target->rank; other++)
            position +=
                places[other] < places[axis] || (places[other] == places[axis] && other < axis);
        swapped->order.axes[axis] = position;
        swapped->shape.dims[position] = target->dims[axis];
    }
    return true;
}

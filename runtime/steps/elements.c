#include "runtime/steps/elements.h"

#include <inttypes.h>

#define EACH_LANE(strip) for (int64_t i = 0; i < (strip).count; i++)
#define ELEMENT(type, strip) (*(type *)((strip).data + i * (strip).step))

static void load_integers(struct strip from, int64_t *to) {
    if (from.type == QRT_I64)
        EACH_LANE(from) to[i] = ELEMENT(int64_t, from);
    else if (from.type == QRT_I32)
        EACH_LANE(from) to[i] = ELEMENT(int32_t, from);
    else if (from.type == QRT_S8)
        EACH_LANE(from) to[i] = (int64_t)ELEMENT(int8_t, from);
    else if (from.type == QRT_U8)
        EACH_LANE(from) to[i] = ELEMENT(uint8_t, from);
    else
        EACH_LANE(from) to[i] = ELEMENT(uint8_t, from) != 0;
}

void qrt_strip_load(struct strip from, bool real, union lanes *to) {
    if (from.type == QRT_F32) {
        EACH_LANE(from) to->reals[i] = ELEMENT(float, from);
        return;
    }
    load_integers(from, to->integers);
    if (real)
        EACH_LANE(from) to->reals[i] = (double)to->integers[i];
}

/* Saturates where C leaves the result undefined. */
static int64_t whole_part(double real) {
    if (fabs(real) < 0x1p63)
        return (int64_t)real;
    return isnan(real) ? 0 : real < 0 ? INT64_MIN : INT64_MAX;
}

static void store_integers(struct strip to, const int64_t *from) {
    if (to.type == QRT_I64)
        EACH_LANE(to) ELEMENT(int64_t, to) = from[i];
    else if (to.type == QRT_I32)
        EACH_LANE(to) ELEMENT(int32_t, to) = (int32_t)from[i];
    else if (to.type == QRT_BOOL)
        EACH_LANE(to) ELEMENT(uint8_t, to) = from[i] != 0;
    else
        EACH_LANE(to) ELEMENT(uint8_t, to) = (uint8_t)from[i];
}

void qrt_strip_store(struct strip to, bool real, union lanes *from) {
    if (to.type == QRT_F32) { /* CPUs differ in the NaNs that they make. */
        EACH_LANE(to) ELEMENT(float, to) = isnan(from->reals[i]) ? NAN : (float)from->reals[i];
        return;
    }
    if (real && to.type == QRT_BOOL)
        EACH_LANE(to) from->integers[i] = from->reals[i] != 0;
    else if (real)
        EACH_LANE(to) from->integers[i] = whole_part(from->reals[i]);
    store_integers(to, from->integers);
}

void qrt_strip_combine(struct strip like, enum compute_function function, union lanes *operands) {
    if (like.type == QRT_F32)
        qrt_compute_reals((struct compute_params){.function = function}, operands, like.count);
    else
        qrt_compute_integers(function, operands, like.count);
}

bool qrt_expect_fold(uint32_t function, qrt_error *error) {
    return function == COMPUTE_ADD || function == COMPUTE_MULTIPLY || function == COMPUTE_MIN ||
           function == COMPUTE_MAX ||
           qrt_fail(error, "function %" PRIu32 " is no sum, product, minimum or maximum", function);
}

bool qrt_expect_shape(const struct tensor *tensor, const char *role, qrt_type type, qrt_shape shape,
                      qrt_error *error) {
    if (!qrt_expect_tensor(tensor, role, type, (int)shape.rank, error))
        return false;
    struct tensor like = *tensor;
    for (int axis = 0; axis < like.rank; axis++)
        if (shape.dims[axis] != -1)
            like.shape[axis] = shape.dims[axis];
    return qrt_expect_same_shape(tensor, role, &like, error);
}

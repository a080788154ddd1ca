/* Folding a node whose inputs are formulas. What cannot be folded is left for the plan. */
#include "calib/ops/arithmetic.h"
#include "calib/ops/sizes.h"

/* Each formula costs entries in the dimension table, which every change of shape evaluates. */
enum { MAX_FORMULAS = 64 };

_Static_assert(sizeof(struct formula) == sizeof(int64_t), "poses as an i64");

/* Operands within this limit cannot overflow a sum of two products. */
static bool is_small(const struct dim_table *dims, struct formula x) {
    struct dim_range numerator = qrt_dim_bounds(dims, x.numerator);
    return numerator.min >= -INT32_MAX && numerator.max <= INT32_MAX &&
           qrt_dim_bounds(dims, x.denominator).max <= INT32_MAX;
}

static dim_id negate(struct dim_table *dims, dim_id dim) {
    return qrt_dim_subtract(dims, DIM_ZERO, dim);
}

static struct formula whole(dim_id dim) {
    return (struct formula){dim, DIM_ONE};
}

static dim_id rounded_down(struct dim_table *dims, struct formula x) {
    return x.denominator == DIM_ONE || x.numerator == DIM_ZERO
               ? x.numerator
               : qrt_dim_divide(dims, x.numerator, x.denominator);
}

static dim_id truncated(struct dim_table *dims, struct formula x) {
    if (x.denominator == DIM_ONE)
        return x.numerator;
    struct formula above = {qrt_dim_max(dims, x.numerator, DIM_ZERO), x.denominator};
    struct formula below = {negate(dims, qrt_dim_min(dims, x.numerator, DIM_ZERO)), x.denominator};
    return qrt_dim_subtract(dims, rounded_down(dims, above), rounded_down(dims, below));
}

/* Truth is 0 or 1, so that bounds decide what they can. */
static dim_id is_positive(struct dim_table *dims, dim_id dim) {
    return qrt_dim_clamp(dims, dim, DIM_ZERO, DIM_ONE);
}

static dim_id is_nonzero(struct dim_table *dims, dim_id dim) {
    return is_positive(dims, qrt_dim_max(dims, dim, negate(dims, dim)));
}

static dim_id opposite(struct dim_table *dims, dim_id truth) {
    return qrt_dim_subtract(dims, DIM_ONE, truth);
}

static bool map(struct dim_table *dims, enum compute_function function, struct formula *x) {
    switch (function) {
    case COMPUTE_CAST:
        return true;
    case COMPUTE_NEGATE:
        x->numerator = negate(dims, x->numerator);
        return true;
    case COMPUTE_ABS:
        x->numerator = qrt_dim_max(dims, x->numerator, negate(dims, x->numerator));
        return true;
    case COMPUTE_NOT:
        *x = whole(opposite(dims, is_nonzero(dims, x->numerator)));
        return true;
    case COMPUTE_CEIL:
        x->numerator =
            qrt_dim_add(dims, x->numerator, qrt_dim_subtract(dims, x->denominator, DIM_ONE));
        /* Falls through. */
    case COMPUTE_FLOOR:
        *x = whole(rounded_down(dims, *x));
        return true;
    default:
        return false;
    }
}

static bool compare(struct dim_table *dims, enum compute_function function, dim_id difference,
                    struct formula *result) {
    dim_id truth = DIM_ZERO;
    if (function == COMPUTE_EQUAL || function == COMPUTE_NOT_EQUAL)
        truth = is_nonzero(dims, difference);
    else if (function == COMPUTE_GREATER || function == COMPUTE_LESS_EQUAL)
        truth = is_positive(dims, difference);
    else if (function == COMPUTE_LESS || function == COMPUTE_GREATER_EQUAL)
        truth = is_positive(dims, negate(dims, difference));
    else
        return false;
    bool inverted = function == COMPUTE_EQUAL || function == COMPUTE_LESS_EQUAL ||
                    function == COMPUTE_GREATER_EQUAL;
    *result = whole(inverted ? opposite(dims, truth) : truth);
    return true;
}

/* `a` and `b` are numerators over `common`. */
static bool divide(struct dim_table *dims, enum compute_function function, dim_id a, dim_id b,
                   dim_id common, struct formula *result) {
    struct dim_range divisor = qrt_dim_bounds(dims, b);
    if (divisor.min <= 0 && divisor.max >= 0)
        return false;
    *result = divisor.min > 0 ? (struct formula){a, b}
                              : (struct formula){negate(dims, a), negate(dims, b)};
    if (function == COMPUTE_DIVIDE)
        return true;
    dim_id times =
        function == COMPUTE_REMAINDER ? truncated(dims, *result) : rounded_down(dims, *result);
    *result =
        function == COMPUTE_FLOOR_DIVIDE
            ? whole(times)
            : (struct formula){qrt_dim_subtract(dims, a, qrt_dim_multiply(dims, times, b)), common};
    return true;
}

static bool combine(struct dim_table *dims, enum compute_function function, struct formula *left,
                    struct formula right) {
    static dim_id (*const on_numerators[COMPUTE_FUNCTION_COUNT])(struct dim_table *, dim_id,
                                                                 dim_id) = {
        [COMPUTE_ADD] = qrt_dim_add,
        [COMPUTE_SUBTRACT] = qrt_dim_subtract,
        [COMPUTE_MIN] = qrt_dim_min,
        [COMPUTE_MAX] = qrt_dim_max,
    };
    if (!is_small(dims, *left) || !is_small(dims, right))
        return false;
    dim_id common = qrt_dim_multiply(dims, left->denominator, right.denominator);
    if (function == COMPUTE_MULTIPLY) {
        *left = (struct formula){qrt_dim_multiply(dims, left->numerator, right.numerator), common};
        return true;
    }
    dim_id a = qrt_dim_multiply(dims, left->numerator, right.denominator);
    dim_id b = qrt_dim_multiply(dims, right.numerator, left->denominator);
    if (on_numerators[function]) {
        *left = (struct formula){on_numerators[function](dims, a, b), common};
        return true;
    }
    if (function == COMPUTE_DIVIDE || function == COMPUTE_FLOOR_DIVIDE ||
        function == COMPUTE_MODULO || function == COMPUTE_REMAINDER)
        return divide(dims, function, a, b, common, left);
    return compare(dims, function, qrt_dim_subtract(dims, a, b), left);
}

static bool choose(struct dim_table *dims, struct formula *operands) {
    if (qrt_dim_is_constant(dims, operands[0].numerator)) {
        operands[0] = operands[operands[0].numerator == DIM_ZERO ? 2 : 1];
        return true;
    }
    return combine(dims, COMPUTE_SUBTRACT, &operands[1], operands[2]) &&
           combine(dims, COMPUTE_MULTIPLY, &operands[0], operands[1]) &&
           combine(dims, COMPUTE_ADD, &operands[0], operands[2]);
}

/* Rounds as storing in `type` does. False where that might wrap. */
static bool store(struct dim_table *dims, qrt_type type, struct formula *x) {
    if (type == QRT_BOOL)
        *x = whole(is_nonzero(dims, x->numerator));
    else if (type != QRT_F32)
        *x = whole(truncated(dims, *x));
    return type != QRT_U8 && type != QRT_S8 && (type != QRT_I32 || is_small(dims, *x));
}

static struct formula broadcast_item(const struct formulas *list, const qrt_shape *shape,
                                     int64_t index) {
    int64_t offset = 0, stride = 1;
    for (size_t axis = shape->rank; axis-- > 0; index /= shape->dims[axis]) {
        offset += index % shape->dims[axis] % list->shape.dims[axis] * stride;
        stride *= list->shape.dims[axis];
    }
    return list->items[offset];
}

static bool fold_elements(struct dim_table *dims, enum compute_function function,
                          const struct formulas *inputs, const struct formulas *result) {
    if (result->type == QRT_BOOL && (function == COMPUTE_AND || function == COMPUTE_OR))
        function = function == COMPUTE_AND ? COMPUTE_MIN : COMPUTE_MAX;
    int count = qrt_compute_signatures[function].operands;
    for (int64_t i = 0; i < result->count; i++) {
        struct formula operands[COMPUTE_MAX_OPERANDS] = {0};
        for (int k = 0; k < count; k++)
            operands[k] = broadcast_item(&inputs[k], &result->shape, i);
        bool folded = count == 1   ? map(dims, function, operands)
                      : count == 2 ? combine(dims, function, operands, operands[1])
                                   : choose(dims, operands);
        if (!folded || !store(dims, result->type, operands))
            return false;
        result->items[i] = operands[0];
    }
    return true;
}

/* A total over [outer][length][inner]. */
static bool fold_total(struct dim_table *dims, const struct scan_params *scan,
                       const struct formulas *input, const struct formulas *result) {
    int64_t length = input->shape.dims[1], inner = input->shape.dims[2];
    bool folded = scan->mode == SCAN_TOTAL && length > 0;
    for (int64_t i = 0; folded && i < result->count; i++) {
        const struct formula *first = input->items + i / inner * length * inner + i % inner;
        result->items[i] = *first;
        for (int64_t k = 1; folded && k < length; k++)
            folded = combine(dims, scan->function, &result->items[i], first[k * inner]);
        folded = folded && store(dims, result->type, &result->items[i]);
    }
    return folded;
}

/* A formula takes 8 bytes, so an op that only moves data works on an i64 that holds it. */
static bool fold_move(struct graph *graph, const struct node *node, const struct formulas *inputs,
                      const struct formulas *result) {
    struct region *scratch = qrt_region_child(graph->region);
    struct array *arrays = NEW(scratch, struct array, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        arrays[i] = (struct array){QRT_I64, inputs[i].shape, inputs[i].items};
    const int64_t *dims = qrt_dim_values(scratch, graph->dims, NULL);
    if (dims)
        node->op->evaluate(
            &(struct evaluation){.node = node,
                                 .inputs = arrays,
                                 .outputs = &(struct array){QRT_I64, result->shape, result->items},
                                 .dims = dims});
    qrt_region_clear(scratch);
    return dims != NULL;
}

static bool only_moves(const struct op *op) {
    return op == &qrt_op_reshape || op == &qrt_op_transpose || op == &qrt_op_slice ||
           op == &qrt_op_concat || op == &qrt_op_expand;
}

/* COMPUTE_FUNCTION_COUNT for a node that is no such function. */
static enum compute_function function_of(const struct node *node) {
    if (node->op == &qrt_op_binary)
        return qrt_compute_of(qrt_binary_function(node));
    if (node->op == &qrt_op_compute || node->op == &qrt_op_math)
        return ((const struct compute_params *)node->attributes)->function;
    return COMPUTE_FUNCTION_COUNT;
}

static bool is_short(const struct graph *graph, const struct value *value) {
    struct array array = qrt_value_array(graph, value);
    return qrt_array_elements(&array) <= MAX_FORMULAS;
}

bool qrt_fold_formulas(struct graph *graph, const struct node *node, struct formulas *result) {
    enum compute_function function = function_of(node);
    if (!is_short(graph, node->outputs[0]) ||
        (function == COMPUTE_FUNCTION_COUNT && !only_moves(node->op) && node->op != &qrt_op_scan))
        return false;
    struct graph quiet = *graph; /* Failing to read an input is no error here. */
    quiet.error = NULL;
    struct formulas *inputs = NEW(graph->region, struct formulas, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        if (!is_short(graph, node->inputs[i]) ||
            !qrt_value_formulas(&quiet, node->inputs[i], "", &inputs[i]))
            return false;
    struct array output = qrt_value_array(graph, node->outputs[0]);
    int64_t count = qrt_array_elements(&output);
    *result = (struct formulas){output.type, output.shape, count,
                                NEW(graph->region, struct formula, count)};
    if (only_moves(node->op))
        return fold_move(graph, node, inputs, result);
    return node->op == &qrt_op_scan ? fold_total(graph->dims, node->attributes, inputs, result)
                                    : fold_elements(graph->dims, function, inputs, result);
}

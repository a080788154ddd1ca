#include "importers/onnx/sizes.h"

#include "runtime/tensor.h"

#include <inttypes.h>

enum { MAX_FORMULAS = 1 << 12, MAX_DENOMINATOR = 1 << 12 };

/* Operands within this limit cannot overflow a sum of two products. */
static const int64_t max_operand = INT32_MAX;

bool qrt_onnx_fail_dynamic(struct site *site, int input) {
    return FAIL(site,
                "its input '%s' depends on a dynamic size, which is not supported there; fix the "
                "model's input sizes with --shape",
                site->node->inputs[input]);
}

bool qrt_onnx_formula_of(struct site *site, float real, struct formula *formula) {
    for (int denominator = 1; denominator <= MAX_DENOMINATOR && fabsf(real) < (float)max_operand;
         denominator++) {
        double numerator = round((double)real * denominator);
        if ((float)(numerator / denominator) == real) {
            *formula = (struct formula){qrt_dim(site->graph->dims, (int64_t)numerator),
                                        qrt_dim(site->graph->dims, denominator)};
            return true;
        }
    }
    return FAIL(site,
                "it combines a dynamic size with %g, which is no simple fraction; fix the model's "
                "input sizes with --shape",
                real);
}

bool qrt_onnx_input_formulas(struct site *site, int input, const char *role,
                             struct formulas *list) {
    struct operand operand = site->inputs[input];
    if (!qrt_onnx_check_constant(site, input, role))
        return false;
    struct array array = qrt_value_array(site->graph, operand.value);
    *list = (struct formulas){.type = operand.formula_type ? operand.formula_type : array.type,
                              .shape = array.shape,
                              .count = qrt_array_elements(&array)};
    if (list->count > MAX_FORMULAS)
        return FAIL(site, "its %s has %" PRId64 " elements, too many for a list of sizes", role,
                    list->count);
    list->items = NEW(site->graph->region, struct formula, list->count);
    for (int64_t i = 0; i < list->count; i++) {
        if (operand.formula_type)
            list->items[i] = ((const struct formula *)array.data)[i];
        else if (array.type != QRT_F32)
            list->items[i] = (struct formula){
                qrt_dim(site->graph->dims, qrt_load_integer(array.type, array.data, i)), DIM_ONE};
        else if (!qrt_onnx_formula_of(site, ((const float *)array.data)[i], &list->items[i]))
            return false;
    }
    return true;
}

struct value *qrt_onnx_hold_formulas(struct site *site, const struct formulas *list,
                                     struct operand *operand) {
    operand->formula_type = list->type;
    operand->value = qrt_graph_constant(site->graph, site->name,
                                        (struct array){QRT_I64, list->shape, list->items});
    return operand->value;
}

bool qrt_onnx_settle(struct site *site, struct operand *operand) {
    if (!operand->formula_type)
        return true;
    if (!operand->value->data)
        return FAIL(site, "it picks from a shape by a dynamic size, which is not supported; fix "
                          "the model's input sizes with --shape");
    const struct dim_table *dims = site->graph->dims;
    struct array held = qrt_value_array(site->graph, operand->value);
    struct array plain = qrt_array_create(site->graph->region, operand->formula_type, held.shape);
    for (int64_t i = 0; i < qrt_array_elements(&held); i++) {
        struct formula formula = ((const struct formula *)held.data)[i];
        if (!qrt_dim_is_constant(dims, formula.numerator) ||
            !qrt_dim_is_constant(dims, formula.denominator))
            return true;
        int64_t numerator = qrt_dim_value(dims, formula.numerator);
        if (plain.type == QRT_F32)
            ((float *)plain.data)[i] =
                (float)((double)numerator / (double)qrt_dim_value(dims, formula.denominator));
        else
            qrt_store_integer(plain.type, plain.data, i, numerator);
    }
    *operand = (struct operand){.value = qrt_graph_constant(site->graph, site->name, plain)};
    return true;
}

bool qrt_onnx_dims(struct site *site, struct moved_list place, struct dim_list *list) {
    struct operand operand = site->inputs[place.input];
    *list = (struct dim_list){0};
    if (operand.formula_type && site->opset >= place.since) {
        if (operand.formula_type == QRT_F32)
            return FAIL(site, "its %s must be integers, not floats", place.name);
        for (int64_t i = 0; i < qrt_onnx_elements(site, operand.value); i++)
            APPEND(site->graph->region, list->items, list->count,
                   ((const struct formula *)operand.value->data)[i].numerator);
        return true;
    }
    struct integers integers;
    if (!qrt_onnx_moved_integers(site, place, &integers))
        return false;
    /* Exporters write the extremes of int64 for "to the end"; these leave room for arithmetic. */
    const int64_t limit = (int64_t)1 << 40;
    for (int64_t i = 0; i < integers.count; i++)
        APPEND(site->graph->region, list->items, list->count,
               qrt_dim(site->graph->dims, max_i64(min_i64(integers.items[i], limit), -limit)));
    return true;
}

/* Arithmetic. */

bool qrt_onnx_is_size_arithmetic(const struct site *site) {
    for (int i = 0; i < site->input_count; i++)
        if (site->inputs[i].value && site->inputs[i].value->type != QRT_F32)
            return true;
    return false;
}

static bool read_operand(struct site *site, int input, struct formulas *list) {
    const struct value *value = site->inputs[input].value;
    for (int i = 0; !value->data && i < site->input_count; i++)
        if (site->inputs[i].formula_type)
            return qrt_onnx_fail_dynamic(site, i);
    if (!value->data)
        return FAIL(site, "arithmetic at run time is on floats only, but '%s' is %s",
                    site->node->inputs[input], qrt_type_name(value->type));
    return qrt_onnx_input_formulas(site, input, "operand", list);
}

static bool check_small(struct site *site, struct formula formula) {
    struct dim_range numerator = qrt_dim_bounds(site->graph->dims, formula.numerator);
    struct dim_range denominator = qrt_dim_bounds(site->graph->dims, formula.denominator);
    return (numerator.min >= -max_operand && numerator.max <= max_operand &&
            denominator.max <= max_operand) ||
           FAIL(site, "it computes with %s, which is too large for a size",
                qrt_dim_text(site->graph->dims, formula.numerator));
}

static dim_id negate(struct dim_table *dims, dim_id dim) {
    return qrt_dim_subtract(dims, DIM_ZERO, dim);
}

static dim_id truncated(struct dim_table *dims, struct formula x) {
    dim_id above = qrt_dim_max(dims, x.numerator, DIM_ZERO);
    dim_id below = negate(dims, qrt_dim_min(dims, x.numerator, DIM_ZERO));
    dim_id down = below == DIM_ZERO ? DIM_ZERO : qrt_dim_divide(dims, below, x.denominator);
    return qrt_dim_subtract(dims, qrt_dim_divide(dims, above, x.denominator), down);
}

static struct formula map(struct dim_table *dims, enum size_function function, struct formula x) {
    if (function == SIZE_NEGATE)
        return (struct formula){negate(dims, x.numerator), x.denominator};
    if (function == SIZE_KEEP || x.denominator == DIM_ONE)
        return x;
    if (function == SIZE_TRUNCATE)
        return (struct formula){truncated(dims, x), DIM_ONE};
    dim_id lift = function == SIZE_CEIL ? qrt_dim_subtract(dims, x.denominator, DIM_ONE) : DIM_ZERO;
    return (struct formula){
        qrt_dim_divide(dims, qrt_dim_add(dims, x.numerator, lift), x.denominator), DIM_ONE};
}

struct value *qrt_onnx_map_sizes(struct site *site, enum size_function function, qrt_type type) {
    struct formulas list;
    if (!read_operand(site, 0, &list))
        return NULL;
    for (int64_t i = 0; i < list.count; i++) {
        bool unchanged = function != SIZE_NEGATE && list.items[i].denominator == DIM_ONE;
        if (!unchanged && !check_small(site, list.items[i]))
            return NULL;
        list.items[i] = map(site->graph->dims, function, list.items[i]);
    }
    list.type = type ? type : list.type;
    return qrt_onnx_hold_formulas(site, &list, &site->outputs[0]);
}

static bool combine(struct site *site, enum binary_function function, struct formula *left,
                    struct formula right) {
    static dim_id (*const on_numerators[])(struct dim_table *, dim_id, dim_id) = {
        [BINARY_ADD] = qrt_dim_add,
        [BINARY_SUBTRACT] = qrt_dim_subtract,
        [BINARY_MIN] = qrt_dim_min,
        [BINARY_MAX] = qrt_dim_max,
    };
    struct dim_table *dims = site->graph->dims;
    if (!check_small(site, *left) || !check_small(site, right))
        return false;
    if (function == BINARY_DIVIDE) {
        struct dim_range divisor = qrt_dim_bounds(dims, right.numerator);
        if (divisor.min <= 0 && divisor.max >= 0)
            return FAIL(site, "it divides by %s, which can be 0",
                        qrt_dim_text(dims, right.numerator));
        right = divisor.min > 0 ? (struct formula){right.denominator, right.numerator}
                                : (struct formula){negate(dims, right.denominator),
                                                   negate(dims, right.numerator)};
    }
    if (function == BINARY_MULTIPLY || function == BINARY_DIVIDE)
        left->numerator = qrt_dim_multiply(dims, left->numerator, right.numerator);
    else
        left->numerator = on_numerators[function](
            dims, qrt_dim_multiply(dims, left->numerator, right.denominator),
            qrt_dim_multiply(dims, right.numerator, left->denominator));
    left->denominator = qrt_dim_multiply(dims, left->denominator, right.denominator);
    return true;
}

static bool combine_lists(struct site *site, enum binary_function function, struct formulas *left,
                          const struct formulas *right) {
    struct formulas result = *left;
    if (left->count == 1 && (right->count != 1 || right->shape.rank > left->shape.rank))
        result = *right;
    struct shape a = qrt_constant_shape(site->graph, &left->shape);
    struct shape b = qrt_constant_shape(site->graph, &right->shape);
    bool scalar_fits = (left->count == 1 || right->count == 1) &&
                       (int)result.shape.rank == max_i64(a.rank, b.rank);
    if (!scalar_fits && !qrt_shapes_equal(&a, &b))
        return FAIL(site, "integers of shapes %s and %s cannot be combined",
                    qrt_shape_name(site->graph, &a), qrt_shape_name(site->graph, &b));
    result.items = NEW(site->graph->region, struct formula, result.count);
    for (int64_t i = 0; i < result.count; i++) {
        result.items[i] = left->items[i % left->count];
        if (!combine(site, function, &result.items[i], right->items[i % right->count]))
            return false;
        if (result.type != QRT_F32)
            result.items[i] = map(site->graph->dims, SIZE_TRUNCATE, result.items[i]);
    }
    *left = result;
    return true;
}

struct value *qrt_onnx_combine_sizes(struct site *site, enum binary_function function) {
    struct formulas left, right;
    if (!read_operand(site, 0, &left))
        return NULL;
    for (int i = 1; i < site->input_count; i++)
        if (!read_operand(site, i, &right) || !combine_lists(site, function, &left, &right))
            return NULL;
    return qrt_onnx_hold_formulas(site, &left, &site->outputs[0]);
}

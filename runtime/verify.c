/* The checks that hold for every shape. Those that depend on shapes are part of binding. */
#include "runtime/plan.h"

#include <inttypes.h>

static bool check_index(const char *table, uint64_t index, size_t count, qrt_error *error) {
    if (index >= count)
        return qrt_fail(error, "%s %" PRIu64 " is not among the %zu that it may use", table, index,
                        count);
    return true;
}

static bool check_string(const qrt_plan *plan, string_id id, qrt_error *error) {
    return check_index("string offset", id, plan->string_bytes, error);
}

static bool check_dims(const qrt_plan *plan, const dim_id *dims, uint32_t count, qrt_error *error) {
    for (uint32_t i = 0; i < count; i++)
        if (!check_index("dimension", dims[i], plan->dim_count, error))
            return false;
    return true;
}

static bool check_shape(const qrt_plan *plan, const struct plan_shape *shape, qrt_error *error) {
    if (qrt_type_bytes(shape->type) == 0)
        return qrt_fail(error, "%" PRIu32 " is no element type", shape->type);
    if (shape->rank > QRT_MAX_RANK)
        return qrt_fail(error, "its rank should be at most %d, but is %" PRIu32, QRT_MAX_RANK,
                        shape->rank);
    return check_dims(plan, shape->dims, shape->rank, error);
}

static bool check_symbol(const qrt_plan *plan, size_t index, qrt_error *error) {
    const struct plan_symbol *symbol = &plan->symbols[index];
    if (symbol->min < 0 || symbol->min > symbol->max)
        return qrt_fail(error, "%" PRId64 "..%" PRId64 " is no range of sizes", symbol->min,
                        symbol->max);
    return check_string(plan, symbol->name, error);
}

static bool check_dim(const qrt_plan *plan, size_t index, qrt_error *error) {
    const struct dim_entry *entry = &plan->dims[index];
    if (entry->op == DIM_CONSTANT)
        return true;
    if (entry->op == DIM_SYMBOL)
        return check_index("symbol", entry->symbol, plan->symbol_count, error);
    return check_index("operation", entry->op, DIM_MAX + 1, error) &&
           check_index("dimension", entry->left, index, error) &&
           check_index("dimension", entry->right, index, error);
}

static bool check_preprocess(const qrt_plan *plan, size_t index, qrt_error *error) {
    return qrt_preprocess_check(&plan->preprocess[index], error);
}

static bool check_class_name(const qrt_plan *plan, size_t index, qrt_error *error) {
    return check_string(plan, plan->class_names[index], error);
}

static bool check_buffer(const qrt_plan *plan, size_t index, qrt_error *error) {
    const struct plan_buffer *buffer = &plan->buffers[index];
    if (buffer->kind == BUFFER_CONSTANT &&
        (buffer->offset % PLAN_ALIGNMENT != 0 || buffer->offset > plan->constant_bytes))
        return qrt_fail(error, "it is misaligned or lies outside the constants");
    return check_index("kind", buffer->kind, BUFFER_OUTPUT + 1, error) &&
           check_shape(plan, &buffer->shape, error) && check_string(plan, buffer->name, error) &&
           (buffer->preprocess == PLAN_NONE ||
            check_index("preprocessing", buffer->preprocess, plan->preprocess_count, error));
}

static bool check_view(const qrt_plan *plan, size_t index, qrt_error *error) {
    const struct plan_view *view = &plan->views[index];
    if (!check_index("buffer", view->buffer, plan->buffer_count, error) ||
        !check_shape(plan, &view->shape, error) || !check_dims(plan, &view->offset, 1, error) ||
        !check_dims(plan, view->strides, view->shape.rank, error))
        return false;
    const struct plan_buffer *buffer = &plan->buffers[view->buffer];
    if (buffer_is_port(buffer) &&
        qrt_type_bytes(view->shape.type) > qrt_type_bytes(buffer->shape.type))
        return qrt_fail(error, "the caller's %s buffer need not be aligned for %s",
                        qrt_type_name(buffer->shape.type), qrt_type_name(view->shape.type));
    return true;
}

static bool check_operand(const qrt_plan *plan, const struct plan_step *step, int slot,
                          qrt_error *error) {
    const struct step_kind *kind = qrt_step_kind(step->code);
    bool output = slot >= STEP_MAX_INPUTS;
    int position = output ? slot - STEP_MAX_INPUTS : slot;
    uint32_t view = step->operands[slot];
    if (view == PLAN_NONE)
        return position >= (output ? kind->output_count : kind->required_inputs) ||
               qrt_fail(error, "it is missing");
    if (position >= (output ? kind->output_count : kind->max_inputs))
        return qrt_fail(error, "a %s step has no such operand", kind->name);
    if (!check_index("view", view, plan->view_count, error))
        return false;
    uint32_t target = plan->buffers[plan->views[view].buffer].kind;
    if (output && (target == BUFFER_CONSTANT || target == BUFFER_INPUT))
        return qrt_fail(error, "it would write to %s",
                        target == BUFFER_INPUT ? "an input of the plan" : "a constant");
    return true;
}

static bool check_step(const qrt_plan *plan, size_t index, qrt_error *error) {
    const struct plan_step *step = &plan->steps[index];
    const struct step_kind *kind = qrt_step_kind(step->code);
    if (!kind)
        return qrt_fail(error, "qrt %s has no step of kind %d; use a newer qrt", qrt_version(),
                        step->code);
    if (step->params_bytes != kind->params_bytes || step->params % PARAMS_ALIGNMENT != 0 ||
        (size_t)step->params + step->params_bytes > plan->params_bytes)
        return qrt_fail(error,
                        "its parameters should be %zu aligned bytes inside their section, but are "
                        "%d at offset %" PRIu32,
                        kind->params_bytes, step->params_bytes, step->params);
    for (int slot = 0; slot < STEP_OPERANDS; slot++)
        if (!check_operand(plan, step, slot, error))
            return qrt_with_context(error, "%s", qrt_operand_name(slot).text);
    if (step->code == STEP_SET_SYMBOL) {
        const struct set_symbol_params *params = plan_params(plan, step);
        if (!check_index("symbol", params->symbol, plan->symbol_count, error))
            return false;
    }
    return check_string(plan, step->name, error);
}

/* Steps that follow each other, and what is around them. */
struct scope {
    size_t begin, end;
    int depth;
    int64_t trips;
};

static bool check_block(const qrt_plan *plan, struct scope block, qrt_error *error);

static bool check_nested(const qrt_plan *plan, size_t index, struct scope outer, qrt_error *error) {
    const struct plan_step *step = &plan->steps[index];
    struct scope inner = {index + 1, index + 1 + step->nested, outer.depth + 1, outer.trips};
    if (step->code != STEP_BRANCH && step->code != STEP_LOOP)
        return step->nested == 0 || qrt_fail(error, "only a branch or a loop can hold steps");
    if (inner.end > outer.end)
        return qrt_fail(error, "its steps run past the end of what holds it");
    if (inner.depth > PLAN_MAX_NESTING)
        return qrt_fail(error, "branches and loops may nest %d deep at most", PLAN_MAX_NESTING);
    if (step->code == STEP_LOOP) {
        const struct loop_params *params = plan_params(plan, step);
        inner.trips *= params->max_trips;
        if (inner.trips > PLAN_MAX_TRIPS)
            return qrt_fail(error, "it could make %" PRId64 " trips, but the limit is %" PRId64,
                            inner.trips, PLAN_MAX_TRIPS);
        return check_block(plan, inner, error);
    }
    const struct branch_params *params = plan_params(plan, step);
    if (params->true_steps > step->nested)
        return qrt_fail(error, "it holds %" PRIu32 " steps, but would run %" PRIu32, step->nested,
                        params->true_steps);
    struct scope otherwise = inner;
    inner.end = otherwise.begin = inner.begin + params->true_steps;
    return check_block(plan, inner, error) && check_block(plan, otherwise, error);
}

static bool check_block(const qrt_plan *plan, struct scope block, qrt_error *error) {
    for (size_t i = block.begin; i < block.end; i += 1 + (size_t)plan->steps[i].nested)
        if (!check_nested(plan, i, block, error))
            return qrt_with_step(error, plan, i);
    return true;
}

bool qrt_plan_verify(const qrt_plan *plan, qrt_error *error) {
    const struct {
        const char *name;
        size_t count;
        bool (*check)(const qrt_plan *plan, size_t index, qrt_error *error);
    } tables[] = {
        {"symbol", plan->symbol_count, check_symbol},
        {"dimension", plan->dim_count, check_dim},
        {"preprocessing", plan->preprocess_count, check_preprocess},
        {"class name", plan->class_count, check_class_name},
        {"buffer", plan->buffer_count, check_buffer},
        {"view", plan->view_count, check_view},
        {"step", plan->step_count, check_step},
    };
    for (size_t table = 0; table < COUNT_OF(tables); table++)
        for (size_t i = 0; i < tables[table].count; i++)
            if (!tables[table].check(plan, i, error))
                return qrt_with_context(error, "%s %zu", tables[table].name, i);
    return check_block(plan, (struct scope){.end = plan->step_count, .trips = 1}, error);
}

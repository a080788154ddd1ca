/* Opening and closing a plan, and what it tells its caller. */
#include "runtime/plan.h"

#include "runtime/bands.h"
#include "runtime/cpu.h"
#include "runtime/float_mode.h"
#include "runtime/memory.h"
#include "runtime/topology.h"

#include <stdio.h>

const char *qrt_version(void) {
    return QRT_VERSION;
}

struct operand_name qrt_operand_name(int slot) {
    struct operand_name name;
    bool input = slot < STEP_MAX_INPUTS;
    (void)snprintf(name.text, sizeof name.text, "%s %d", input ? "input" : "output",
                   input ? slot : slot - STEP_MAX_INPUTS);
    return name;
}

qrt_port qrt_port_within(const struct plan_port *port, const struct dim_range *ranges) {
    qrt_port within = port->port;
    for (size_t axis = 0; axis < within.min.rank; axis++) {
        within.min.dims[axis] = max_i64(ranges[port->dims[axis]].min, 0);
        within.max.dims[axis] = max_i64(ranges[port->dims[axis]].max, 0);
    }
    return within;
}

/* The input's smallest shape; of rank 4, with a batch of one and the preprocessing's size. */
static qrt_shape image_shape(const struct plan_port *input) {
    qrt_shape shape = input->port.min;
    if (shape.rank == 4) {
        size_t height = input->preprocess->layout == LAYOUT_HWC ? 1 : 2;
        shape.dims[0] = 1;
        shape.dims[height] = input->preprocess->size[0];
        shape.dims[height + 1] = input->preprocess->size[1];
    }
    return shape;
}

static bool list_ports(const qrt_plan *plan, enum buffer_kind kind, struct plan_port **ports,
                       size_t *count) {
    for (size_t i = 0; i < plan->buffer_count; i++)
        *count += plan->buffers[i].kind == kind;
    if (!ALLOCATE(*ports, *count))
        return false;
    struct plan_port *port = *ports;
    for (uint32_t i = 0; i < plan->buffer_count; i++) {
        const struct plan_buffer *buffer = &plan->buffers[i];
        if (buffer->kind != kind)
            continue;
        qrt_shape shape = {.rank = buffer->shape.rank};
        *port = (struct plan_port){
            .port = {plan_string(plan, buffer->name), buffer->shape.type, shape, shape, {0}},
            .buffer = i,
            .dims = buffer->shape.dims,
            .preprocess =
                buffer->preprocess == PLAN_NONE ? NULL : &plan->preprocess[buffer->preprocess],
        };
        port->port = qrt_port_within(port, plan->dim_ranges);
        if (port->preprocess)
            port->port.image = image_shape(port);
        port++;
    }
    return true;
}

static bool limit_dims(qrt_plan *plan) {
    struct dim_range *symbols = NULL;
    if (!ALLOCATE(plan->dim_ranges, plan->dim_count) || !ALLOCATE(symbols, plan->symbol_count))
        return false;
    for (size_t i = 0; i < plan->symbol_count; i++)
        symbols[i] = (struct dim_range){plan->symbols[i].min, plan->symbols[i].max};
    qrt_dims_limit(plan->dims, (uint32_t)plan->dim_count, symbols, plan->dim_ranges);
    qrt_release_small(symbols);
    return true;
}

/* Builds the tables that the file does not hold. */
static bool index_plan(qrt_plan *plan, qrt_error *error) {
    if (!limit_dims(plan) || !list_ports(plan, BUFFER_INPUT, &plan->inputs, &plan->input_count) ||
        !list_ports(plan, BUFFER_OUTPUT, &plan->outputs, &plan->output_count) ||
        !ALLOCATE(plan->set_by_step, plan->symbol_count) ||
        !ALLOCATE(plan->notes, plan->step_count) || !qrt_find_bandable(plan))
        return qrt_fail(error, "out of memory for its tables");
    for (size_t i = 0; i < plan->step_count; i++) {
        const struct set_symbol_params *params = plan_params(plan, &plan->steps[i]);
        if (plan->steps[i].code == STEP_SET_SYMBOL)
            plan->set_by_step[params->symbol] = true;
    }
    return true;
}

static bool is_fixed(const qrt_plan *plan, dim_id dim) {
    return plan->dim_ranges[dim].min == plan->dim_ranges[dim].max;
}

/* Whether all that a step may assume when it checks or prepares its constants is the same for every
 * shape: the whole of a constant's view, and the last axis of any other but a vector. */
static bool view_is_settled(const qrt_plan *plan, const struct plan_view *view) {
    uint32_t rank = view->shape.rank;
    if (plan->buffers[view->buffer].kind != BUFFER_CONSTANT)
        return rank <= 1 || is_fixed(plan, view->shape.dims[rank - 1]);
    for (uint32_t axis = 0; axis < rank; axis++)
        if (!is_fixed(plan, view->shape.dims[axis]) || !is_fixed(plan, view->strides[axis]))
            return false;
    return is_fixed(plan, view->offset);
}

static bool step_is_settled(const qrt_plan *plan, const struct plan_step *step) {
    for (int slot = 0; slot < STEP_OPERANDS; slot++)
        if (step->operands[slot] != PLAN_NONE &&
            !view_is_settled(plan, &plan->views[step->operands[slot]]))
            return false;
    return true;
}

/* Binding checks the constants of every step that is not settled, which so far is all of them. */
static bool check_at_smallest_shapes(qrt_plan *plan, qrt_error *error) {
    unsigned features = qrt_cpu_features();
    struct binding binding;
    bool valid =
        qrt_binding_init(&binding, plan, features, qrt_machine_with_threads(features, 1), error) &&
        qrt_binding_measure(&binding, NULL, error) && qrt_binding_bind(&binding, error);
    for (size_t i = 0; valid && i < plan->step_count; i++)
        plan->notes[i].settled =
            !binding.steps[i].skipped && step_is_settled(plan, &plan->steps[i]);
    qrt_binding_release(&binding);
    return valid ||
           qrt_with_context(error, "it is not valid%s",
                            plan->symbol_count ? " with each symbol at its lower bound" : "");
}

static bool load(qrt_plan *plan, const void *bytes, size_t size, qrt_error *error) {
    return qrt_plan_find_sections(plan, bytes, size, error) &&
           (qrt_plan_verify(plan, error) || qrt_with_context(error, "it is not valid")) &&
           index_plan(plan, error) && check_at_smallest_shapes(plan, error);
}

static qrt_plan *new_plan(const void *bytes, size_t size, qrt_error *error) {
    qrt_plan *plan = NULL;
    if (!ALLOCATE(plan, 1))
        qrt_error_set(error, QRT_FAILED, "out of memory");
    else if (load(plan, bytes, size, error))
        return plan;
    qrt_plan_close(plan);
    return NULL;
}

qrt_plan *qrt_plan_from_memory(const void *bytes, size_t size, qrt_error *error) {
    qrt_plan *plan = new_plan(bytes, bytes ? size : 0, error);
    if (!plan)
        qrt_error_prefix(error, "the plan in memory");
    return plan;
}

qrt_plan *qrt_plan_open(const char *path, qrt_error *error) {
    struct mapping file;
    qrt_plan *plan =
        qrt_system_map_file(path, &file, error) ? new_plan(file.data, file.size, error) : NULL;
    if (plan) {
        plan->file = file;
    } else {
        qrt_system_unmap(&file);
        qrt_error_prefix(error, "%s", path);
    }
    return plan;
}

void qrt_plan_close(qrt_plan *plan) {
    if (!plan)
        return;
    qrt_release_small(plan->inputs);
    qrt_release_small(plan->outputs);
    qrt_release_small(plan->dim_ranges);
    qrt_release_small(plan->set_by_step);
    qrt_release_small(plan->notes);
    qrt_release_small(plan->choices);
    qrt_release_large(&plan->prepared);
    qrt_system_unmap(&plan->file);
    qrt_release_small(plan);
}

size_t qrt_plan_input_count(const qrt_plan *plan) {
    return plan->input_count;
}

size_t qrt_plan_output_count(const qrt_plan *plan) {
    return plan->output_count;
}

const qrt_port *qrt_plan_input(const qrt_plan *plan, size_t index) {
    return index < plan->input_count ? &plan->inputs[index].port : NULL;
}

const qrt_port *qrt_plan_output(const qrt_plan *plan, size_t index) {
    return index < plan->output_count ? &plan->outputs[index].port : NULL;
}

const char *qrt_plan_class_name(const qrt_plan *plan, size_t index) {
    return index < plan->class_count ? plan_string(plan, plan->class_names[index]) : NULL;
}

bool qrt_plan_preprocess(const qrt_plan *plan, size_t input, const qrt_image *image, void *sample,
                         size_t size, qrt_transform *transform, qrt_error *error) {
    if (input >= plan->input_count)
        return qrt_fail(error, "there is no input %zu: the plan has %zu", input, plan->input_count);
    const struct plan_port *target = &plan->inputs[input];
    if (!target->preprocess)
        return qrt_fail(error,
                        "input '%s' does not take images; give it a tensor, or compile the model "
                        "with --preprocess",
                        target->port.name);
    fenv_t host = float_mode_enter();
    bool done = qrt_preprocess(target->preprocess, image, target->port.type, sample, size,
                               transform, error);
    float_mode_leave(&host);
    return done || qrt_with_context(error, "input '%s'", target->port.name);
}

/* Ops that call subgraphs, and resource variables. */
#include "calib/graph/name_map.h"
#include "calib/ops/control.h"
#include "importers/tflite/translate.h"

#include <string.h>

enum { MAX_DEPTH = 32, MAX_UNROLLED_TRIPS = 4096 };

struct operands {
    struct tflite_binding *items;
    int count;
};

int qrt_tflite_callees(const struct tflite_operator *op, int64_t callees[2]) {
    bool composite = strcmp(op->kind, "STABLEHLO_COMPOSITE") == 0; /* Its name comes first. */
    int count = composite || strcmp(op->kind, "CALL_ONCE") == 0;
    if (strcmp(op->kind, "IF") == 0 || strcmp(op->kind, "WHILE") == 0)
        count = 2;
    for (int i = 0; i < count; i++)
        callees[i] = qrt_flat_integer(op->options, composite + i, sizeof(int32_t), 0);
    return count;
}

static bool read_operands(const struct tflite_scope *scope, struct flat_integers tensors,
                          struct operands *operands) {
    struct graph *graph = scope->importer->graph;
    *operands =
        (struct operands){NEW(graph->region, struct tflite_binding, tensors.count), tensors.count};
    for (int i = 0; i < tensors.count; i++) {
        struct tflite_binding *item = &operands->items[i];
        if (tensors.items[i] == TFLITE_ABSENT)
            return qrt_fail(graph->error, "its input number %d is missing", i + 1);
        item->variable = scope->tensors[tensors.items[i]].variable;
        if (!item->variable && !(item->value = qrt_tflite_value(scope, tensors.items[i])))
            return false;
    }
    return true;
}

static bool bind(const struct tflite_scope *scope, struct flat_integers tensors,
                 struct operands operands) {
    if (operands.count != tensors.count)
        return qrt_fail(scope->importer->graph->error, "the file is damaged: %d values meet %d",
                        operands.count, tensors.count);
    for (int i = 0; i < tensors.count; i++)
        if (!scope->tensors[tensors.items[i]].value) /* Else it is fed as an input. */
            scope->tensors[tensors.items[i]] = operands.items[i];
    return true;
}

/* The importer has checked that it exists. */
static const struct tflite_subgraph *callee(const struct tflite_site *site, int which) {
    int64_t callees[2] = {0};
    qrt_tflite_callees(site->op, callees);
    return &site->scope->importer->model->subgraphs[callees[which]];
}

/* Translates a subgraph in place. */
static bool call(const struct tflite_site *site, int which, struct operands inputs,
                 struct operands *outputs) {
    struct tflite_importer *importer = site->scope->importer;
    const struct tflite_subgraph *subgraph = callee(site, which);
    importer->allowance -= subgraph->tensor_count;
    if (importer->depth == MAX_DEPTH || importer->allowance < 0)
        return qrt_fail(site->graph->error, "its subgraphs nest too deeply, or are too many");
    struct tflite_scope scope = qrt_tflite_scope(importer, subgraph);
    importer->depth++;
    bool done = bind(&scope, subgraph->inputs, inputs) && qrt_tflite_translate(&scope, NULL) &&
                read_operands(&scope, subgraph->outputs, outputs);
    importer->depth--;
    return done;
}

static bool translate_call(struct tflite_site *site) {
    struct operands inputs, outputs;
    return read_operands(site->scope, site->op->inputs, &inputs) &&
           call(site, 0, inputs, &outputs) && bind(site->scope, site->op->outputs, outputs);
}

static bool translate_call_once(struct tflite_site *site) {
    site->scope->importer->initializing = true;
    bool done = translate_call(site);
    site->scope->importer->initializing = false;
    return done;
}

/* Branches and loops. */

struct body {
    struct tflite_site *site;
    struct operands inputs;
    int *carried; /* For a loop: which of its operands change. */
    int carried_count;
};

static bool fail_operands(const struct tflite_site *site) {
    return qrt_fail(site->graph->error, "its subgraphs do not fit its inputs and outputs");
}

static bool build_branch(void *user, bool side, struct value **results) {
    const struct body *body = user;
    struct operands outputs;
    if (!call(body->site, !side, body->inputs, &outputs))
        return false;
    bool fits = outputs.count == body->site->op->outputs.count;
    for (int i = 0; fits && i < outputs.count; i++)
        fits = (results[i] = outputs.items[i].value) != NULL;
    return fits || fail_operands(body->site);
}

static bool translate_if(struct tflite_site *site) {
    struct tflite_importer *importer = site->scope->importer;
    struct flat_integers outputs = site->op->outputs;
    struct operands inputs;
    if (!read_operands(site->scope, site->op->inputs, &inputs))
        return false;
    if (inputs.count == 0 || !inputs.items[0].value)
        return fail_operands(site);
    struct body body = {site, .inputs = {inputs.items + 1, inputs.count - 1}};
    struct branches branches = {inputs.items[0].value, outputs.count, build_branch, &body,
                                importer->reporter};
    struct value **results = NEW(site->graph->region, struct value *, outputs.count);
    bool outer = importer->conditional;
    importer->conditional = true;
    bool done = qrt_build_if(site->graph, site->name, &branches, results);
    importer->conditional = outer;
    struct operands bound = {NEW(site->graph->region, struct tflite_binding, outputs.count),
                             outputs.count};
    for (int i = 0; i < outputs.count; i++)
        bound.items[i].value = results[i];
    return done && bind(site->scope, outputs, bound);
}

enum { WHILE_CONDITION, WHILE_BODY };

static struct value *goes_on(const struct tflite_site *site, struct operands operands) {
    struct operands outputs;
    if (!call(site, WHILE_CONDITION, operands, &outputs))
        return NULL;
    struct value *condition = outputs.count == 1 ? outputs.items[0].value : NULL;
    if (!condition || condition->type != QRT_BOOL)
        return TFLITE_REFUSE(site, "its condition should be one bool");
    return qrt_build_reshape(site->graph, site->name, condition, (struct shape){0});
}

static bool build_trip(void *user, struct trip *trip) {
    const struct body *body = user;
    struct operands operands = body->inputs, next;
    operands.items = qrt_duplicate(body->site->graph->region, operands.items,
                                   (size_t)operands.count * sizeof *operands.items);
    for (int i = 0; i < body->carried_count; i++)
        operands.items[body->carried[i]].value = trip->carried[i];
    if (!call(body->site, WHILE_BODY, operands, &next))
        return false;
    for (int i = 0; i < body->carried_count; i++)
        if (!(trip->carried[i] = next.items[body->carried[i]].value))
            return fail_operands(body->site);
    return (trip->condition = goes_on(body->site, next)) != NULL;
}

static bool build_loop(struct tflite_site *site, struct operands operands,
                       struct value *condition) {
    struct region *region = site->graph->region;
    struct tflite_importer *importer = site->scope->importer;
    const struct tflite_subgraph *subgraph = callee(site, WHILE_BODY);
    struct body body = {site, operands, NEW(region, int, operands.count), 0};
    struct value **initial = NEW(region, struct value *, operands.count);
    if (subgraph->inputs.count != operands.count || subgraph->outputs.count != operands.count)
        return fail_operands(site);
    for (int i = 0; i < operands.count; i++) {
        if (subgraph->inputs.items[i] == subgraph->outputs.items[i] || !operands.items[i].value)
            continue;
        initial[body.carried_count] = operands.items[i].value;
        body.carried[body.carried_count++] = i;
    }
    struct loop loop = {.condition = condition,
                        .initial = initial,
                        .carried_count = body.carried_count,
                        .build = build_trip,
                        .user = &body};
    struct value **results = NEW(region, struct value *, body.carried_count);
    bool outer = importer->conditional;
    importer->conditional = true;
    bool done = qrt_build_loop(site->graph, site->name, &loop, results);
    importer->conditional = outer;
    for (int i = 0; done && i < body.carried_count; i++)
        operands.items[body.carried[i]].value = results[i];
    return done;
}

/* The converter writes a list of tensors as slices whose sizes depend on the trip. */
static bool keeps_a_list(const struct tflite_subgraph *body) {
    for (int i = 0; i < body->operator_count; i++)
        if (strcmp(body->operators[i].kind, "SLICE") == 0)
            return true;
    return false;
}

/* Such a loop is unrolled for as long as its condition is known. */
static bool translate_while(struct tflite_site *site) {
    struct operands operands;
    if (!read_operands(site->scope, site->op->inputs, &operands))
        return false;
    struct value *condition = goes_on(site, operands);
    int trips = keeps_a_list(callee(site, WHILE_BODY)) ? MAX_UNROLLED_TRIPS : 0;
    for (; condition && condition->data; condition = goes_on(site, operands)) {
        if (!*(const uint8_t *)condition->data)
            return bind(site->scope, site->op->outputs, operands);
        if (trips-- == 0)
            break;
        if (!call(site, WHILE_BODY, operands, &operands))
            return false;
    }
    return condition && build_loop(site, operands, condition) &&
           bind(site->scope, site->op->outputs, operands);
}

/* Variables. */

static const char *variable_name(const struct tflite_operator *handle) {
    enum { SHARED_NAME = 1 };
    return qrt_flat_text(handle->options, SHARED_NAME);
}

/* Whether the subgraph gives the tensor's variable a new value. */
static bool is_assigned(const struct tflite_subgraph *subgraph, int64_t handle) {
    for (int i = 0; i < subgraph->operator_count; i++) {
        const struct tflite_operator *op = &subgraph->operators[i];
        if (strcmp(op->kind, "ASSIGN_VARIABLE") == 0 && op->inputs.count &&
            op->inputs.items[0] == handle)
            return true;
    }
    return false;
}

static bool translate_handle(struct tflite_site *site) {
    struct name_map *variables = site->scope->importer->variables;
    const char *name = variable_name(site->op);
    struct variable *variable = qrt_name_map_get(variables, name);
    if (!variable) {
        variable =
            qrt_duplicate(site->graph->region, &(struct variable){.name = name}, sizeof *variable);
        qrt_name_map_set(variables, name, variable);
    }
    return bind(site->scope, site->op->outputs,
                (struct operands){&(struct tflite_binding){.variable = variable}, 1});
}

static struct variable *variable_of(struct tflite_site *site, int count, struct operands *inputs) {
    if (!read_operands(site->scope, site->op->inputs, inputs))
        return NULL;
    if (inputs->count != count || !inputs->items[0].variable ||
        (count > 1 && !inputs->items[1].value))
        return TFLITE_REFUSE(site, "its inputs are not those of a variable");
    return inputs->items[0].variable;
}

static bool translate_read(struct tflite_site *site) {
    struct tflite_importer *importer = site->scope->importer;
    struct operands inputs;
    struct variable *variable = variable_of(site, 1, &inputs);
    if (!variable)
        return false;
    if (!variable->value)
        return qrt_fail(site->graph->error, "variable '%s' has no first value", variable->name);
    if (!importer->initializing && variable->stage == VARIABLE_INITIAL) {
        variable->stage = VARIABLE_CONSTANT;
        if (is_assigned(site->scope->subgraph, site->op->inputs.items[0])) {
            variable->stage = VARIABLE_STATE;
            variable->value = qrt_tflite_state_input(importer, variable->name,
                                                     variable->value->type, variable->value->shape);
            variable->name = variable->value->name;
        }
    }
    return bind(site->scope, site->op->outputs,
                (struct operands){&(struct tflite_binding){.value = variable->value}, 1});
}

static bool translate_assign(struct tflite_site *site) {
    struct tflite_importer *importer = site->scope->importer;
    struct operands inputs;
    struct variable *variable = variable_of(site, 2, &inputs);
    if (!variable)
        return false;
    if (importer->conditional || variable->stage == VARIABLE_CONSTANT)
        return qrt_fail(site->graph->error,
                        "variable '%s' is state that a branch or a loop uses, which is not "
                        "supported; pass it as an input and an output",
                        variable->name);
    variable->value = inputs.items[1].value;
    if (variable->stage == VARIABLE_STATE)
        qrt_tflite_state_output(importer, variable->name, variable->value);
    else if (!importer->initializing)
        variable->stage = VARIABLE_SCRATCH;
    return true;
}

const struct tflite_controller qrt_tflite_control_ops[] = {
    {"IF", translate_if},
    {"WHILE", translate_while},
    {"CALL_ONCE", translate_call_once},
    {"STABLEHLO_COMPOSITE", translate_call},
    {"VAR_HANDLE", translate_handle},
    {"READ_VARIABLE", translate_read},
    {"ASSIGN_VARIABLE", translate_assign},
    {0},
};

/* Laying out a branch around the two sides that an importer builds. */
#include "calib/ops/arithmetic.h"
#include "calib/ops/control.h"
#include "calib/ops/sizes.h"
#include "calib/reporter.h"
#include "runtime/tensor.h"

struct value *qrt_build_element(struct graph *graph, struct value *value, bool integer,
                                const char *role) {
    bool typed =
        integer ? value->type == QRT_I64 || value->type == QRT_I32 : value->type == QRT_BOOL;
    if (!typed || qrt_dim_product(graph->dims, value->shape.dims, value->shape.rank) != DIM_ONE) {
        qrt_error_set(graph->error, QRT_FAILED, "the %s '%s' should be one %s, but is %s %s", role,
                      value->name, integer ? "integer" : "bool", qrt_type_name(value->type),
                      qrt_shape_name(graph, &value->shape));
        return NULL;
    }
    if (value->shape.rank > 0)
        value = qrt_build_reshape(graph, qrt_part_name(graph, value->name, "scalar"), value,
                                  (struct shape){0});
    return value && value->type == QRT_I32 ? qrt_build_cast(graph, value->name, value, QRT_I64)
                                           : value;
}

/* Results that differ alike share a symbol, so that later ops know them to be of one size. */
struct choice {
    dim_id sides[2], merged;
};

struct merger {
    struct graph *graph;
    struct value *token;
    struct choice *choices;
    size_t choice_count;
};

static bool merge_sizes(struct merger *merger, const char *name, dim_id a, dim_id b,
                        dim_id *merged) {
    struct graph *graph = merger->graph;
    for (size_t i = 0; i < merger->choice_count; i++) {
        if (merger->choices[i].sides[0] == a && merger->choices[i].sides[1] == b) {
            *merged = merger->choices[i].merged;
            return true;
        }
    }
    name = qrt_part_name(graph, name, "size");
    struct value *first = qrt_build_size(graph, name, QRT_I64, a),
                 *second = qrt_build_size(graph, name, QRT_I64, b);
    struct value *size = qrt_graph_add(graph, &qrt_op_merge, name, &(struct shape){0},
                                       INPUTS(merger->token, first, second));
    if (!qrt_build_measure(graph, size->name, size, qrt_dim_max(graph->dims, a, b), merged))
        return false;
    APPEND(graph->region, merger->choices, merger->choice_count, (struct choice){{a, b}, *merged});
    return true;
}

static struct value *merge(struct merger *merger, const char *name, struct value *a,
                           struct value *b) {
    struct graph *graph = merger->graph;
    if (a->type != b->type || a->shape.rank != b->shape.rank) {
        qrt_error_set(graph->error, QRT_FAILED,
                      "the branches give %s %s and %s %s, but should agree in type and rank; if "
                      "the condition follows from the input sizes, fix those with --shape",
                      qrt_type_name(a->type), qrt_shape_name(graph, &a->shape),
                      qrt_type_name(b->type), qrt_shape_name(graph, &b->shape));
        return NULL;
    }
    struct shape shape = a->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (a->shape.dims[axis] != b->shape.dims[axis] &&
            !merge_sizes(merger, name, a->shape.dims[axis], b->shape.dims[axis], &shape.dims[axis]))
            return NULL;
    return qrt_graph_add(graph, &qrt_op_merge, name, &shape, INPUTS(merger->token, a, b));
}

struct side {
    struct value **results; /* NULL if it could not be built. */
    const char *fault;
};

/* Builds one side after the marker `start`, and returns the token of the marker that ends it. */
static struct value *add_side(struct graph *graph, const struct branches *branches,
                              struct value *start, const char *end_name, struct side *side) {
    bool first = start->producer->op == &qrt_op_if;
    side->results = NEW(graph->region, struct value *, branches->result_count);
    if (!branches->build(branches->user, first, side->results)) {
        *side = (struct side){NULL, qrt_format(graph->region, "%s", graph->error->message)};
        while (graph->last != start->producer)
            qrt_graph_remove(graph, graph->last);
    }
    return qrt_graph_add(graph, first ? &qrt_op_else : &qrt_op_end_if, end_name,
                         &(struct branch_end_attributes){.fails = !side->results}, INPUTS(start));
}

bool qrt_build_if(struct graph *graph, const char *name, const struct branches *branches,
                  struct value **results) {
    struct value *condition = qrt_build_element(graph, branches->condition, false, "condition");
    if (!condition)
        return false;
    if (condition->data)
        return branches->build(branches->user, *(const uint8_t *)condition->data, results);

    struct side taken = {0}, other = {0};
    struct value *token = qrt_graph_add(graph, &qrt_op_if, qrt_part_name(graph, name, "then"), NULL,
                                        INPUTS(condition));
    token = add_side(graph, branches, token, qrt_part_name(graph, name, "else"), &taken);
    token = add_side(graph, branches, token, qrt_part_name(graph, name, "end"), &other);
    if (taken.fault && other.fault)
        return qrt_fail(graph->error, "%s", taken.fault);
    if ((taken.fault || other.fault) && branches->reporter)
        qrt_warn(branches->reporter,
                 "branch '%s/%s' is left out, and a run that takes it will fail; if it is needed, "
                 "give --shape the sizes that it takes. It cannot be compiled: %s",
                 name, taken.fault ? "then" : "else", taken.fault ? taken.fault : other.fault);

    struct merger merger = {.graph = graph, .token = token};
    for (int i = 0; i < branches->result_count; i++) {
        results[i] = merge(&merger, qrt_format(graph->region, "%s/%d", name, i),
                           (taken.fault ? other : taken).results[i],
                           (other.fault ? taken : other).results[i]);
        if (!results[i])
            return false;
    }
    return true;
}

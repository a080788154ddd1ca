#include "importers/common/inputs.h"

#include "calib/graph/name_map.h"
#include "importers/common/names.h"

#include <inttypes.h>
#include <string.h>

enum { LISTED_NAMES = 20 };

struct signature {
    struct graph *graph;
    const struct import_request *request;
    struct declared_input *inputs;
    size_t count;
    struct name_map *renames; /* The model's symbols that --shape has replaced: dim_request. */
    struct name_map *bounds;  /* struct symbol */
};

static bool is_open(struct dim_request dim) {
    return !dim.symbol && dim.size <= 0;
}

/* As --shape takes it, with N for a size that the user has to choose. */
static const char *shape_flag(const struct signature *signature, const struct declared_input *input,
                              bool hide_unbounded) {
    struct region *region = signature->graph->region;
    const char *text = "";
    for (int axis = 0; axis < input->rank; axis++) {
        struct dim_request dim = input->dims[axis];
        bool hidden = is_open(dim) || (hide_unbounded && dim.symbol &&
                                       !qrt_name_map_get(signature->bounds, dim.symbol));
        const char *part = dim.symbol ? dim.symbol : qrt_format(region, "%" PRId64, dim.size);
        text = qrt_format(region, "%s%s%s", text, axis ? "x" : "", hidden ? "N" : part);
    }
    return text;
}

/* --shape. */

static struct declared_input *find_input(const struct signature *signature, const char *name) {
    struct region *region = signature->graph->region;
    struct name_list names = {.limit = LISTED_NAMES};
    for (size_t i = 0; i < signature->count; i++) {
        if (name ? strcmp(name, signature->inputs[i].name) == 0 : signature->count == 1)
            return &signature->inputs[i];
        qrt_name_list_add(region, &names, signature->inputs[i].name);
    }
    const char *problem = name ? qrt_format(region, "names '%s', which is no input", name)
                               : "needs an input's name, as in --shape NAME=1x3x224x224";
    qrt_error_set(signature->graph->error, QRT_FAILED, "--shape %s; the model's inputs are %s",
                  problem, qrt_name_list_text(region, &names));
    return NULL;
}

static bool apply_shape(const struct signature *signature, const struct shape_request *shape) {
    struct declared_input *input = find_input(signature, shape->input);
    if (!input)
        return false;
    if (input->rank >= 0 && input->rank != shape->rank)
        return qrt_fail(signature->graph->error,
                        "--shape gives input '%s' %d dimensions, but it has %d: %s", input->name,
                        shape->rank, input->rank, shape_flag(signature, input, false));
    for (int axis = 0; axis < input->rank; axis++) {
        struct dim_request old = input->dims[axis], wanted = shape->dims[axis];
        if (old.symbol)
            qrt_name_map_set(signature->renames, old.symbol,
                             qrt_duplicate(signature->graph->region, &wanted, sizeof wanted));
        else if (axis > 0 && old.size > 0 && (wanted.symbol || wanted.size != old.size) &&
                 signature->request->reporter)
            qrt_warn(signature->request->reporter,
                     "--shape changes input '%s', which the model fixes at %s; check that the "
                     "model is meant for the new size",
                     input->name, shape_flag(signature, input, false));
    }
    input->rank = shape->rank;
    memcpy(input->dims, shape->dims, sizeof input->dims);
    return true;
}

static bool is_reshaped(const struct signature *signature, const struct declared_input *input) {
    for (size_t i = 0; i < signature->request->shape_count; i++)
        if (find_input(signature, signature->request->shapes[i].input) == input)
            return true;
    return false;
}

/* What --shape says of a symbol in one input holds in the others that share it. */
static void share_renames(const struct signature *signature, struct declared_input *input) {
    for (int axis = 0; axis < input->rank; axis++) {
        const char *symbol = input->dims[axis].symbol;
        const struct dim_request *dim =
            symbol ? qrt_name_map_get(signature->renames, symbol) : NULL;
        if (dim)
            input->dims[axis] = *dim;
    }
}

/* --dim. */

static void set_bound(const struct signature *signature, struct symbol bound) {
    qrt_name_map_set(signature->bounds, bound.name,
                     qrt_duplicate(signature->graph->region, &bound, sizeof bound));
}

static bool apply_bound(const struct signature *signature, struct symbol bound) {
    struct region *region = signature->graph->region;
    struct name_map *seen = qrt_name_map_create(region);
    struct name_list names = {.limit = LISTED_NAMES};
    for (size_t i = 0; i < signature->count; i++)
        for (int axis = 0; axis < signature->inputs[i].rank; axis++) {
            const char *symbol = signature->inputs[i].dims[axis].symbol;
            if (symbol && !qrt_name_map_get(seen, symbol)) {
                qrt_name_map_set(seen, symbol, seen);
                qrt_name_list_add(region, &names, symbol);
            }
        }
    if (strcmp(bound.name, "trips") == 0)
        signature->graph->max_trips = bound.max;
    else if (!qrt_name_map_get(seen, bound.name))
        return qrt_fail(signature->graph->error,
                        "--dim names '%s', which no input has; the named dimensions are %s, and "
                        "--shape can name others",
                        bound.name, qrt_name_list_text(region, &names));
    set_bound(signature, bound);
    return true;
}

/* Names every flag that is missing, so that the second attempt works. */
static bool check_bounded(const struct signature *signature) {
    struct region *region = signature->graph->region;
    struct name_map *seen = qrt_name_map_create(region);
    const char *shapes = "", *bounds = "";
    bool all_named = true;
    const size_t room = sizeof signature->graph->error->message;
    for (size_t i = 0; i < signature->count && strlen(shapes) < room; i++) {
        const struct declared_input *input = &signature->inputs[i];
        if (input->unused)
            continue;
        if (input->rank < 0)
            return qrt_fail(signature->graph->error,
                            "the model does not give the shape of input '%s'; add it, as in "
                            "--shape %s=1x3x224x224",
                            input->name, input->name);
        bool open = false;
        for (int axis = 0; axis < input->rank; axis++) {
            const char *symbol = input->dims[axis].symbol;
            bool unbounded = symbol && !qrt_name_map_get(signature->bounds, symbol);
            if (unbounded && !qrt_name_map_get(seen, symbol)) {
                qrt_name_map_set(seen, symbol, seen);
                bounds = qrt_format(region, "%s --dim %s=MIN..MAX", bounds, symbol);
            }
            all_named &= !is_open(input->dims[axis]);
            open |= unbounded || is_open(input->dims[axis]);
        }
        if (open)
            shapes = qrt_format(region, "%s --shape %s=%s", shapes, input->name,
                                shape_flag(signature, input, true));
    }
    return !*shapes ||
           qrt_fail(signature->graph->error,
                    "the model leaves input sizes open; add%s with a size for each N%s%s", shapes,
                    all_named ? ", or keep them dynamic with"
                              : ", or a name that --dim NAME=MIN..MAX bounds",
                    all_named ? bounds : "");
}

static bool add_input(const struct signature *signature, const struct declared_input *input) {
    struct graph *graph = signature->graph;
    struct shape shape = {.rank = input->rank};
    for (int axis = 0; axis < input->rank; axis++) {
        struct dim_request dim = input->dims[axis];
        const struct symbol *bound = dim.symbol ? qrt_name_map_get(signature->bounds, dim.symbol)
                                                : &(struct symbol){NULL, dim.size, dim.size};
        shape.dims[axis] = bound->min == bound->max ? qrt_dim(graph->dims, bound->min)
                                                    : qrt_dim_symbol(graph->dims, *bound);
    }
    if (!qrt_shape_check(graph, &shape, graph->error))
        return qrt_with_context(graph->error, "input '%s'", input->name);
    qrt_graph_input(graph, input->name, input->type, shape);
    return true;
}

static bool holds_tokens(const struct declared_input *input) {
    return input->rank == 2 && (input->type == QRT_I64 || input->type == QRT_I32);
}

bool qrt_add_inputs(struct graph *graph, struct declared_input *inputs, size_t count,
                    const struct import_request *request) {
    struct signature signature = {
        .graph = graph,
        .request = request,
        .inputs = inputs,
        .count = count,
        .renames = qrt_name_map_create(graph->region),
        .bounds = qrt_name_map_create(graph->region),
    };
    for (size_t i = 0; i < count; i++) {
        if (inputs[i].rank > 0 && is_open(inputs[i].dims[0]))
            inputs[i].dims[0].symbol = "batch";
        if (holds_tokens(&inputs[i]) && is_open(inputs[i].dims[1]))
            inputs[i].dims[1].symbol = "tokens";
    }
    for (size_t i = 0; i < request->shape_count; i++)
        if (!apply_shape(&signature, &request->shapes[i]))
            return false;
    for (size_t i = 0; i < count; i++) {
        if (!is_reshaped(&signature, &inputs[i]))
            share_renames(&signature, &inputs[i]);
        if (inputs[i].rank > 0 && inputs[i].dims[0].symbol)
            set_bound(&signature, (struct symbol){inputs[i].dims[0].symbol, 1, DEFAULT_MAX_BATCH});
        if (holds_tokens(&inputs[i]) && inputs[i].dims[1].symbol)
            set_bound(&signature, (struct symbol){inputs[i].dims[1].symbol, 1, DEFAULT_MAX_TOKENS});
    }
    for (size_t i = 0; i < request->bound_count; i++)
        if (!apply_bound(&signature, request->bounds[i]))
            return false;
    if (!check_bounded(&signature))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!inputs[i].unused && !add_input(&signature, &inputs[i]))
            return false;
    return true;
}

/* Einsum, as transposes, sums and matmuls. Operands are multiplied in pairs, from the left. */
#include "calib/ops/transformer.h"

#include <ctype.h>
#include <string.h>

/* A value, with a label for each axis. The axes of an ellipsis are labelled '0', '1', ... so that
 * they align at their ends. */
struct term {
    struct value *value;
    char labels[QRT_MAX_RANK + 1];
};

struct einsum {
    struct graph *graph;
    const char *name, *equation;
};

static struct value *refuse(const struct einsum *einsum, const char *why) {
    return REFUSE_BUILD(einsum->graph, "the equation '%s' %s", einsum->equation, why);
}

static int axis_of(const struct term *term, char label) {
    return (int)(strchr(term->labels, label) - term->labels);
}

/* Reads labels up to a comma or an arrow. An ellipsis stands for `hidden` axes. */
static bool parse_labels(const char **text, int hidden, char labels[QRT_MAX_RANK + 1]) {
    int count = 0;
    for (; **text && **text != ',' && **text != '-'; ++*text) {
        if (strncmp(*text, "...", 3) == 0 && hidden >= 0 && count + hidden <= QRT_MAX_RANK) {
            for (; hidden > 0; hidden--)
                labels[count++] = (char)('0' + QRT_MAX_RANK - hidden);
            hidden = -1;
            *text += 2;
        } else if (isalpha((unsigned char)**text) && count < QRT_MAX_RANK) {
            labels[count++] = **text;
        } else if (**text != ' ') {
            return false;
        }
    }
    labels[count] = '\0';
    return true;
}

static bool parse_term(const char **text, struct term *term) {
    const char *ahead = *text;
    int rank = term->value->shape.rank;
    return parse_labels(&ahead, 0, term->labels) &&
           parse_labels(text, rank - (int)strlen(term->labels), term->labels) &&
           (int)strlen(term->labels) == rank;
}

static int occurrences(const char *labels, char label) {
    int count = 0;
    for (; *labels; labels++)
        count += *labels == label;
    return count;
}

/* `all` holds every operand's labels. With no arrow, the output has the ellipsis and then, in
 * alphabetical order, the labels that occur once. */
static bool parse_output(const char *text, const char *all, char labels[QRT_MAX_RANK + 1]) {
    int count = 0;
    for (int label = '0'; label <= (*text ? '9' : 'z'); label++) {
        if (isdigit(label) ? !strchr(all, label) : occurrences(all, (char)label) != 1)
            continue;
        if (count == QRT_MAX_RANK)
            return false;
        labels[count++] = (char)label;
    }
    labels[count] = '\0';
    if (!*text)
        return true;
    if (strncmp(text, "->", 2) != 0)
        return false;
    text += 2;
    if (!parse_labels(&text, count, labels) || *text)
        return false;
    for (const char *label = labels; *label; label++)
        if (!strchr(all, *label) || occurrences(labels, *label) > 1)
            return false;
    return true;
}

/* Moves the axes into the order of `labels`. A label that is repeated takes its axes in turn. */
static struct term arrange(const struct einsum *einsum, struct term term, const char *labels) {
    struct permutation order = {{0}};
    struct term result = term;
    bool moves = false;
    for (int axis = 0; labels[axis]; axis++) {
        order.axes[axis] = axis_of(&term, labels[axis]);
        term.labels[order.axes[axis]] = '.';
        result.labels[axis] = labels[axis];
        moves |= order.axes[axis] != axis;
    }
    if (moves)
        result.value = qrt_build_transpose(
            einsum->graph, qrt_part_name(einsum->graph, einsum->name, labels), term.value, order);
    return result;
}

static struct value *reshape(const struct einsum *einsum, struct value *x, struct shape shape) {
    return qrt_build_reshape(einsum->graph, qrt_part_name(einsum->graph, einsum->name, "view"), x,
                             shape);
}

/* Of two axes with `label`, keeps every (n + 1)th of their n x n elements. */
static struct term take_diagonal(const struct einsum *einsum, struct term term, char label) {
    char labels[QRT_MAX_RANK + 1] = {0};
    int rank = 0, moved = 0;
    for (const char *next = term.labels; *next; next++)
        if (*next != label || moved++ >= 2)
            labels[rank++] = *next;
    labels[rank] = labels[rank + 1] = label;
    term = arrange(einsum, term, labels);
    struct shape shape = term.value->shape;
    dim_id size = shape.dims[rank];
    int64_t length = qrt_dim_value(einsum->graph->dims, size);
    if (length < 0 || shape.dims[--shape.rank] != size)
        return (struct term){.value =
                                 refuse(einsum, "takes a diagonal of unequal or dynamic axes")};
    shape.dims[rank] = qrt_dim_multiply(einsum->graph->dims, size, size);
    struct slice_attributes slice = qrt_whole_slice(&shape);
    slice.size[rank] = size;
    slice.step[rank] = length + 1;
    term.labels[rank + 1] = '\0';
    term.value = qrt_build(einsum->graph, &qrt_op_slice, einsum->name, &slice,
                           INPUTS(reshape(einsum, term.value, shape)));
    return term;
}

/* Takes diagonals, and sums over the labels that are not `needed`. */
static struct term shrink(const struct einsum *einsum, struct term term, const char *needed) {
    for (int label = 'A'; label <= 'z'; label++)
        while (term.value && occurrences(term.labels, (char)label) > 1)
            term = take_diagonal(einsum, term, (char)label);
    struct reduce_attributes sum = {.function = REDUCE_SUM};
    struct term result = {0};
    struct shape shape = {0};
    for (int axis = 0; term.value && term.labels[axis]; axis++) {
        sum.axes[axis] = !strchr(needed, term.labels[axis]);
        if (sum.axes[axis])
            continue;
        result.labels[shape.rank] = term.labels[axis];
        shape.dims[shape.rank++] = term.value->shape.dims[axis];
    }
    if (!term.value || shape.rank == term.value->shape.rank)
        return term;
    const char *name = qrt_part_name(einsum->graph, einsum->name, "sum");
    result.value = reshape(
        einsum, qrt_build(einsum->graph, &qrt_op_reduce, name, &sum, INPUTS(term.value)), shape);
    return result;
}

/* The labels of `from`, in that order and once each, that are in a or not, and in b or not. */
static const char *pick(const struct einsum *einsum, const char *from, const struct term *a,
                        bool in_a, const struct term *b, bool in_b) {
    char *labels = NEW(einsum->graph->region, char, QRT_MAX_RANK + 1);
    for (int count = 0; *from; from++)
        if (!strchr(a->labels, *from) != in_a && !strchr(b->labels, *from) != in_b &&
            !strchr(labels, *from))
            labels[count++] = *from;
    return labels;
}

/* The term as [batch axes...][first][second]. */
static struct value *as_matrices(const struct einsum *einsum, struct term term, const char *batch,
                                 const char *first, const char *second) {
    struct graph *graph = einsum->graph;
    term = arrange(einsum, term, qrt_format(graph->region, "%s%s%s", batch, first, second));
    const dim_id *sizes = term.value->shape.dims + strlen(batch);
    struct shape shape = term.value->shape;
    shape.rank = (int)strlen(batch);
    shape.dims[shape.rank++] = qrt_dim_product(graph->dims, sizes, (int)strlen(first));
    shape.dims[shape.rank++] =
        qrt_dim_product(graph->dims, sizes + strlen(first), (int)strlen(second));
    return reshape(einsum, term.value, shape);
}

/* Sums over the labels that both have and that are not `needed`, whose order the result follows
 * where it can. */
static struct term multiply(const struct einsum *einsum, struct term a, struct term b,
                            const char *needed) {
    struct graph *graph = einsum->graph;
    const char *batch = pick(einsum, needed, &a, true, &b, true);
    const char *rows = pick(einsum, needed, &a, true, &b, false);
    const char *columns = pick(einsum, needed, &a, false, &b, true);
    bool reversed = *rows && *columns && strchr(needed, *rows) > strchr(needed, *columns);
    if (!b.value->data && (a.value->data || reversed))
        return multiply(einsum, b, a, needed);
    char depth[QRT_MAX_RANK + 1] = {0};
    for (int axis = 0, count = 0; a.labels[axis]; axis++)
        if (!strchr(needed, a.labels[axis]))
            depth[count++] = a.labels[axis];
    const char *labels = qrt_format(graph->region, "%s%s%s", batch, rows, columns);
    if (strlen(labels) > QRT_MAX_RANK || strlen(batch) + 2 > QRT_MAX_RANK)
        return (struct term){.value = refuse(einsum, "has a product with too many axes")};
    for (const char *label = depth; *label; label++)
        if (!qrt_dims_may_match(graph->dims, a.value->shape.dims[axis_of(&a, *label)],
                                b.value->shape.dims[axis_of(&b, *label)]))
            return (struct term){.value = refuse(einsum, "sums over axes of unequal sizes")};

    struct value *left = as_matrices(einsum, a, batch, rows, depth);
    struct value *right = as_matrices(einsum, b, batch, depth, columns);
    struct term result = {.value = qrt_build_matmul(graph, einsum->name, left, right)};
    if (!result.value)
        return result;
    struct shape shape = result.value->shape;
    for (shape.rank = 0; labels[shape.rank]; shape.rank++) {
        char label = result.labels[shape.rank] = labels[shape.rank];
        const struct term *owner = strchr(rows, label) ? &a : &b;
        if (!strchr(batch, label))
            shape.dims[shape.rank] = owner->value->shape.dims[axis_of(owner, label)];
    }
    result.value = reshape(einsum, result.value, shape);
    return result;
}

/* `first`, and then the labels of `count` terms. */
static const char *join_labels(struct graph *graph, const char *first, const struct term *terms,
                               int count) {
    char *labels = NEW(graph->region, char, strlen(first) + (size_t)count * QRT_MAX_RANK + 1);
    char *end = stpcpy(labels, first);
    for (int i = 0; i < count; i++)
        end = stpcpy(end, terms[i].labels);
    return labels;
}

struct value *qrt_build_einsum(struct graph *graph, const char *name, const char *equation,
                               struct value *const *inputs, int input_count) {
    const struct einsum einsum = {graph, name, equation};
    struct term *terms = NEW(graph->region, struct term, input_count);
    const char *text = equation;
    for (int i = 0; i < input_count; i++) {
        terms[i].value = inputs[i];
        if (!inputs[i])
            return NULL;
        if ((i > 0 && *text++ != ',') || !parse_term(&text, &terms[i]))
            return refuse(&einsum, "does not give a label to each axis of each input");
    }
    char output[QRT_MAX_RANK + 1];
    if (input_count == 0 || !parse_output(text, join_labels(graph, "", terms, input_count), output))
        return refuse(&einsum, "does not end in an output made of its inputs' labels");

    struct term result =
        shrink(&einsum, terms[0], join_labels(graph, output, terms + 1, input_count - 1));
    for (int i = 1; i < input_count && result.value; i++) {
        const char *needed = join_labels(graph, output, terms + i + 1, input_count - i - 1);
        struct term next = shrink(&einsum, terms[i], join_labels(graph, needed, &result, 1));
        result = next.value ? multiply(&einsum, result, next, needed) : next;
    }
    return result.value ? arrange(&einsum, result, output).value : NULL;
}

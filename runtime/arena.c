/* Largest buffer first, each into the tightest gap among those that live at the same time. */
#include "runtime/arena.h"

#include "runtime/memory.h"

#include <inttypes.h>

/* A buffer that lives beside more than this many goes on top, which keeps the time near linear. */
enum { MAX_NEIGHBOURS = 256 };

struct tenant {
    size_t buffer;
    size_t begin, end; /* It lives through steps begin..end-1, and never if `end` is 0. */
    size_t leaf;       /* Its rank by `begin`. */
    int64_t bytes;
};

/* A binary tree over the tenants in order of `begin`: node n has children 2n and 2n+1, and node
 * leaf_count+i is tenant i. It finds the placed tenants that live during a span of steps. */
struct tree_node {
    size_t begin, end; /* The extremes among the placed tenants below; both 0 if there are none. */
};

struct layout {
    struct tenant *tenants;
    size_t tenant_count, leaf_count;
    struct tree_node *tree;
    struct range *places; /* For each leaf. */
    struct range neighbours[MAX_NEIGHBOURS];
    size_t neighbour_count;
    int64_t top;
};

static void cover(size_t *begin, size_t *end, size_t from, size_t to) {
    *begin = *end == 0 || from < *begin ? from : *begin;
    *end = to > *end ? to : *end;
}

/* The tenant of a step's operand, while they are still in the buffers' order. */
static struct tenant *operand_tenant(const qrt_plan *plan, struct tenant *tenants, size_t step,
                                     int slot) {
    uint32_t view = plan->steps[step].operands[slot];
    return view == PLAN_NONE ? NULL : &tenants[plan->views[view].buffer];
}

/* What is used both inside and outside a loop must last through all of it, and so must the loop's
 * own operands. */
static void extend_over_loop(const qrt_plan *plan, struct tenant *tenants, size_t loop) {
    size_t end = loop + 1 + plan->steps[loop].nested;
    for (size_t step = loop; step < end; step++) {
        for (int slot = 0; slot < STEP_OPERANDS; slot++) {
            struct tenant *tenant = operand_tenant(plan, tenants, step, slot);
            if (tenant && (tenant->begin <= loop || tenant->end > end))
                cover(&tenant->begin, &tenant->end, loop, end);
        }
    }
}

static void find_lifetimes(const qrt_plan *plan, struct tenant *tenants) {
    for (size_t step = 0; step < plan->step_count; step++) {
        size_t end = step + 1 + plan->notes[step].bandable; /* In bands, the two run together. */
        for (int slot = 0; slot < STEP_OPERANDS; slot++) {
            struct tenant *tenant = operand_tenant(plan, tenants, step, slot);
            if (tenant)
                cover(&tenant->begin, &tenant->end, step, end);
        }
    }
    for (size_t step = 0; step < plan->step_count; step++)
        if (plan->steps[step].code == STEP_LOOP)
            extend_over_loop(plan, tenants, step);
}

static int compare(int64_t left, int64_t right) {
    return (left > right) - (left < right);
}

static int earliest_first(const void *left, const void *right) {
    const struct tenant *a = left;
    const struct tenant *b = right;
    int order = compare((int64_t)a->begin, (int64_t)b->begin);
    return order ? order : compare((int64_t)a->buffer, (int64_t)b->buffer);
}

static int largest_first(const void *left, const void *right) {
    int order =
        compare(((const struct tenant *)right)->bytes, ((const struct tenant *)left)->bytes);
    return order ? order : earliest_first(left, right);
}

static int lowest_first(const void *left, const void *right) {
    return compare(((const struct range *)left)->begin, ((const struct range *)right)->begin);
}

/* False if there are too many. */
static bool gather_neighbours(struct layout *layout, const struct tenant *tenant, size_t node) {
    if (layout->tree[node].end <= tenant->begin || layout->tree[node].begin >= tenant->end)
        return true;
    if (node < layout->leaf_count)
        return gather_neighbours(layout, tenant, 2 * node) &&
               gather_neighbours(layout, tenant, 2 * node + 1);
    if (layout->neighbour_count == MAX_NEIGHBOURS)
        return false;
    layout->neighbours[layout->neighbour_count++] = layout->places[node - layout->leaf_count];
    return true;
}

static int64_t best_offset(struct layout *layout, const struct tenant *tenant) {
    layout->neighbour_count = 0;
    if (!gather_neighbours(layout, tenant, 1))
        return layout->top;
    qsort(layout->neighbours, layout->neighbour_count, sizeof(struct range), lowest_first);
    struct range best = {0, INT64_MAX};
    int64_t free_from = 0;
    for (size_t i = 0; i < layout->neighbour_count; i++) {
        int64_t gap = layout->neighbours[i].begin - free_from;
        if (gap >= tenant->bytes && gap < best.end - best.begin)
            best = (struct range){free_from, free_from + gap};
        free_from = max_i64(free_from, layout->neighbours[i].end);
    }
    return best.end == INT64_MAX ? free_from : best.begin;
}

static void place_tenants(struct layout *layout, int64_t *offsets) {
    qsort(layout->tenants, layout->tenant_count, sizeof(struct tenant), earliest_first);
    for (size_t i = 0; i < layout->tenant_count; i++)
        layout->tenants[i].leaf = i;
    qsort(layout->tenants, layout->tenant_count, sizeof(struct tenant), largest_first);
    for (size_t i = 0; i < layout->tenant_count; i++) {
        const struct tenant *tenant = &layout->tenants[i];
        int64_t offset = offsets[tenant->buffer] = best_offset(layout, tenant);
        layout->places[tenant->leaf] = (struct range){offset, offset + tenant->bytes};
        layout->top = max_i64(layout->top, offset + tenant->bytes);
        for (size_t node = layout->leaf_count + tenant->leaf; node > 0; node /= 2)
            cover(&layout->tree[node].begin, &layout->tree[node].end, tenant->begin, tenant->end);
    }
}

static void list_tenants(const qrt_plan *plan, const int64_t *bytes, struct layout *layout) {
    find_lifetimes(plan, layout->tenants);
    for (size_t i = 0; i < plan->buffer_count; i++) {
        struct tenant tenant = layout->tenants[i];
        tenant.buffer = i;
        tenant.bytes = round_up(bytes[i] + READ_SLACK, CACHE_LINE);
        if (plan->buffers[i].kind == BUFFER_TEMPORARY && tenant.end > 0)
            layout->tenants[layout->tenant_count++] = tenant;
    }
}

bool qrt_arena_lay_out(const qrt_plan *plan, const int64_t *bytes, int64_t *offsets,
                       int64_t *arena_bytes, qrt_error *error) {
    struct layout layout = {.leaf_count = 1};
    while (layout.leaf_count < plan->buffer_count)
        layout.leaf_count *= 2;
    bool allocated = ALLOCATE(layout.tenants, plan->buffer_count) &&
                     ALLOCATE(layout.places, plan->buffer_count) &&
                     ALLOCATE(layout.tree, 2 * layout.leaf_count);
    if (allocated) {
        list_tenants(plan, bytes, &layout);
        place_tenants(&layout, offsets);
        *arena_bytes = layout.top;
    }
    qrt_release_small(layout.tenants);
    qrt_release_small(layout.places);
    qrt_release_small(layout.tree);
    if (allocated && layout.top > PLAN_MAX_BYTES)
        return qrt_fail(error,
                        "it needs %" PRId64 " GiB of working memory, but the limit is %" PRId64,
                        layout.top >> 30, PLAN_MAX_BYTES >> 30);
    return allocated || qrt_fail(error, "out of memory for %zu buffers", plan->buffer_count);
}

#include "calib/report/coverage.h"

#include "calib/ops/op.h"

/* Whether the block that node `start` opens never ran, by its own nodes, and not those of the
 * blocks inside it. `*end` becomes the node that closes it. */
static bool never_ran(const struct findings *findings, size_t start, size_t *end) {
    bool missed = false;
    int depth = 0;
    for (*end = start + 1;; ++*end) {
        const struct node_finding *finding = &findings->nodes[*end];
        if ((finding->node->op->control & CLOSES_BLOCK) && --depth < 0)
            return missed;
        depth += (finding->node->op->control & OPENS_BLOCK) != 0;
        missed |= depth == 0 && finding->precision == FLOAT_NEVER_RAN;
    }
}

const char **qrt_untaken_branches(const struct workshop *workshop,
                                  const struct findings *findings) {
    const char **names = NEW(workshop->graph->region, const char *, findings->node_count + 1);
    for (size_t i = 0, count = 0, end = 0; i < findings->node_count; i++) {
        const struct node *start = findings->nodes[i].node;
        if (!(start->op->control & OPENS_BLOCK) || !never_ran(findings, i, &end))
            continue;
        names[count++] = start->name;
        qrt_warn(workshop->reporter,
                 "no sample takes %s '%s', so it stays in float; to quantize it, add samples that "
                 "do to the data",
                 start->op->control & REPEATS ? "a trip through loop" : "branch", start->name);
        i = end - 1;
    }
    return names;
}

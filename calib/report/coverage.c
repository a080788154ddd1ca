#include "calib/report/coverage.h"

#include "calib/ops/ops.h"

/* What the nodes of a block show. One is silent if it never held a number, which may also be
 * because its size was always 0. */
struct block_finding {
    size_t end; /* The node that closes it. */
    bool some_silent, some_ran;
};

static struct block_finding survey_block(const struct findings *findings, size_t start) {
    struct block_finding block = {.end = start + 1};
    for (int depth = 0;; block.end++) {
        const struct node_finding *finding = &findings->nodes[block.end];
        if ((finding->node->op->control & CLOSES_BLOCK) && --depth < 0)
            return block;
        depth += (finding->node->op->control & OPENS_BLOCK) != 0;
        bool silent = finding->precision == FLOAT_NEVER_RAN;
        block.some_silent |= silent;
        block.some_ran |= !silent && finding->precision != FLOAT_NO_INT8_FORM;
    }
}

static bool never_entered(const struct workshop *workshop, const struct node *start,
                          struct block_finding block) {
    if (!workshop->statistics || !qrt_opens_branch(start))
        return block.some_silent && !block.some_ran;
    const struct tensor_statistics *condition =
        qrt_statistics_of(workshop->statistics, start->outputs[0]);
    return *condition->nonzero == (start->op == &qrt_op_if ? 0 : qrt_tensor_rows(condition));
}

const char **qrt_untaken_branches(const struct workshop *workshop,
                                  const struct findings *findings) {
    const char **names = NEW(workshop->graph->region, const char *, findings->node_count + 1);
    for (size_t i = 0, count = 0; i < findings->node_count; i++) {
        const struct node *start = findings->nodes[i].node;
        if (!(start->op->control & OPENS_BLOCK))
            continue;
        struct block_finding block = survey_block(findings, i);
        if (!never_entered(workshop, start, block))
            continue;
        names[count++] = start->name;
        if (block.some_silent)
            qrt_warn(workshop->reporter,
                     "no sample takes %s '%s', so it stays in float; to quantize it, add samples "
                     "that do to the data",
                     start->op->control & REPEATS ? "a trip through loop" : "branch", start->name);
        i = block.end - 1;
    }
    return names;
}

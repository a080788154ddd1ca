/* Questions about the blocks that branches and loops make in the list of nodes. */
#include "calib/graph/blocks.h"

#include "calib/ops/op.h"

bool qrt_has_control(const struct graph *graph, unsigned roles) {
    for (const struct node *node = graph->first; node; node = node->next)
        if (node->op->control & roles)
            return true;
    return false;
}

struct node *qrt_block_end(const struct node *start) {
    struct node *node = start->next;
    while (!(node->op->control & CLOSES_BLOCK) || node->inputs[0] != start->outputs[0])
        node = node->next;
    return node;
}

int qrt_blocks_entered(const struct node *earlier, const struct node *later) {
    int depth = 0;
    for (const struct node *node = earlier->next; node != later; node = node->next) {
        if ((node->op->control & CLOSES_BLOCK) && --depth < 0)
            return -1;
        depth += (node->op->control & OPENS_BLOCK) != 0;
    }
    return depth;
}

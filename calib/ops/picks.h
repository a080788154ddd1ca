/* What a model picks after its last layer, as a detector does with top-k and suppression.
 *
 * The least rounding reorders such values, so comparing them number by number shows nothing. They
 * are judged by their candidates instead: the scores and boxes that they were picked from. */
#ifndef QRT_CALIB_OPS_PICKS_H
#define QRT_CALIB_OPS_PICKS_H

#include "calib/graph/graph.h"

struct picks {
    bool *picked; /* By value id. */
    struct value **candidates;
    size_t candidate_count;
};

/* Nothing is picked in a graph whose f32 outputs can all be compared as they are. */
struct picks qrt_find_picks(struct region *region, const struct graph *graph);

/* Where the layers lead to integer outputs alone, such as an argmax or a mask: the last f32 values
 * on the way to those. Else none. */
struct value **qrt_find_deciders(struct region *region, const struct graph *graph, size_t *count);

#endif

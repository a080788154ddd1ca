#include "calib/simplify/simplify.h"

#include "calib/simplify/passes.h"

/* A pass carries its work through the whole graph, so real models settle in three or four rounds.
 * The limit keeps the time linear for any graph; stopping early loses only an optimisation. */
enum { MAX_ROUNDS = 32, ALWAYS = PASS_COUNT };

/* Activations, norms and attention are found before their constants can be folded into a neighbour,
 * and transposes move out of the way before the passes that look for one. */
static const struct {
    bool (*run)(struct graph *graph);
    int pass;
} steps[] = {
    {qrt_fold_constants, ALWAYS},
    {qrt_drop_identities, ALWAYS},
    {qrt_drop_roundings, ALWAYS},
    {qrt_find_activations, PASS_FIND_ACTIVATIONS},
    {qrt_find_norms, PASS_FIND_NORMS},
    {qrt_find_attention, PASS_FIND_ATTENTION},
    {qrt_shrink_masks, PASS_SHRINK_MASKS},
    {qrt_sink_transposes, PASS_SINK_TRANSPOSES},
    {qrt_fold_pads, PASS_FOLD_PADS},
    {qrt_fold_affines, PASS_FOLD_AFFINE},
    {qrt_sink_reshapes, PASS_SINK_TRANSPOSES},
    {qrt_pick_tokens, PASS_PICK_TOKENS},
    {qrt_nest_concats, PASS_NEST_CONCATS},
};

bool qrt_simplify(struct graph *graph, const struct settings *settings, qrt_error *error) {
    if (!qrt_dim_values(graph->region, graph->dims, NULL))
        return qrt_fail(error, "the model's shapes overflow or divide by 0 when its dynamic "
                               "dimensions are smallest; raise their lower bounds with --dim");
    bool changed = true;
    for (int round = 0; changed && round < MAX_ROUNDS; round++) {
        changed = false;
        for (size_t i = 0; i < COUNT_OF(steps); i++) {
            qrt_graph_prune(graph);
            if (steps[i].pass == ALWAYS || !settings->disabled[steps[i].pass])
                changed |= steps[i].run(graph);
        }
    }
    qrt_graph_prune(graph);
    return true;
}

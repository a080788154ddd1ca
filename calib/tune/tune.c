#include "calib/tune/tune.h"

#include "calib/quantize/scheme.h"
#include "calib/tune/sensitivity.h"
#include "runtime/system.h"

/* A better method goes to the loudest roundings, that make up this share of their kind's noise. */
#define LOUD_SHARE 0.8
#define SCORE_TOLERANCE 1e-12
enum { MAX_PRUNING_TRIALS = 8 };

struct search {
    struct region *region, *scratch;
    const struct workshop *workshop;
    struct tuning *tuning;
    int64_t start;
    struct findings findings; /* Of the default plan. */
    struct sensitivity sensitivity;
    const char *limit; /* The option that ended the search. */
    bool failed;
    qrt_error *error;
};

static const struct tuning_trial *chosen(const struct search *search) {
    return &search->tuning->trials[search->tuning->chosen];
}

/* False once a trial has failed or a limit is reached. */
static bool may_go_on(struct search *search) {
    const struct goal *goal = &search->tuning->judge->goal;
    if (goal->max_trials && (int64_t)search->tuning->trial_count >= goal->max_trials)
        search->limit = "--max-trials";
    else if (goal->max_seconds &&
             (qrt_system_now() - search->start) / 1000000000 >= goal->max_seconds)
        search->limit = "--max-time";
    return !search->limit && !search->failed;
}

static bool should_search(struct search *search) {
    return !search->failed && !chosen(search)->met && may_go_on(search);
}

/* A coarse metric often ties, and SQNR then decides. */
static bool is_better(const struct tuning_trial *trial, const struct tuning_trial *other) {
    if (trial->met || other->met)
        return trial->met && (!other->met || trial->int8_mac_share >= other->int8_mac_share);
    return trial->score.metric > other->score.metric ||
           (trial->score.metric == other->score.metric &&
            trial->score.sqnr_db > other->score.sqnr_db);
}

/* Builds and scores a plan, and returns whether it meets the goal. */
static bool run_trial(struct search *search, const struct override *overrides, const char *change) {
    struct tuning *tuning = search->tuning;
    struct tuning_trial trial = {change, .overrides = overrides};
    bool first = tuning->trial_count == 0;
    struct build build;
    search->failed =
        !qrt_build_plan(first ? search->region : search->scratch, search->workshop, overrides,
                        &build, search->error) ||
        !qrt_judge_build(tuning->judge, search->workshop, &build, &trial.score, search->error);
    search->findings = first ? build.findings : search->findings;
    qrt_region_clear(search->scratch);
    if (search->failed)
        return false;
    trial.int8_mac_share = build.findings.int8_mac_share;
    trial.met = !tuning->judge->goal.loss.kind ||
                trial.score.metric >= tuning->judge->target - SCORE_TOLERANCE;
    if (first || is_better(&trial, chosen(search)))
        tuning->chosen = tuning->trial_count;
    APPEND(search->region, tuning->trials, tuning->trial_count, trial);
    return trial.met;
}

static struct override *copy_overrides(const struct search *search, const struct override *from) {
    return qrt_duplicate(search->region, from, search->workshop->graph->value_count * sizeof *from);
}

/* The least noise among the loudest that make up `share` of the sum; infinite if there is none. */
static double loudness_threshold(const double *noises, uint32_t count, double share) {
    double total = 0, threshold = INFINITY;
    for (uint32_t id = 0; id < count; id++)
        total += noises[id];
    for (double sum = 0; sum < share * total;) {
        double next = 0;
        for (uint32_t id = 0; id < count; id++)
            next = noises[id] < threshold ? fmax(next, noises[id]) : next;
        if (next == 0)
            break;
        threshold = next;
        sum += next;
    }
    return threshold;
}

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

/* First for the loudest layers, as a lifted bound costs speed on AVX2; then for all. */
static void lift_bounds(struct search *search) {
    uint32_t count = search->workshop->graph->value_count;
    double *noises = NEW(search->region, double, count);
    for (size_t i = 0; i < search->findings.node_count; i++) {
        uint32_t id = search->findings.nodes[i].node->outputs[0]->id;
        noises[id] = search->findings.nodes[i].bound ? search->sensitivity.weights[id] : 0;
    }
    const double shares[] = {LOUD_SHARE, 1};
    size_t tried = 0;
    for (size_t i = 0; i < COUNT_OF(shares) && should_search(search); i++) {
        double threshold = loudness_threshold(noises, count, shares[i]);
        struct override *overrides = copy_overrides(search, chosen(search)->overrides);
        size_t lifted = 0;
        for (uint32_t id = 0; id < count; id++) {
            overrides[id].unbounded = noises[id] >= threshold;
            lifted += overrides[id].unbounded;
        }
        if (lifted > tried)
            run_trial(search, overrides,
                      qrt_format(search->region, "no weight bound in %zu layer%s", lifted,
                                 plural(lifted)));
        tried = lifted;
    }
}

static void try_ranges(struct search *search, enum range_method method, double share) {
    const double *noises = search->sensitivity.values;
    double threshold = loudness_threshold(noises, search->workshop->graph->value_count, share);
    struct override *overrides = copy_overrides(search, chosen(search)->overrides);
    size_t changed = 0;
    for (size_t i = 0; i < search->findings.tensor_count; i++) {
        const struct tensor_finding *tensor = &search->findings.tensors[i];
        struct override *override = &overrides[tensor->value->id];
        if (noises[tensor->value->id] >= threshold &&
            (override->ranges ? override->ranges : tensor->method) != method) {
            override->ranges = method;
            changed++;
        }
    }
    if (changed > 0)
        run_trial(search, overrides,
                  qrt_format(search->region, "%s ranges for %zu tensor%s",
                             qrt_range_method_name(method), changed, plural(changed)));
}

/* Returning layers to float. */

struct retreat {
    const struct override *methods; /* The best without floats. */
    struct moves moves;
    bool *dropped; /* For each move. */
};

/* A trial of the first `count` moves. */
static bool try_moves(struct search *search, const struct retreat *retreat, size_t count) {
    struct override *overrides = copy_overrides(search, retreat->methods);
    const struct node *first = NULL;
    size_t nodes = 0;
    for (size_t i = 0; i < count; i++) {
        const struct move *move = &retreat->moves.items[i];
        for (size_t k = 0; k < move->count && !retreat->dropped[i]; k++) {
            bool *keep_float = &overrides[move->nodes[k]->outputs[0]->id].keep_float;
            first = first ? first : move->nodes[k];
            nodes += !*keep_float;
            *keep_float = true;
        }
    }
    if (!first)
        return false; /* That is the plan which has missed already. */
    const char *others = nodes > 1 ? qrt_format(search->region, " and %zu more", nodes - 1) : "";
    return run_trial(search, overrides,
                     qrt_format(search->region, "in float: %s%s", first->name, others));
}

/* Doubles the number of moves until the goal is met, and bisects. Then tries to do without the
 * earlier moves, which a later one may have made needless. */
static void return_to_float(struct search *search) {
    struct retreat retreat = {chosen(search)->overrides,
                              .moves = qrt_rank_moves(search->region, search->workshop,
                                                      &search->findings, search->sensitivity)};
    retreat.dropped = NEW(search->region, bool, retreat.moves.count);
    size_t too_few = 0, enough = 0;
    while (!enough && too_few < retreat.moves.count && may_go_on(search)) {
        size_t count =
            (size_t)min_i64(max_i64(2 * (int64_t)too_few, 1), (int64_t)retreat.moves.count);
        *(try_moves(search, &retreat, count) ? &enough : &too_few) = count;
    }
    while (enough > too_few + 1 && may_go_on(search)) {
        size_t count = (too_few + enough) / 2;
        *(try_moves(search, &retreat, count) ? &enough : &too_few) = count;
    }
    for (size_t back = 2; back <= enough && back < 2 + MAX_PRUNING_TRIALS && may_go_on(search);
         back++) {
        retreat.dropped[enough - back] = true;
        retreat.dropped[enough - back] = try_moves(search, &retreat, enough);
    }
}

/* With layers in float the lifted bounds may be needless. */
static void restore_bounds(struct search *search) {
    struct override *overrides = copy_overrides(search, chosen(search)->overrides);
    bool lifted = false;
    for (uint32_t id = 0; id < search->workshop->graph->value_count; id++) {
        lifted |= overrides[id].unbounded && !overrides[id].keep_float;
        overrides[id].unbounded = false;
    }
    if (lifted && chosen(search)->met && may_go_on(search))
        run_trial(search, overrides, "the best so far, with its weight bounds back");
}

static void improve(struct search *search) {
    const struct workshop *workshop = search->workshop;
    search->sensitivity.weights = qrt_weight_noises(search->region, workshop, &search->findings);
    lift_bounds(search);
    if (!should_search(search))
        return;
    search->sensitivity.values = qrt_value_noises(search->region, workshop, NULL, search->error);
    search->failed = !search->sensitivity.values;
    static const enum range_method methods[] = {RANGES_MSE, RANGES_MINMAX, RANGES_PERCENTILE,
                                                RANGES_ENTROPY};
    for (size_t i = 0; i < COUNT_OF(methods) && should_search(search); i++)
        try_ranges(search, methods[i], LOUD_SHARE);
    /* Clipping that the few witnesses do not show may lie anywhere. */
    if (should_search(search))
        try_ranges(search, RANGES_MINMAX, 1);
    if (!should_search(search))
        return;
    return_to_float(search);
    restore_bounds(search);
}

/* The layer with the most noise, of its weights and its input, that the chosen plan has in int8. */
static const struct node *loudest_layer(const struct search *search) {
    const struct node *loudest = NULL;
    double most = -1;
    for (size_t i = 0; i < search->findings.node_count; i++) {
        const struct node *node = search->findings.nodes[i].node;
        uint32_t id = node->outputs[0]->id;
        bool floated = chosen(search)->overrides[id].keep_float;
        if (search->findings.nodes[i].precision != PRECISION_INT8 || floated)
            continue;
        const double *values = search->sensitivity.values;
        double noise = search->sensitivity.weights[id] + (values ? values[node->inputs[0]->id] : 0);
        loudest = noise > most ? node : loudest;
        most = fmax(most, noise);
    }
    return loudest;
}

static const char *find_blocker(const struct search *search) {
    const struct node *layer = chosen(search)->int8_mac_share > 0 ? loudest_layer(search) : NULL;
    struct region *region = search->region;
    if (layer && qrt_is_forced(search->workshop->settings, layer))
        return qrt_format(region, "the most sensitive layer left, '%s', is held in int8 by --force",
                          layer->name);
    if (layer && search->limit)
        return qrt_format(region,
                          "%s ended the search, with '%s' the most sensitive layer left in int8; "
                          "raise the limit, or --exclude that layer",
                          search->limit, layer->name);
    return search->workshop->settings->force.count
               ? "no choice of float layers that --force allows reaches it"
               : "even layers in float differ this much from the model, as their sums run in "
                 "another order; allow a larger loss";
}

bool qrt_tune(const struct workshop *workshop, const struct judge *judge, struct tuning *tuning,
              qrt_error *error) {
    struct region *region = workshop->graph->region;
    *tuning = (struct tuning){.judge = judge};
    struct search search = {region, qrt_region_child(region), workshop,
                            tuning, qrt_system_now(),         .error = error};
    if (run_trial(&search, NEW(region, struct override, workshop->graph->value_count),
                  "the default plan"))
        return true;
    if (!search.failed)
        improve(&search);
    if (!search.failed && !chosen(&search)->met)
        tuning->blocker = find_blocker(&search);
    return !search.failed;
}

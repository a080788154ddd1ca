/* The summary that ends a compile. */
#include "importers/api/job.h"
#include "importers/api/json.h"
#include "kernels/gemm/weights.h"

enum { WORST_LAYERS = 3 };

static void put(const struct job *job, const char *key, json_t *value) {
    json_object_set_new(job->result, key, value);
}

/* The share of all multiply-adds that have each weight bound. */
static json_t *bound_shares(const struct findings *findings) {
    double macs[GEMM_MAX_BOUND + 1] = {0}, all = 0;
    for (size_t i = 0; i < findings->node_count; i++) {
        const struct node_finding *finding = &findings->nodes[i];
        all += (double)finding->macs;
        macs[finding->bound] += finding->precision == PRECISION_INT8 ? (double)finding->macs : 0;
    }
    all = fmax(all, 1);
    return json_pack("{sf sf sf sf}", "G8", macs[8] / all, "G4", macs[4] / all, "G2", macs[2] / all,
                     "unbounded", macs[0] / all);
}

static json_t *worst_layers(struct region *region, const struct trace *trace) {
    const struct layer_trace **worst = qrt_worst_layers(region, trace);
    json_t *rows = json_array();
    for (int i = 0; i < WORST_LAYERS && worst[i]; i++)
        json_array_append_new(
            rows, json_pack("{so ss so so}", "name", qrt_json_text(worst[i]->node->name), "op",
                            worst[i]->node->op->name, "own_sqnr_db",
                            qrt_json_number(worst[i]->own_sqnr_db), "accumulated_sqnr_db",
                            qrt_json_number(qrt_difference_db(&worst[i]->difference))));
    return rows;
}

static json_t *floated_layers(const struct findings *findings) {
    json_t *names = json_array();
    for (size_t i = 0; i < findings->node_count; i++)
        if (findings->nodes[i].precision == FLOAT_OVERRIDDEN)
            json_array_append_new(names, qrt_json_text(findings->nodes[i].node->name));
    return names;
}

void qrt_job_add_metric(const struct job *job, const struct metric *metric, double score,
                        double fp32_score) {
    put(job, "metric", json_string(qrt_metric_name(job->region, metric)));
    put(job, "score", qrt_json_number(score));
    put(job, "fp32_score", qrt_json_number(fp32_score));
}

static void add_tuning(const struct job *job, const struct diagnosis *diagnosis) {
    const struct tuning *tuning = &diagnosis->tuning;
    const struct tuning_trial *chosen = &tuning->trials[tuning->chosen];
    put(job, "eval_samples", json_integer(chosen->score.samples));
    qrt_job_add_metric(job, &tuning->judge->goal.metric, chosen->score.metric,
                       chosen->score.fp32_metric);
    if (!tuning->judge->goal.loss.kind)
        return;
    put(job, "goal", qrt_json_number(tuning->judge->target));
    put(job, "goal_met", json_boolean(chosen->met));
    put(job, "trials", json_integer((json_int_t)tuning->trial_count));
    put(job, "returned_to_float", floated_layers(&diagnosis->build->findings));
    put(job, "blocked_by", tuning->blocker ? qrt_json_text(tuning->blocker) : json_null());
}

static json_t *name_list(const char *const *names) {
    json_t *list = json_array();
    for (; *names; names++)
        json_array_append_new(list, qrt_json_text(*names));
    return list;
}

void qrt_job_summarize(const struct job *job, const struct diagnosis *diagnosis) {
    put(job, "samples", json_integer(diagnosis->samples));
    put(job, "weight_bound_share",
        diagnosis->statistics ? bound_shares(&diagnosis->build->findings) : json_null());
    put(job, "compared_on", json_string(diagnosis->compared_on));
    put(job, "agreement", qrt_json_number(diagnosis->trace.agreement));
    put(job, "sqnr_db", qrt_json_number(diagnosis->trace.sqnr_db));
    if (diagnosis->tuning.trial_count > 0)
        add_tuning(job, diagnosis);
    put(job, "untaken_branches", name_list(diagnosis->untaken));
    put(job, "worst_layers", worst_layers(job->region, &diagnosis->trace));
}

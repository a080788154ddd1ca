#include "calib/report/picked.h"

#include "calib/ops/op.h"
#include "calib/ops/picks.h"

/* A view, or a concat that was written in place, has no step to follow: its parts stand for it. */
static void add_parts(const struct trace *trace, const struct value *value,
                      struct difference *sum) {
    const struct layer_trace *layer = trace->layer_of[value->id];
    const struct node *node = value->producer;
    if (layer) {
        sum->rows += layer->difference.rows;
        sum->signal += layer->difference.signal;
        sum->noise += layer->difference.noise;
        sum->spread += layer->difference.spread;
        sum->fp32_detail += layer->difference.fp32_detail;
        sum->plan_detail += layer->difference.plan_detail;
    } else if (node && (node->op->rule == RULE_KEEPS || node->op->rule == RULE_JOINS)) {
        for (int i = 0; i < node->input_count; i++)
            add_parts(trace, node->inputs[i], sum);
    }
}

void qrt_judge_picked_outputs(struct trace *trace) {
    const struct graph *graph = trace->build->graph;
    struct picks picks = qrt_find_picks(graph->region, graph);
    struct difference worst = {0};
    for (size_t i = 0; i < picks.candidate_count; i++) {
        struct difference sum = {0};
        add_parts(trace, picks.candidates[i], &sum);
        if (sum.rows > 0 && (!worst.rows || sum.noise * worst.spread > worst.noise * sum.spread))
            worst = sum;
    }
    for (int i = 0; i < graph->output_count; i++) {
        struct difference *output = &trace->outputs[i];
        if (!picks.picked[graph->outputs[i].value->id])
            continue;
        worst.fp32_non_finite = output->fp32_non_finite;
        worst.spoiled = output->spoiled;
        *output = graph->outputs[i].value->type == QRT_F32 ? worst : *output;
        trace->agreement = i == 0 ? NAN : trace->agreement;
    }
}

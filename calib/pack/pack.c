#include "calib/pack/pack.h"

#include "calib/graph/quantization.h"
#include "calib/pack/lowering.h"

static bool lower_node(struct lowering *lowering, const struct node *node, qrt_error *error) {
    if (node->op->rule == RULE_KEEPS &&
        !qrt_quantizations_equal(node->inputs[0]->quantization, node->outputs[0]->quantization))
        return qrt_fail(error, "its output should have its input's grid, but has another");
    lowering->node = node;
    if (node->op->control & CLOSES_BLOCK)
        qrt_lowering_leave_block(lowering);
    return node->op->lower(lowering, node, error);
}

bool qrt_pack(struct graph *graph, const struct settings *settings, const struct plan_notes *notes,
              struct plan_bytes *plan, qrt_error *error) {
    struct writer *writer = qrt_writer_create(graph->region, graph->dims);
    struct lowering *lowering =
        qrt_lowering_create(graph, writer, !settings->disabled[PASS_IN_PLACE]);

    for (int i = 0; i < graph->input_count; i++) {
        const struct value *input = graph->inputs[i];
        const struct preprocess *preprocess = notes->preprocess ? notes->preprocess[i] : NULL;
        qrt_lowering_input(
            lowering, input,
            qrt_writer_input(writer, input->name, input->type, input->shape, preprocess));
    }
    struct view *outputs = NEW(graph->region, struct view, graph->output_count);
    for (int i = 0; i < graph->output_count; i++) {
        const struct value *value = graph->outputs[i].value;
        outputs[i] = qrt_writer_output(writer, graph->outputs[i].name, value->type, value->shape);
        qrt_lowering_output(lowering, value, outputs[i]);
    }

    for (const struct node *node = graph->first; node; node = node->next) {
        uint32_t first_step = qrt_writer_step_count(writer);
        if (!lower_node(lowering, node, error))
            return qrt_with_context(error, "%s node '%s'", node->op->name, node->name);
        if (notes->placements)
            notes->placements[node->outputs[0]->id] = (struct placement){
                qrt_read(lowering, node->outputs[0]), first_step, qrt_writer_step_count(writer)};
    }
    for (int i = 0; i < graph->output_count; i++)
        qrt_lowering_deliver(lowering, graph->outputs[i].value, outputs[i]);

    if (notes->class_count)
        qrt_writer_class_names(writer, notes->class_names, notes->class_count);
    if (notes->options)
        qrt_writer_options(writer, notes->options);
    return qrt_writer_finish(writer, plan, error);
}

/* Opening a job's model, plan and data. */
#include "calib/simplify/simplify.h"
#include "importers/api/job.h"
#include "importers/api/json.h"
#include "importers/data/source.h"
#include "runtime/plan.h"

struct graph *qrt_job_import(struct job *job, const char *path, qrt_error *error) {
    job->request.model.path = path;
    job->request.model.reporter = job->reporter;
    return qrt_import_model(job->region, &job->request.model, error);
}

qrt_plan *qrt_job_open_plan(const struct job *job, qrt_error *error) {
    return qrt_plan_keep(job->region, qrt_plan_open(job->path, error));
}

qrt_plan *qrt_job_load_plan(const struct job *job, struct bytes bytes, qrt_error *error) {
    return qrt_plan_keep(job->region, qrt_plan_from_memory(bytes.data, bytes.size, error));
}

qrt_context *qrt_job_context(const struct job *job, const qrt_plan *plan, qrt_error *error) {
    return qrt_context_keep(job->region,
                            qrt_context_create(plan, (size_t)job->request.settings.threads, error));
}

static int64_t classes_of(const qrt_port *output) {
    int64_t classes = qrt_class_count(&output->max);
    return classes == qrt_class_count(&output->min) ? classes : 0;
}

struct signature qrt_graph_signature(struct region *region, const struct graph *graph) {
    size_t count = (size_t)graph->input_count;
    qrt_port *inputs = NEW(region, qrt_port, count);
    for (size_t i = 0; i < count; i++)
        inputs[i] = qrt_value_port(graph, graph->inputs[i]->name, graph->inputs[i]);
    qrt_port output = qrt_value_port(graph, graph->outputs[0].name, graph->outputs[0].value);
    return (struct signature){inputs, count, NEW(region, const struct preprocess *, count),
                              .classes = classes_of(&output)};
}

struct signature qrt_plan_signature(struct region *region, const qrt_plan *plan) {
    size_t count = plan->input_count;
    qrt_port *inputs = NEW(region, qrt_port, count);
    struct signature signature = {inputs, count, NEW(region, const struct preprocess *, count),
                                  .classes = classes_of(&plan->outputs[0].port)};
    for (size_t i = 0; i < count; i++) {
        inputs[i] = plan->inputs[i].port;
        signature.preprocess[i] = plan->inputs[i].preprocess;
    }
    for (size_t i = 0; i < plan->class_count; i++)
        APPEND(region, signature.class_names.items, signature.class_names.count,
               qrt_plan_class_name(plan, i));
    return signature;
}

bool qrt_job_has_data(const struct job *job) {
    return job->request.data.paths.count > 0 || job->request.data.memory.count > 0;
}

bool qrt_job_open_data(const struct job *job, struct signature *signature,
                       enum data_purpose purpose, struct data *data, qrt_error *error) {
    if (!qrt_recipe_apply(&job->request.recipe, signature, job->reporter, error))
        return false;
    struct data_request *request = NEW(job->region, struct data_request, 1);
    *request = (struct data_request){job->request.data, *signature, purpose, job->reporter};
    return qrt_data_open(job->region, request, data, error);
}

/* Takes up the options by which the plan's model was imported. */
static bool recall_import(struct job *job, const qrt_plan *plan, qrt_error *error) {
    json_t *stored = qrt_json_keep(job->region, json_loads(plan->options, 0, NULL));
    job->request.model.signature = json_string_value(json_object_get(stored, "signature"));
    const struct option_row *row = NULL;
    for (size_t i = 0; (row = qrt_option_row(i)); i++) {
        json_t *values = json_object_get(stored, row->about.name);
        for (size_t j = 0;
             row->field == offsetof(struct request, model) && j < json_array_size(values); j++) {
            const char *text = json_string_value(json_array_get(values, j));
            if (text && !qrt_option_parse(job->region, row, text, &job->request, error))
                return false;
        }
    }
    return true;
}

static bool match_port(struct region *region, const char *role, const qrt_port *planned,
                       qrt_port port, qrt_error *error) {
    bool same = planned->type == port.type && planned->min.rank == port.min.rank;
    for (size_t axis = 0; same && axis < port.min.rank; axis++)
        same = port.min.dims[axis] <= planned->max.dims[axis] &&
               port.max.dims[axis] >= planned->min.dims[axis];
    return same ||
           qrt_fail(error, "its %s '%s' is %s %s, but the plan's '%s' is %s %s", role, port.name,
                    qrt_type_name(port.type), qrt_port_text(region, &port), planned->name,
                    qrt_type_name(planned->type), qrt_port_text(region, planned));
}

static bool match_ports(const struct graph *graph, const qrt_plan *plan, qrt_error *error) {
    if ((size_t)graph->input_count != plan->input_count ||
        (size_t)graph->output_count != plan->output_count)
        return qrt_fail(error, "it has %d inputs and %d outputs, but the plan has %zu and %zu",
                        graph->input_count, graph->output_count, plan->input_count,
                        plan->output_count);
    for (size_t i = 0; i < plan->input_count; i++)
        if (!match_port(graph->region, "input", &plan->inputs[i].port,
                        qrt_value_port(graph, graph->inputs[i]->name, graph->inputs[i]), error))
            return false;
    for (size_t i = 0; i < plan->output_count; i++)
        if (!match_port(graph->region, "output", &plan->outputs[i].port,
                        qrt_value_port(graph, graph->outputs[i].name, graph->outputs[i].value),
                        error))
            return false;
    return true;
}

struct graph *qrt_job_baseline(struct job *job, const qrt_plan *plan, qrt_error *error) {
    const char *path = job->request.baseline;
    struct graph *graph = recall_import(job, plan, error) ? qrt_job_import(job, path, error) : NULL;
    if (!graph)
        return NULL;
    if (match_ports(graph, plan, error))
        return qrt_simplify(graph, &job->request.settings, error) ? graph : NULL;
    qrt_error_prefix(error, "'%s' is not the model that the plan was made from", path);
    return NULL;
}

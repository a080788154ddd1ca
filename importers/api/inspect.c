#include "calib/compile.h"
#include "importers/api/job.h"
#include "importers/api/json.h"
#include "importers/data/bytes.h"
#include "runtime/context.h"

static json_t *describe_numbers(const float *numbers, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, qrt_json_number(numbers[i]));
    return list;
}

/* A word of the option's own choices, so that the result can be given as options again. */
static const char *choice_name(struct region *region, const char *option, uint32_t choice) {
    const struct option_row *row = qrt_option_find(region, FOR_COMPILE, option, NULL);
    return qrt_text_fields(region, row->about.value, '|').items[choice];
}

json_t *qrt_describe_preprocess(struct region *region, const struct preprocess *preprocess) {
    size_t channels = preprocess->channels == CHANNELS_GRAY ? 1 : 3;
    const char *filter = choice_name(region, "filter", preprocess->filter);
    const char *order = choice_name(region, "channels", preprocess->channels);
    const char *layout = choice_name(region, "layout", preprocess->layout);
    qrt_shape resize = {preprocess->fit == FIT_STRETCH ? 2 : 1,
                        {preprocess->resize[0], preprocess->resize[1]}};
    qrt_shape size = {2, {preprocess->size[0], preprocess->size[1]}};
    json_t *object = json_object();
    if (preprocess->fit == FIT_LETTERBOX)
        json_object_update_new(object,
                               json_pack("{sb sf}", "letterbox", 1, "fill", preprocess->fill));
    else if (preprocess->fit != FIT_CROP)
        json_object_set_new(object, "resize", qrt_json_shape(&resize));
    json_object_update_new(
        object, json_pack("{so ss ss ss sf so so}", "crop", qrt_json_shape(&size), "filter", filter,
                          "channels", order, "layout", layout, "scale", preprocess->scale, "mean",
                          describe_numbers(preprocess->mean, channels), "std",
                          describe_numbers(preprocess->deviation, channels)));
    return object;
}

static void describe_ports(const struct job *job, const char *key, const struct plan_port *ports,
                           size_t count, const json_t *grids) {
    json_t *list = json_array();
    json_object_set_new(job->result, key, list);
    for (size_t i = 0; i < count; i++) {
        const qrt_port *port = &ports[i].port;
        json_t *preprocess =
            ports[i].preprocess ? qrt_describe_preprocess(job->region, ports[i].preprocess) : NULL;
        json_array_append_new(
            list, json_pack("{so ss so so so*}", "name", qrt_json_text(port->name), "type",
                            qrt_type_name(port->type), "shape", qrt_json_shape(&port->min),
                            "max_shape", qrt_json_shape(&port->max), "preprocess", preprocess));
        json_t *grid = json_object_get(grids, port->name);
        if (grid)
            json_object_update(json_array_get(list, i), grid);
    }
}

static json_t *describe_step(const struct bound_step *bound) {
    const struct step *step = &bound->step;
    json_t *object =
        json_pack("{so ss}", "name", qrt_json_text(bound->name), "kind", bound->kind->name);
    const struct tensor *output = step->outputs[0];
    if (output) {
        qrt_shape shape = {.rank = (size_t)output->rank};
        memcpy(shape.dims, output->shape, sizeof shape.dims);
        json_object_set_new(object, "type", json_string(qrt_type_name(output->type)));
        json_object_set_new(object, "shape", qrt_json_shape(&shape));
    }
    if (step->macs > 0)
        json_object_set_new(object, "macs", json_integer(step->macs));
    if (bound->code == STEP_CONV)
        json_object_set_new(object, "weight_bound",
                            json_integer(((const struct conv_params *)step->params)->weight_bound));
    return object;
}

void qrt_job_measure(const struct job *job, const qrt_plan *plan, const qrt_context *context) {
    int64_t macs = 0;
    int64_t int8_macs = 0;
    for (size_t i = 0; i < plan->step_count; i++) {
        const struct step *step = &context->binding.steps[i].step;
        macs += step->macs;
        int8_macs += step->macs > 0 && step_multiplies_integers(step) ? step->macs : 0;
    }
    json_object_update_new(job->result, json_pack("{sf sI sI sI}", "int8_mac_share",
                                                  macs ? (double)int8_macs / (double)macs : 0.0,
                                                  "macs", (json_int_t)macs, "arena_bytes",
                                                  (json_int_t)context->arena_bytes, "plan_bytes",
                                                  (json_int_t)plan->size));
}

static qrt_plan *pack_in_float(struct job *job, qrt_error *error) {
    struct compile_job compilation = {.graph = qrt_job_import(job, job->path, error),
                                      .settings = job->request.settings,
                                      .reporter = job->reporter};
    compilation.settings.fp32 = true;
    struct compile_result result;
    if (!compilation.graph)
        return NULL;
    compilation.notes.options = qrt_job_plan_options(job, compilation.graph);
    if (!qrt_compile_graph(&compilation, &result, error))
        return NULL;
    return qrt_job_load_plan(job, (struct bytes){result.plan.data, result.plan.size}, error);
}

bool qrt_is_plan(struct region *region, const char *path) {
    const char *dot = strrchr(path, '.');
    struct bytes bytes = {0};
    (void)qrt_file_map(region, path, &bytes, &(qrt_error){0}); /* Its reader says what is wrong. */
    return HAS_MAGIC(bytes, PLAN_MAGIC) || (dot && strcmp(dot, ".qplan") == 0);
}

static bool inspect(struct job *job, qrt_error *error) {
    bool planned = qrt_is_plan(job->region, job->path);
    const qrt_plan *plan = planned ? qrt_job_open_plan(job, error) : pack_in_float(job, error);
    job->request.settings.threads = 1;
    const qrt_context *context = plan ? qrt_job_context(job, plan, error) : NULL;
    if (!context)
        return false;
    json_t *options = qrt_json_keep(job->region, json_loads(plan->options, 0, NULL));
    const json_t *grids = json_object_get(options, "grids");
    describe_ports(job, "inputs", plan->inputs, plan->input_count, grids);
    describe_ports(job, "outputs", plan->outputs, plan->output_count, grids);
    json_object_del(options, "grids");
    json_t *steps = json_array();
    for (size_t i = 0; i < plan->step_count; i++)
        json_array_append_new(steps, describe_step(&context->binding.steps[i]));
    json_object_set_new(job->result, "steps", steps);
    qrt_job_measure(job, plan, context);
    if (planned) {
        json_object_set_new(job->result, "class_count",
                            json_integer((json_int_t)plan->class_count));
        json_object_set(job->result, "options", options);
    }
    return true;
}

bool qrt_inspect(const char *model_or_plan, const qrt_options *options, char **result,
                 qrt_error *error) {
    return qrt_job_run(inspect, model_or_plan, options, result, error);
}

#include "infer.h"

#include "failure.h"

#include <stdlib.h>
#include <string.h>

enum { FLOAT_DIGITS = 9 }; /* Enough to read back the same float. */

struct inference {
    struct edition *edition;
    json_t *request;
    size_t input_count, output_count;
    struct tensor *inputs, *outputs; /* One array, in the plan's order. */
    void **buffers;                  /* Their data. */
    qrt_shape *shapes;               /* The inputs'. */
};

static bool begin(struct inference *inference, struct message request, qrt_error *error) {
    json_error_t syntax;
    inference->request = json_loadb(request.body.data, request.json_size, 0, &syntax);
    if (!inference->request)
        return refuse(error, "the request is not JSON, at byte %d: %s", syntax.position,
                      syntax.text);
    const qrt_plan *plan = inference->edition->plan;
    size_t inputs = qrt_plan_input_count(plan);
    size_t outputs = qrt_plan_output_count(plan);
    inference->inputs = calloc(inputs + outputs + 1, sizeof *inference->inputs);
    inference->buffers = calloc(inputs + outputs + 1, sizeof *inference->buffers);
    inference->shapes = calloc(inputs + 1, sizeof *inference->shapes);
    if (!inference->inputs || !inference->buffers || !inference->shapes)
        return out_of_memory(error);
    inference->input_count = inputs;
    inference->output_count = outputs;
    inference->outputs = inference->inputs + inputs;
    for (size_t i = 0; i < inputs + outputs; i++) {
        const qrt_port *port =
            i < inputs ? qrt_plan_input(plan, i) : qrt_plan_output(plan, i - inputs);
        inference->inputs[i] = (struct tensor){.name = port->name, .type = port->type};
    }
    return true;
}

static void end(struct inference *inference) {
    for (size_t i = 0; i < inference->input_count + inference->output_count; i++)
        free(inference->inputs[i].data);
    free(inference->inputs);
    free(inference->buffers);
    free(inference->shapes);
    json_decref(inference->request);
    edition_drop(inference->edition);
}

static struct tensor *find(struct tensor *tensors, size_t count, const json_t *entry,
                           const char *role, qrt_error *error) {
    const char *name = json_string_value(json_object_get(entry, "name"));
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(tensors[i].name, name) == 0)
            return &tensors[i];
    (void)refuse(error, "the model has no %s '%s'; its metadata lists the names", role,
                 name ? name : "");
    return NULL;
}

/* UINT8 of height x width x channels, where that is not the input's own form. */
static bool is_image(const struct tensor *tensor, const qrt_port *port) {
    return port->image.rank > 0 && tensor->type == QRT_U8 && tensor->shape.rank == 3 &&
           (port->type != QRT_U8 || port->min.rank != 3);
}

static bool blame_request(qrt_error *error) {
    error->status = QRT_BAD_OPTION;
    return false;
}

static bool conform(const qrt_plan *plan, size_t index, struct tensor *tensor, qrt_error *error) {
    const qrt_port *port = qrt_plan_input(plan, index);
    if (!is_image(tensor, port))
        return tensor->type == port->type ||
               refuse(error, "input '%s' has another datatype than in the model's metadata",
                      port->name);
    const int64_t *dims = tensor->shape.dims;
    uint8_t *pixels = tensor->data;
    qrt_image image = {pixels, (size_t)dims[1], (size_t)dims[0], (size_t)dims[2],
                       (size_t)dims[1] * (size_t)dims[2]};
    *tensor = (struct tensor){port->name, port->type, port->image, NULL};
    bool done = tensor_allocate(tensor, error) &&
                (qrt_plan_preprocess(plan, index, &image, tensor->data,
                                     qrt_tensor_bytes(port->type, &port->image), NULL, error) ||
                 blame_request(error));
    free(pixels);
    return done;
}

static bool read_inputs(struct inference *inference, struct bytes binary, qrt_error *error) {
    const json_t *entries = json_object_get(inference->request, "inputs");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        struct tensor *input =
            find(inference->inputs, inference->input_count, entry, "input", error);
        if (input && input->data)
            return refuse(error, "input '%s' is given twice", input->name);
        if (!input || !tensor_read(input, entry, &binary, error) ||
            !conform(inference->edition->plan, (size_t)(input - inference->inputs), input, error))
            return false;
    }
    for (size_t i = 0; i < inference->input_count; i++) {
        if (!inference->inputs[i].data)
            return refuse(error, "input '%s' is missing", inference->inputs[i].name);
        inference->shapes[i] = inference->inputs[i].shape;
        inference->buffers[i] = inference->inputs[i].data;
    }
    return binary.size == 0 ||
           refuse(error, "%zu bytes of the body belong to no input", binary.size);
}

static bool run_on(struct inference *inference, qrt_context *context, qrt_error *error) {
    if (!qrt_context_bind(context, inference->shapes, error))
        return blame_request(error);
    void **outputs = inference->buffers + inference->input_count;
    for (size_t i = 0; i < inference->output_count; i++) {
        inference->outputs[i].shape = qrt_context_output_shape(context, i);
        if (!tensor_allocate(&inference->outputs[i], error))
            return false;
        outputs[i] = inference->outputs[i].data;
    }
    /* A run allocates nothing, so it fails on its data, as on an index that is out of range. */
    if (!qrt_run(context, (const void *const *)inference->buffers, outputs, error))
        return error->status != QRT_CANCELLED && blame_request(error);
    for (size_t i = 0; i < inference->output_count; i++)
        inference->outputs[i].shape = qrt_context_output_shape(context, i);
    return true;
}

/* A context is held for this alone, so that others compute while this request is read and written.
 */
static bool run(struct inference *inference, qrt_error *error) {
    qrt_context *context = edition_borrow(inference->edition);
    bool done = run_on(inference, context, error);
    edition_return(inference->edition, context);
    return done;
}

static const json_t *parameter(const json_t *owner, const char *name) {
    return json_object_get(json_object_get(owner, "parameters"), name);
}

/* Lists the output, and writes its data there or to `binary`. */
static bool add_output(json_t *list, const struct tensor *output, FILE *binary) {
    size_t size = qrt_tensor_bytes(output->type, &output->shape);
    json_t *entry = tensor_describe(output);
    if (json_array_append_new(list, entry) != 0)
        return false;
    if (!binary)
        return json_object_set_new(entry, "data", tensor_elements(output)) == 0;
    json_t *parameters = json_pack("{sI}", "binary_data_size", (json_int_t)size);
    return json_object_set_new(entry, "parameters", parameters) == 0 &&
           fwrite(output->data, 1, size, binary) == size;
}

static bool list_outputs(const struct inference *inference, json_t *list, FILE *binary,
                         qrt_error *error) {
    const json_t *wishes = json_object_get(inference->request, "outputs");
    size_t wished = json_array_size(wishes);
    if (wished > inference->output_count)
        return refuse(error, "%zu outputs are asked for, of %zu", wished, inference->output_count);
    for (size_t i = 0; i < (wished ? wished : inference->output_count); i++) {
        const json_t *wish = json_array_get(wishes, i);
        const struct tensor *output =
            wish ? find(inference->outputs, inference->output_count, wish, "output", error)
                 : &inference->outputs[i];
        if (!output)
            return false;
        if (parameter(wish, "classification") || parameter(wish, "shared_memory_region"))
            return refuse(error, "output '%s': the only extension here is binary_tensor_data",
                          output->name);
        const json_t *form = parameter(wish, "binary_data");
        form = form ? form : parameter(inference->request, "binary_data_output");
        if (!add_output(list, output, json_is_true(form) ? binary : NULL))
            return out_of_memory(error);
    }
    return true;
}

static bool join(const json_t *reply, struct bytes binary, struct message *response) {
    char *json = json_dumps(reply, JSON_COMPACT | JSON_REAL_PRECISION(FLOAT_DIGITS));
    if (!json)
        return false;
    size_t json_size = strlen(json);
    char *body = realloc(json, json_size + binary.size + 1);
    *response = (struct message){{body ? body : json, json_size + binary.size}, json_size};
    if (body)
        memcpy(body + json_size, binary.data, binary.size);
    return body != NULL;
}

static bool respond(const struct inference *inference, const char *model_name,
                    struct message *response, qrt_error *error) {
    json_t *reply = json_pack("{ss sO* s[]}", "model_name", model_name, "id",
                              json_object_get(inference->request, "id"), "outputs");
    struct bytes binary = {0};
    FILE *stream = reply ? open_memstream(&binary.data, &binary.size) : NULL;
    bool done = (stream || out_of_memory(error)) &&
                list_outputs(inference, json_object_get(reply, "outputs"), stream, error) &&
                ((fflush(stream) == 0 && join(reply, binary, response)) || out_of_memory(error));
    if (stream)
        (void)fclose(stream);
    free(binary.data);
    json_decref(reply);
    return done;
}

bool infer(struct model *model, struct message request, struct message *response,
           qrt_error *error) {
    struct inference inference = {.edition = model_hold(model)};
    struct bytes binary = {request.body.data + request.json_size,
                           request.body.size - request.json_size};
    bool done = begin(&inference, request, error) && read_inputs(&inference, binary, error) &&
                run(&inference, error) && respond(&inference, model->name, response, error);
    end(&inference);
    return done;
}
